"""Keras's .keras and .h5 files, whole or with weights alone. A layer's description is JSON, and is only read."""

import io
import json
import re
import zipfile
from collections.abc import Iterator
from typing import Any

import h5py

from cartpole_core.errors import LabError
from cartpole_core.exchange.models.chains import MOST_LAYERS, Chain, Dense, Found, Step, Stored, dense, unsupported
from cartpole_core.exchange.models.weights_only import chains_among

_IDLE_IN_PLAY = ("InputLayer", "Flatten", "Dropout", "GaussianNoise", "Identity")
_PLAIN_RELU = {"max_value": None, "negative_slope": 0, "threshold": 0}
_NOT_WEIGHTS = ("optimizer", "metrics")


def _stored(dataset: h5py.Dataset) -> Stored:
    """HDF5 can point at other files, and unpack a chunk of any size. Keras does neither."""
    if dataset.external or dataset.is_virtual or dataset.chunks or dataset.dtype.kind != "f":
        raise LabError("Its weights are not stored as Keras stores them: as plain floating-point numbers, in the file.")
    return Stored(dataset.shape, lambda: dataset[()])


def _weights(data: bytes) -> tuple[dict[str, list[h5py.Dataset]], Any, bool]:
    """Each layer's arrays by its name, any description of the model, and whether the file lists their order."""
    file, datasets = h5py.File(io.BytesIO(data), "r"), dict[str, h5py.Dataset]()

    def note(path: str, item: Any) -> None:  # It is shown no link, so it never leaves the file.
        if isinstance(item, h5py.Dataset) and not path.startswith(_NOT_WEIGHTS):
            datasets[path.replace("\\", "/")] = item
        if len(datasets) > 2 * MOST_LAYERS:
            raise LabError(f"It has more than {MOST_LAYERS} layers.")

    file.visititems(note)
    top = file["model_weights"] if isinstance(file.get("model_weights", getlink=True), h5py.HardLink) else file
    order = [each.decode() if isinstance(each, bytes) else each for each in top.attrs.get("layer_names", [])]
    layers: dict[str, list[h5py.Dataset]] = {name: [] for name in order}
    # Newer files number each kind of layer in order, and their arrays too. In older ones the kernel comes first.
    for path in sorted(
        datasets,
        key=lambda path: ("kernel" not in path, re.sub(r"\d+|(?=/vars)", lambda digits: digits[0].zfill(6), path)),
    ):
        name = path.removeprefix("model_weights/").split("/")[0] if order else path.partition("/vars/")[0]
        layers.setdefault(name.rpartition("layers/")[2], []).append(datasets[path])
    return {name: arrays for name, arrays in layers.items() if arrays}, file.attrs.get("model_config"), bool(order)


def _dense(name: str, arrays: list[h5py.Dataset]) -> Dense:
    if len(arrays) > 2 or arrays[0].ndim != 2:
        raise unsupported(f"the layer {name!r}")
    return dense(name, _stored(arrays[0]), _stored(arrays[1]) if arrays[1:] else None)


def _named_in(part: Any) -> Iterator[str]:
    """The layers that a description points to, each as [name, call, output] in every version."""
    if isinstance(part, list) and len(part) > 2 and isinstance(part[0], str) and isinstance(part[1], int):
        yield part[0]
    elif isinstance(part, list | dict):
        for each in part.values() if isinstance(part, dict) else part:
            yield from _named_in(each)


def _steps(layer: dict[str, Any], weights: dict[str, list[h5py.Dataset]]) -> list[Step]:
    kind, config = layer["class_name"], layer["config"]
    if kind in _IDLE_IN_PLAY:
        return []
    if kind == "Softmax" or (
        kind == "ReLU" and all(config.get(key, usual) == usual for key, usual in _PLAIN_RELU.items())
    ):
        return [kind.lower()]
    if kind == "Lambda":
        raise LabError("It has a Lambda layer, which is code, and no code in a file is run.")
    if kind not in ("Dense", "Activation"):
        raise unsupported(f"a layer of the kind {kind}")
    if not isinstance(activation := config["activation"], str):
        raise unsupported("an activation of its own")
    first: list[Step] = [_dense(config["name"], weights[config["name"]])] if kind == "Dense" else []
    return first + [activation] * (activation != "linear")


def _leading_to(name: str, layers: dict[str, Any]) -> list[dict[str, Any]]:
    path = [layers[name]]
    while len(inputs := list(_named_in(path[0].get("inbound_nodes")))) == 1 and len(path) <= len(layers):
        path.insert(0, layers[inputs[0]])
    if inputs:
        raise unsupported(f"a {path[0]['class_name']} layer with several inputs")
    return path


def _described(model: dict[str, Any], weights: dict[str, list[h5py.Dataset]], is_by_name: bool) -> Found:
    config = model["config"] if isinstance(model["config"], dict) else {"layers": model["config"]}
    if "layers" not in config:
        raise LabError("It is a class of its own, whose code says how its layers join. Bring save_weights' file.")
    listed = config["layers"][: 2 * MOST_LAYERS + 1]
    if len(listed) > 2 * MOST_LAYERS:
        raise LabError(f"It has more than {MOST_LAYERS} layers.")
    if not is_by_name:
        names = [each["config"]["name"] for each in listed if each["class_name"] == "Dense"]
        arrays = [each for name, each in weights.items() if re.fullmatch(r"dense(_\d+)?", name.rpartition("/")[2])]
        weights = dict(zip(names, arrays, strict=False))
    layers = {each["config"]["name"]: each for each in listed}
    is_graph = "output_layers" in config
    paths = [_leading_to(name, layers) for name in _named_in(config["output_layers"])] if is_graph else [listed]
    chains = [
        Chain(path[-1]["config"]["name"], [step for each in path for step in _steps(each, weights)]) for path in paths
    ]
    return Found("A Keras model", chains, [])


def found_in_zip(archive: zipfile.ZipFile) -> Found:
    weights, *_ = _weights(archive.read("model.weights.h5"))
    return _described(json.loads(archive.read("config.json")), weights, is_by_name=False)


def found_in_hdf5(data: bytes) -> Found:
    weights, description, is_in_order = _weights(data)
    if description is not None:
        return _described(json.loads(description), weights, is_by_name=True)
    layers = [_dense(name, arrays) for name, arrays in weights.items()]
    return Found("Keras weights", *chains_among(layers if is_in_order else _in_order(layers)))


def _in_order(layers: list[Dense]) -> list[Dense]:
    """A class of one's own saves its layers by name alone. Shapes place the ends, and numbers the rest."""
    if len({re.sub(r"_?\d+$", "", each.name) for each in layers}) == 1:
        return layers
    middle = [each for each in layers if each.inputs != 4 and each.outputs > 2]
    if len({re.sub(r"\d+", "", each.name) for each in middle}) > 1:
        raise LabError(
            f"The file does not say in which order {', '.join(each.name for each in middle)[:200]} come. "
            "Number those layers, as fc1, fc2 and so on, or export the model as .onnx."
        )
    return sorted(layers, key=lambda each: (each.inputs != 4, each.outputs <= 2))
