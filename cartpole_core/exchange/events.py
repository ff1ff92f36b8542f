"""TensorBoard's event files: records of protocol buffers, each with its length and checksums."""

import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence

import google_crc32c
import numpy as np
from tensorboardX.proto.event_pb2 import Event

from cartpole_core.errors import LabError

_HEAD, _CHECKSUM = struct.Struct("<QI"), struct.Struct("<I")
_FLOATS = {1: "<f4", 2: "<f8"}  # by TensorFlow's numbers for them


def masked_checksum(data: bytes) -> int:
    checksum = google_crc32c.value(data)
    return (((checksum >> 15) | (checksum << 17)) + 0xA282EAD8) & 0xFFFFFFFF


def _records(data: bytes) -> Iterator[bytes]:
    """A run that is still going, or was killed, can leave half a record at the end."""
    start = 0
    while start + _HEAD.size <= len(data):
        length, length_checksum = _HEAD.unpack_from(data, start)
        end = start + _HEAD.size + length
        if end + _CHECKSUM.size > len(data) and length_checksum == masked_checksum(data[start : start + 8]):
            return
        record = data[start + _HEAD.size : end]
        if data[end : end + _CHECKSUM.size] != _CHECKSUM.pack(masked_checksum(record)):
            raise LabError(f"It is damaged: the record at byte {start:,} does not match its checksum.")
        yield record
        start = end + _CHECKSUM.size


def scalars_in(files: Sequence[bytes]) -> dict[str, np.ndarray]:
    """By tag, rows of wall time, step and value."""
    found, event = defaultdict[str, list[float]](list), Event()
    for data in files:
        for record in _records(data):
            event.ParseFromString(record)
            for value in event.summary.value:
                if value.HasField("simple_value"):
                    found[value.tag] += event.wall_time, event.step, value.simple_value
                elif (tensor := value.tensor).dtype in _FLOATS and not tensor.tensor_shape.dim:  # TensorFlow 2's
                    packed = np.frombuffer(tensor.tensor_content, _FLOATS[tensor.dtype])
                    found[value.tag] += event.wall_time, event.step, [*tensor.float_val, *tensor.double_val, *packed][0]
    return {tag: np.array(numbers).reshape(-1, 3) for tag, numbers in found.items()}
