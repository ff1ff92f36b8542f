"""Numba's cache of compiled kernels, kept in one folder, and made so that a fault costs only a compilation.

Numba has no public hook for either. These classes are the same from 0.62 to 0.68, and tests/kernels/test_cache.py fails
if a later version stops using them.
"""

import pickle
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, serialize

from cartpole_core.kernels.shared_code import package_hash, shared_code_hash

PACKAGE_HASH = package_hash(Path(__file__).parents[1])  # of all the source, as it was when we loaded it
# Numba notices an edit only in a kernel's own file, and would serve stale code after an edit to a
# kernel or a constant that it uses. So the folder is named after all the files that are shared.
SHARED_CODE_HASH = shared_code_hash(Path(__file__).parents[1])
FOLDER = platformdirs.user_cache_path("cartpole-lab", appauthor=False) / (
    SHARED_CODE_HASH + ("-bounds" if numba.config.BOUNDSCHECK else "")
)


class _Locator(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """Our folder, even if it is unwritable: Numba's next choice is `__pycache__`, which no hash guards."""

    @classmethod
    def from_function(cls, function: Any, file: str) -> "_Locator":
        return cls(function, file)

    def get_cache_path(self) -> str:
        return str(FOLDER / self.get_suitable_cache_subpath(self._py_file))


class _InOurFolder(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _CheckedFiles(caching.IndexDataCacheFile):  # type: ignore[misc]
    """What is damaged reads as missing, so the kernel is compiled and saved over it."""

    def _label(self, key: Any, code: bytes) -> tuple[Any, ...]:
        # Numba reuses the names of data files and writes the index first. After a failed write, the
        # index can therefore point to sound code for an older source or for other argument types.
        return numba.__version__, self._source_stamp, key, zlib.crc32(code)

    def save(self, key: Any, data: Any) -> None:
        code = serialize.dumps(data)
        super().save(key, (self._label(key, code), code))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # A damaged pickle can raise anything.
            label, code = super().load(key)
            if label == self._label(key, code):
                return pickle.loads(code)
        return None

    def _load_index(self) -> Any:
        with suppress(Exception):
            return super()._load_index()
        return {}


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _InOurFolder

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # The disk is full or read-only: compile again at the next start.
            super().save_overload(signature, compiled)
