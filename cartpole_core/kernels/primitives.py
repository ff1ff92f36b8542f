"""What kernels need often, and Numba's own forms run or compile slowly: a view, products, and NumPy's generator."""

from collections.abc import Callable
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, intrinsic, register_model, unbox
from numba.np import linalg
from numba.np.arrayobj import populate_array
from numba.np.random.generator_core import NumPyRandomGeneratorTypeModel


def _view(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array, start, *shape = arguments
    given, made = (
        context.make_helper(builder, signature.args[0], array),
        context.make_helper(builder, signature.return_type),
    )
    if context.enable_boundscheck:
        end = builder.add(start, reduce(builder.mul, shape))
        cgutils.do_boundscheck(context, builder, end, builder.add(given.nitems, end.type(1)))
    strides = [*(builder.mul(columns, given.itemsize) for columns in shape[1:]), given.itemsize]
    populate_array(made, builder.gep(given.data, [start]), shape, strides, given.itemsize, meminfo=None)
    return made._getvalue()


@intrinsic  # type: ignore[untyped-decorator]
def as_vector(_: Any, array: Any, start: Any, length: Any) -> Any:
    """In a kernel: `array.ravel()[start:][:length]`, without its calls into C."""
    return array.copy(ndim=1)(array, types.intp, types.intp), _view


@intrinsic  # type: ignore[untyped-decorator]
def as_matrix(_: Any, array: Any, start: Any, rows: Any, columns: Any) -> Any:
    """`as_vector(array, start, rows * columns).reshape(rows, columns)`."""
    return array.copy(ndim=2)(array, types.intp, types.intp, types.intp), _view


def _unchecked(lower: Callable[..., Any]) -> Callable[..., Any]:
    """One of Numba's calls into BLAS, less its checks of shapes, which it compiles as functions of their own."""

    def build(context: Any, *rest: Any) -> Any:
        linalg.ensure_blas()
        return lower(
            context if context.enable_boundscheck else context.subtarget(compile_internal=lambda *_: None), *rest
        )

    return build


@intrinsic  # type: ignore[untyped-decorator]
def matrix_product(_: Any, left: Any, right: Any, out: Any) -> Any:
    """In a kernel: `np.dot(left, right, out)`."""
    return out(left, right, out), _unchecked(linalg.dot_3_mm)


@intrinsic  # type: ignore[untyped-decorator]
def dot_product(_: Any, left: Any, right: Any) -> Any:
    """In a kernel: `np.dot(left, right)`, of vectors."""
    return left.dtype(left, right), _unchecked(linalg.dot_2_vv)


class _BorrowedGenerator(types.NumPyRandomGeneratorType):  # type: ignore[misc]
    """Numba's own goes through `ctypes` at each call, which is most of a call's cost, and takes a reference."""

    def __init__(self) -> None:
        types.Type.__init__(self, "BorrowedGenerator")


register_model(_BorrowedGenerator)(NumPyRandomGeneratorTypeModel)
BORROWED_GENERATOR = _BorrowedGenerator()


@unbox(_BorrowedGenerator)  # type: ignore[untyped-decorator]
def _borrow(kind: Any, generator: Any, c: Any) -> Any:
    """Reads the `bitgen_t` in the bit generator's capsule, as NumPy documents for C."""
    bits = c.pyapi.object_getattr_string(generator, "bit_generator")
    capsule, name = (
        c.pyapi.object_getattr_string(bits, "capsule"),
        c.context.insert_const_string(c.builder.module, "BitGenerator"),
    )
    word = c.context.get_value_type(types.uintp)
    get_pointer = ir.FunctionType(word.as_pointer(), [capsule.type, name.type])
    words = c.builder.call(
        cgutils.get_or_insert_function(c.builder.module, get_pointer, "PyCapsule_GetPointer"), [capsule, name]
    )
    made = c.context.make_helper(c.builder, kind)
    source = c.context.make_helper(c.builder, c.context.data_model_manager[kind].get_type("bit_generator"))
    for place, field in enumerate(("state", "fnptr_next_uint64", "fnptr_next_uint32", "fnptr_next_double")):
        setattr(source, field, c.builder.load(c.builder.gep(words, [word(place)])))
    made.bit_generator = source._getvalue()
    c.pyapi.decref(capsule)
    c.pyapi.decref(bits)
    return NativeValue(made._getvalue())
