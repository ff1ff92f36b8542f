"""The kernel decorators, and a clock that tells compiling from working."""

import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba.core import event

from cartpole_core.kernels.compiler import Kernel

Function = TypeVar("Function", bound=Callable[..., Any])


def _decorator(**options: Any) -> Callable[[Function], Function]:
    # nogil: a kernel that holds the GIL freezes every page.
    # error_model: without a check for division by zero, loops vectorise.
    # _nrt: kernels allocate nothing, so they need no reference counts on their arrays.
    options = {"nogil": True, "error_model": "numpy", "_nrt": False, "fastmath": False} | options
    options |= {"nopython": True, "no_cfunc_wrapper": True}

    def decorate(function: Function) -> Function:
        return cast(Function, Kernel(function, options))

    return decorate


kernel = _decorator()
# Inlined into its callers: the body of a loop that must vectorise, or a helper of a few lines.
small_kernel = _decorator(forceinline=True)


@_decorator(fastmath={"contract"}, forceinline=True)
def multiply_add(a: Any, b: Any, c: Any) -> Any:
    """One fused instruction where there is one. No wider fastmath: NaN must stay detectable."""
    return a * b + c


class _CompileClock(event.Listener):  # type: ignore[misc]
    """Adds up, for each thread, the time spent compiling, loading or waiting for the compiler."""

    def __init__(self) -> None:
        self.thread = threading.local()
        self.busy: set[int] = set()

    def on_start(self, _: object) -> None:
        self.thread.depth = getattr(self.thread, "depth", 0) + 1
        if self.thread.depth == 1:
            self.thread.since = time.perf_counter()
            self.busy.add(threading.get_ident())

    def on_end(self, _: object) -> None:
        self.thread.depth -= 1
        if self.thread.depth == 0:
            self.thread.spent = self.spent() + time.perf_counter() - self.thread.since
            self.busy.discard(threading.get_ident())

    def spent(self) -> float:
        return getattr(self.thread, "spent", 0.0)


_compile_clock = _CompileClock()
event.register("numba:compiler_lock", _compile_clock)


def work_clock() -> float:
    """Seconds on a clock that stands still while this thread compiles."""
    return time.perf_counter() - _compile_clock.spent()


def is_compiling() -> bool:
    return bool(_compile_clock.busy)
