"""PyTorch's state dicts, alone or inside a checkpoint, in the zip format or in the one from before version 1.6."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from cartpole_core.errors import LabError
from cartpole_core.exchange.models.chains import MOST_LAYERS, Dense, Found, Stored, dense, unsupported
from cartpole_core.exchange.models.pickles import Call, Reference, read_pickle
from cartpole_core.exchange.models.weights_only import chains_among

# The whole allow-list: the two calls that are understood as a tensor, and the kinds of number in one.
_TENSOR, _PARAMETER = "torch._utils._rebuild_tensor_v2", "torch._utils._rebuild_parameter"
_FLOATS = {"torch.FloatStorage": "<f4", "torch.DoubleStorage": "<f8", "torch.HalfStorage": "<f2"}
_BFLOAT = "torch.BFloat16Storage"
_ITEM_BYTES = {"Double": 8, "Long": 8, "Float": 4, "Int": 4, "Half": 2, "BFloat16": 2, "Short": 2}
_DEEPEST = 8
_WHOLE_MODEL = (
    "It is a whole {} model, which cannot be read without running its code. "
    "Save it with torch.save(model.state_dict(), path)."
)

Storages = Callable[[str], bytes]  # by key
StateDicts = dict[str, dict[str, Stored]]  # by their place in the checkpoint


def _tensor(value: Any, storages: Storages) -> Stored | None:
    if isinstance(value, Call) and value.function == _PARAMETER:
        value = value.arguments[0]
    if not (isinstance(value, Call) and value.function == _TENSOR):
        return None
    storage, offset, shape, strides = value.arguments[:4]
    _, kind, key = storage.to[:3]
    if not (all(type(each) is int and each >= 0 for each in (offset, *shape, *strides)) and type(key) is str):
        raise ValueError("a tensor's shape is malformed")

    def load() -> np.ndarray:
        if kind != _BFLOAT and kind not in _FLOATS:
            raise LabError("Its weights are not floating-point numbers. Save the model before it is quantised.")
        numbers = np.frombuffer(storages(key), _FLOATS.get(kind, "<u2"))
        chosen = numbers[offset + np.tensordot(strides, np.indices(shape), 1)]
        return (chosen.astype("<u4") << 16).view("<f4") if kind == _BFLOAT else chosen

    return Stored(tuple(shape), load)


def _dicts(value: Any, place: str, seen: set[int], depth: int = 0) -> Iterator[tuple[str, dict[str, Any]]]:
    """Every dict within a checkpoint, once. A whole model in it is given as its state, which has `_modules`."""
    if isinstance(value, Call):
        value = value.state if isinstance(value.state, dict) and "_modules" in value.state else value.items
    if isinstance(value, dict | list) and id(value) not in seen and depth < _DEEPEST:
        seen.add(id(value))
        if isinstance(value, dict):
            yield place, value
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(each, Call | dict | list):
                yield from _dicts(each, f"{place}{str(key)[:60]}/", seen, depth + 1)


def _state_dicts(checkpoint: Any, storages: Storages) -> StateDicts:
    found, has_model = {}, False
    for place, each in _dicts(checkpoint, "", set()):
        has_model |= "_modules" in each
        if "_parameters/" not in place and "_buffers/" not in place:
            tensors = {name: tensor for name, value in each.items() if (tensor := _tensor(value, storages))}
            if any("weight" in name for name in tensors):
                found[place] = tensors
    if not found:
        raise LabError(_WHOLE_MODEL.format("pickled") if has_model else "It holds no state dict with weights in it.")
    if sum(map(len, found.values())) > 2 * MOST_LAYERS:
        raise LabError(f"It has more than {MOST_LAYERS} layers.")
    return found


def state_dicts_in_zip(archive: zipfile.ZipFile) -> StateDicts:
    names = archive.namelist()
    folder = next(name for name in names if name.endswith("/data.pkl")).removesuffix("data.pkl")
    if f"{folder}constants.pkl" in names:
        raise LabError(_WHOLE_MODEL.format("TorchScript"))
    if f"{folder}byteorder" in names and archive.read(f"{folder}byteorder") != b"little":
        raise LabError("It was saved on a big-endian machine.")
    checkpoint = read_pickle(io.BytesIO(archive.read(f"{folder}data.pkl")))
    return _state_dicts(checkpoint, lambda key: archive.read(f"{folder}data/{key}"))


def state_dicts_in_old_format(data: bytes) -> StateDicts:
    """Five pickles, of which the last two are the checkpoint and its storages' keys. Then each storage."""
    stream, kinds = io.BytesIO(data), dict[str, str]()

    def note(reference: Reference) -> None:
        kinds[reference.to[2]] = reference.to[1]

    *_, checkpoint, keys = (read_pickle(stream, note) for _ in range(5))
    storages = {}
    for key in keys:
        size = _ITEM_BYTES.get(kinds[key].removeprefix("torch.").removesuffix("Storage"), 1)
        storages[key] = stream.read(size * int.from_bytes(stream.read(8), "little"))
    return _state_dicts(checkpoint, storages.__getitem__)


def _kind_of(name: str, tensor: Stored, tensors: dict[str, Stored]) -> str:
    if f"{name.rpartition('.')[0]}.running_mean" in tensors:
        return "BatchNorm"
    if re.search(r"weight_[ih]h", name):
        return "a recurrent layer"
    if name.endswith("weight"):
        return "a convolution" if len(tensor.shape) > 2 else "LayerNorm or the like"
    return "a tensor that is no layer's weight or bias"


def layers_of(tensors: dict[str, Stored], prefix: str = "") -> list[Dense]:
    layers = []
    for name, tensor in tensors.items():
        module, _, part = name.rpartition(".")
        bias = name.removesuffix(part) + "bias"
        if part == "weight" and len(tensor.shape) == 2:
            layers.append(dense(prefix + (module or "linear"), tensor.transposed, tensors.get(bias)))
        elif not (part == "bias" and name.removesuffix(part) + "weight" in tensors):
            raise unsupported(f"{_kind_of(name, tensor, tensors)} ({prefix + name!r})")
    return layers


def found_in(state_dicts: StateDicts) -> Found:
    found = [chains_among(layers_of(tensors, place), place) for place, tensors in state_dicts.items()]
    chains, critics = ([each for pair in found for each in pair[part]] for part in (0, 1))
    if not chains:
        raise LabError("It holds only a critic, which values states and chooses no push. Bring the actor's file.")
    return Found("A PyTorch state dict", chains, critics)  # type: ignore[arg-type]
