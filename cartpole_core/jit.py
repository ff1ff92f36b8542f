"""The kernel decorators, and a clock that tells compiling from working."""

import inspect
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import types
from numba.core import cgutils, event
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from cartpole_core.kernel_compiler import Kernel

Function = TypeVar("Function", bound=Callable[..., Any])


def _decorator(**options: Any) -> Callable[[Function], Function]:
    # nogil: a kernel that holds the GIL freezes every page.
    # error_model: without a check for division by zero, loops vectorise.
    # _nrt: kernels allocate nothing, so they need no reference counts on their arrays.
    options = {"nogil": True, "error_model": "numpy", "_nrt": False, "fastmath": False} | options
    options |= {"nopython": True, "no_cfunc_wrapper": True}
    return lambda function: cast(Function, Kernel(function, options))


# For the body of a loop that must vectorise, or a helper that only other kernels call.
small_kernel = _decorator(forceinline=True)
# np.dot compiles only with reference counts on.
blas_kernel = _decorator(_nrt=True)


def kernel(function: Function) -> Function:
    """Numba takes a reference to a generator that Python passes in, and needs its counts to give that back."""
    return _decorator(_nrt="rng" in inspect.signature(function).parameters)(function)


@_decorator(fastmath={"contract"}, forceinline=True)
def multiply_add(a: Any, b: Any, c: Any) -> Any:
    """One fused instruction where there is one. No wider fastmath: NaN must stay detectable."""
    return a * b + c


@intrinsic  # type: ignore[untyped-decorator]
def as_matrix(_: Any, array: Any, start: Any, rows: Any, columns: Any) -> Any:
    """In a kernel: `array.ravel()[start:][: rows * columns].reshape(rows, columns)`, without its calls into C."""
    matrix = array.copy(ndim=2)

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        given, made = (
            context.make_array(array)(context, builder, arguments[0]),
            context.make_array(matrix)(context, builder),
        )
        (start, rows, columns), size = arguments[1:], given.itemsize
        if context.enable_boundscheck:
            end = builder.add(start, builder.mul(rows, columns))
            cgutils.do_boundscheck(context, builder, end, builder.add(given.nitems, end.type(1)))
        strides = [builder.mul(columns, size), size]
        populate_array(made, builder.gep(given.data, [start]), [rows, columns], strides, size, meminfo=None)
        return made._getvalue()

    return matrix(array, types.intp, types.intp, types.intp), build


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
