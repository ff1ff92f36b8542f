"""A policy as an ONNX model: `observation` float32 [n, 4] to `action` int64 [n] and `scores` [n, 2]."""

import math
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from cartpole_core.policies.forms import Network, Policy, Table, always_samples

_OPSET, _IR_VERSION = 17, 8  # old enough for any maintained runtime


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str | np.ndarray, output: str = "", **attributes: Any) -> str:
        """Adds a node whose inputs are earlier outputs or arrays. Returns its output's name."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = output or f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, array: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name


def _parts(graph: _Graph, observation: str) -> list[str]:
    """The cart's two numbers, the angle, and the spin."""
    return [graph.add("Gather", observation, np.array(part, np.int64), axis=1) for part in ([0, 1], [2], [3])]


def _wrapped(graph: _Graph, observation: str) -> str:
    """Plain Gymnasium counts whole turns, where swing-up shows the angle within ±π."""
    cart, angle, spin = _parts(graph, observation)
    turn = np.array(math.tau, np.float32)
    turns = graph.add("Mul", graph.add("Round", graph.add("Div", angle, turn)), turn)
    return graph.add("Concat", cart, graph.add("Sub", angle, turns), spin, axis=1)


def _network_scores(graph: _Graph, observation: str, network: Network) -> None:
    *hidden, (weights, biases) = network.layers()
    if network.sizes[0] == 5:
        cart, angle, spin = _parts(graph, observation)
        observation = graph.add("Concat", cart, graph.add("Sin", angle), graph.add("Cos", angle), spin, axis=1)
    flow = graph.add("Mul", observation, network.input_scale)
    for layer in hidden:
        flow = graph.add(network.activation.capitalize(), graph.add("Gemm", flow, *layer))
    missing = (2 - len(biases), 0)  # A single output z is the scores (0, z).
    graph.add("Gemm", flow, np.pad(weights, ((0, 0), missing)), np.pad(biases, missing), output="scores")


def _table_scores(graph: _Graph, observation: str, table: Table) -> None:
    """Each edge that an observation has reached moves it on by that variable's stride."""
    bins = [len(edges) + 1 for edges in table.edges]
    # One more edge, worth nothing, gives a table of one cell something to compare.
    variables = np.append(np.repeat(np.arange(4), np.subtract(bins, 1)), 0)
    strides = np.array([math.prod(bins[variable + 1 :]) for variable in variables[:-1]] + [0], np.int64)
    edges = np.concatenate([*table.edges, np.zeros(1, np.float32)])
    reached = graph.add("GreaterOrEqual", graph.add("Gather", observation, variables, axis=1), edges)
    moves = graph.add("Mul", graph.add("Cast", reached, to=TensorProto.INT64), strides)
    cells = graph.add("ReduceSum", moves, np.array([1], np.int64), keepdims=0)
    graph.add("Gather", table.scores, cells, axis=0, output="scores")


def policy_onnx(policy: Policy, wraps_angle: bool = False) -> bytes:
    graph = _Graph()
    observation = _wrapped(graph, "observation") if wraps_angle else "observation"
    if isinstance(policy, Table):
        _table_scores(graph, observation, policy)
    else:
        _network_scores(graph, observation, policy)
    left, right = (graph.add("Gather", "scores", np.array(side, np.int64), axis=1) for side in (0, 1))
    if always_samples(policy):
        right = graph.add("Sigmoid", graph.add("Sub", right, left))
        left = graph.add("RandomUniformLike", right)
    graph.add("Cast", graph.add("GreaterOrEqual", right, left), to=TensorProto.INT64, output="action")

    declare = helper.make_tensor_value_info
    model = helper.make_model(
        helper.make_graph(
            graph.nodes,
            "cartpole_policy",
            [declare("observation", TensorProto.FLOAT, ["n", 4])],
            [declare("action", TensorProto.INT64, ["n"]), declare("scores", TensorProto.FLOAT, ["n", 2])],
            graph.constants,
            doc_string=f"Action 0 pushes left and 1 right. The scores are {policy.meaning}.",
        ),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="CartPole Lab",
    )
    return model.SerializeToString()
