"""Which kind of file this is, by its contents, since people rename them."""

from contextlib import suppress
from enum import Enum
from pathlib import PurePath

from cartpole_core.errors import LabError
from cartpole_core.exchange.archives import explaining_damage, open_archive


class Format(Enum):
    BUNDLE = "a CartPole Lab bundle"
    STABLE_BASELINES = "a Stable-Baselines3 model"
    PYTORCH = "a PyTorch file"
    OLD_PYTORCH = "a file of PyTorch before 1.6"
    KERAS = "a Keras model"
    HDF5 = "a Keras .h5 file"
    ONNX = "an ONNX model"
    EVENTS = "a TensorBoard event file"
    ARRAY = "a NumPy array"
    ARRAYS = "a NumPy archive"
    WORKBOOK = "an Excel workbook"
    TEXT = "a table"


MODELS = {Format.STABLE_BASELINES, Format.PYTORCH, Format.OLD_PYTORCH, Format.KERAS, Format.HDF5, Format.ONNX}
_BY_MEMBER = {
    "manifest.json": Format.BUNDLE,
    "policy.pth": Format.STABLE_BASELINES,
    "model.weights.h5": Format.KERAS,
    "xl/workbook.xml": Format.WORKBOOK,
}
_REFUSED_MEMBERS = {
    "parameter_list": "It is a model of the first Stable-Baselines, for TensorFlow. Only those of version 3 are read.",
    "content.xml": "It is an OpenDocument file. Save it as .xlsx or CSV.",
}
_OLD_PYTORCH_NUMBER = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")
_PICKLE = "It is a pickle, which can run code, and so is not read. Save returns as CSV, and weights as a state dict."
_PICTURE = "It is a picture. Bring the numbers that it was drawn from."
_REFUSED_STARTS = {
    **dict.fromkeys((b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"), _PICKLE),
    **dict.fromkeys((b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"%PDF"), _PICTURE),
    b"\x1f\x8b": "It is compressed with gzip. Unpack it first.",
    b"\xd0\xcf\x11\xe0": "It is an old Excel file, or one with a password. Save it as .xlsx or CSV.",
    b"version https://git-lfs": "It is Git LFS's pointer to a file, and not the file. Fetch that with git lfs pull.",
}
_REFUSED_SUFFIXES = {
    **dict.fromkeys(
        (".py", ".ipynb"), "It is code, which an import never runs. To train it, make it an agent of your own."
    ),
    **dict.fromkeys(
        (".pb", ".index", ".meta", ".tflite"), "It is in TensorFlow's own format. Save the model as .keras."
    ),
    ".safetensors": "It is a safetensors file. Save the state dict with torch.save.",
    ".pkl": _PICKLE,
}


def _format_of_zip(data: bytes) -> Format:
    with explaining_damage("a zip file"):
        names = open_archive(data).namelist()
    if found := next((kind for member, kind in _BY_MEMBER.items() if member in names), None):
        return found
    if any(name.endswith("/data.pkl") for name in names):
        return Format.PYTORCH
    if names and all(name.endswith(".npy") for name in names):
        return Format.ARRAYS
    reason = next((reason for member, reason in _REFUSED_MEMBERS.items() if member in names), None)
    raise LabError(reason or "It is a zip of other files, and neither a bundle nor a model. Unpack it first.")


def format_of(path: PurePath, data: bytes) -> Format:
    if not data:
        raise LabError("It is empty.")
    if data.startswith(b"PK\x03\x04") or data.startswith(b"PK\x05\x06"):
        return _format_of_zip(data)
    if data.startswith(b"\x89HDF"):
        return Format.HDF5
    if data.startswith(b"\x93NUMPY"):
        return Format.ARRAY
    if data.startswith(b"\x80") and _OLD_PYTORCH_NUMBER in data[:30]:
        return Format.OLD_PYTORCH
    if b"brain.Event" in data[:40]:
        return Format.EVENTS
    suffix = path.suffix.lower()
    if reason := next(
        (each for start, each in _REFUSED_STARTS.items() if data.startswith(start)), _REFUSED_SUFFIXES.get(suffix)
    ):
        raise LabError(reason)
    if suffix in (".zip", ".npz", ".npy", ".pt", ".pth", ".keras", ".h5"):
        raise LabError(f"It is damaged: it does not start as a {suffix} file does.")
    return (
        Format.EVENTS
        if "tfevents" in path.name and suffix != ".csv"
        else Format.ONNX
        if suffix == ".onnx"
        else Format.TEXT
    )


def is_model(path: PurePath, data: bytes) -> bool:
    with suppress(LabError):
        return format_of(path, data) in MODELS
    return False
