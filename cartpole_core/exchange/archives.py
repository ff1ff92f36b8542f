"""Opening a stranger's file, which may be damaged in any way. Many formats are zips."""

import io
import lzma
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from google.protobuf.message import DecodeError

from cartpole_core.errors import LabError
from cartpole_core.limits import MAX_UNPACKED_BYTES

_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    tokenize.TokenError,
    EOFError,
    OSError,
    RuntimeError,
    MemoryError,
    OverflowError,
    KeyError,
    IndexError,
    TypeError,
    ValueError,
    AttributeError,
    StopIteration,
    SyntaxError,  # of XML
    DecodeError,
)


@contextmanager
def explaining_damage(what: str) -> Iterator[None]:
    """Anything missing or malformed inside the block becomes one sentence."""
    try:
        yield
    except _DAMAGE as error:
        reason = f"{error.args[0]} is missing" if isinstance(error, KeyError) else str(error)
        raise LabError(f"It is damaged, or is not {what} ({reason[:200]}).") from error


def open_archive(data: bytes) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(data))
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > MAX_UNPACKED_BYTES:
        raise LabError(f"It unpacks to {unpacked / 1e6:,.0f} MB, and the limit is {MAX_UNPACKED_BYTES / 1e6:,.0f} MB.")
    return archive


def read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(archive.NameToInfo[name]) as member:
        return np.lib.format.read_array(member, allow_pickle=False)
