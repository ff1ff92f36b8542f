"""An ONNX graph of dense layers, traced back from each of its outputs."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from cartpole_core.errors import LabError
from cartpole_core.exchange.models.chains import (
    MOST_LAYERS,
    Chain,
    Dense,
    Found,
    Step,
    Stored,
    dense,
    held,
    unsupported,
)
from cartpole_core.limits import MAX_HIDDEN_SIZE

_ACTIVATIONS = {"Relu": "relu", "Tanh": "tanh", "Sigmoid": "sigmoid", "Softmax": "softmax", "LogSoftmax": "log_softmax"}
_IDLE_IN_PLAY = ("Identity", "Flatten", "Reshape", "Dropout", "Squeeze", "Unsqueeze")
_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.FLOAT16)
_PLAIN_NAMES = {"Erf": "Gelu", "LayerNormalization": "LayerNorm"}


def _stored(tensor: onnx.TensorProto) -> Stored:
    def load() -> np.ndarray:
        if tensor.data_location == onnx.TensorProto.EXTERNAL:  # A path that a stranger chose is never opened.
            raise LabError("Its weights are in another file. Export it with external_data=False.")
        return numpy_helper.to_array(tensor)

    return Stored(tuple(tensor.dims), load)


class _Graph:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.makers = {name: node for node in graph.node for name in node.output}
        self.constants = {each.name: _stored(each) for each in graph.initializer}
        for node in graph.node:
            if node.op_type == "Constant":
                self.constants[node.output[0]] = _stored(node.attribute[0].t)
            elif node.op_type == "Identity" and node.input[0] in self.constants:
                self.constants[node.output[0]] = self.constants[node.input[0]]

    def chain_to(self, output: str) -> Chain:
        """A last ArgMax is the greedy push, which is what is played."""
        nodes, name = list[onnx.NodeProto](), output
        while (node := self.makers.get(name)) and len(nodes) <= 4 * MOST_LAYERS:
            nodes.append(node)
            name = next((each for each in node.input if each not in self.constants), "")
        if node:
            raise LabError(f"It has more than {MOST_LAYERS} layers.")
        while nodes and nodes[0].op_type in ("ArgMax", "Cast"):
            del nodes[0]
        steps: list[Step] = []
        for node in reversed(nodes):
            steps += self._steps(node, next((each.outputs for each in steps[::-1] if isinstance(each, Dense)), None))
        while steps[-2:] == ["log_softmax", "softmax"]:
            del steps[-2]
        return Chain(output, steps)

    def _steps(self, node: onnx.NodeProto, width: int | None) -> list[Step]:
        kind, options = node.op_type, {each.name: helper.get_attribute_value(each) for each in node.attribute}
        first, *rest = (self.constants.get(name) for name in node.input if name)
        if kind in _IDLE_IN_PLAY or (kind == "Cast" and options["to"] in _FLOATS):
            return []
        if kind in _ACTIVATIONS:
            return [_ACTIVATIONS[kind]]
        if kind == "Sub" and (other := self.makers.get(node.input[1])) and other.op_type == "ReduceLogSumExp":
            return ["log_softmax"]
        is_plain = (options.get("alpha", 1), options.get("beta", 1), options.get("transA", 0)) == (1, 1, 0)
        if kind in ("Gemm", "MatMul") and is_plain and not first and (weights := rest[0]) and all(rest):
            weights = weights.transposed if options.get("transB") else weights
            return [dense(node.input[1], weights, rest[1] if rest[1:] else None)]
        if kind in ("Add", "Mul") and first:
            first, rest = None, [first]
        if kind in ("Add", "Sub", "Mul", "Div") and not first and (constant := rest[0]):
            return [_elementwise(kind, constant, width)]
        if len(set(node.input) - self.constants.keys()) > 1 and kind in ("Add", "Sub", "Concat"):
            raise unsupported("two branches that join, as in a dueling network (its state dict may do)")
        raise unsupported(f"an operation of the kind {_PLAIN_NAMES.get(kind, kind)}")


def _elementwise(kind: str, constant: Stored, width: int | None) -> Dense:
    """As a dense layer, which is then multiplied into its neighbour."""
    size = width or max([4, *constant.shape])
    if (
        not all(0 < each <= MAX_HIDDEN_SIZE for each in (size, *constant.shape))
        or sum(each > 1 for each in constant.shape) > 1
    ):
        raise LabError(f"It has a layer of more than {MAX_HIDDEN_SIZE} units, which is the limit.")
    values = np.broadcast_to(constant.load().astype(float).ravel(), size)
    if kind in ("Add", "Sub"):
        return Dense("", Stored((size, size), lambda: np.eye(size)), held(values if kind == "Add" else -values))
    return Dense("", Stored((size, size), lambda: np.diag(values if kind == "Mul" else 1 / values)), None)


def found_in(data: bytes) -> Found:
    model = onnx.load_model_from_string(data)
    graph, chains, refusals = _Graph(model.graph), [], {}
    for output in model.graph.output[:MOST_LAYERS]:
        try:
            chains.append(graph.chain_to(output.name))
        except LabError as error:
            refusals[output.name] = error
    pushes = [each for each in chains if each.layers and each.layers[-1].outputs == 2]
    if refusals and not pushes:
        raise next(iter(refusals.values()))
    # The chances and the chosen push are often two outputs of the same layers.
    distinct = {tuple(layer.name for layer in each.layers if layer.name): each for each in chains}
    return Found("An ONNX model", list(distinct.values()), [f"the output {name!r}" for name in refusals])
