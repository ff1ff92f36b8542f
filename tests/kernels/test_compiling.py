import sys

import numba
import numpy as np
import pytest
from numba.core import codegen

from cartpole_core.jit import kernel, small_kernel
from cartpole_core.kernels import cache
from cartpole_core.kernels.compiler import Kernel
from cartpole_core.kernels.primitives import as_matrix
from cartpole_core.nn.adam import squared_norm
from cartpole_core.nn.forward import multiply
from cartpole_core.program import on_a_roomy_stack
from cartpole_core.world.physics import sine_and_cosine


@pytest.fixture(autouse=True)
def nothing_cached(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "FOLDER", tmp_path)


def test_machine_code_is_made_only_for_the_kernel_that_python_calls(monkeypatch):
    made, make = [], codegen.JITCodeLibrary._finalize_specific
    monkeypatch.setattr(codegen.JITCodeLibrary, "_finalize_specific", lambda self: (made.append(self.name), make(self)))

    @small_kernel
    def inner(x):
        return x + 1

    @kernel
    def middle(x):
        return 2 * inner(x)

    @kernel
    def outer(x):
        return middle(x) + inner(x)

    assert outer(3) == 12
    assert middle(3) == 8
    assert [name.rsplit(".")[-1] for name in made if "<locals>" in name] == ["outer", "middle"]


def test_a_plain_numba_function_can_call_a_kernel():
    assert numba.njit(lambda angle: sine_and_cosine(angle))(4.0) == pytest.approx((np.sin(4), np.cos(4)))


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937])
def test_a_kernel_draws_what_numpy_would_and_keeps_no_reference(bits):
    @kernel
    def draw(rng):
        return rng.random(), rng.standard_normal()

    ours, theirs = np.random.Generator(bits(5)), np.random.Generator(bits(5))
    draw(ours), theirs.random(), theirs.standard_normal()
    counts = sys.getrefcount(ours), sys.getrefcount(ours.bit_generator)
    assert [draw(ours) for _ in range(300)] == [(theirs.random(), theirs.standard_normal()) for _ in range(300)]
    assert ours.random() == theirs.random()
    assert (sys.getrefcount(ours), sys.getrefcount(ours.bit_generator)) == counts


def test_a_matrix_is_a_view_whose_bounds_can_be_checked():
    def mark(array, start):
        as_matrix(array, start, 2, 3)[1, 2] = 7

    array, checked = np.zeros((2, 4), np.float32), Kernel(mark, {"nopython": True, "boundscheck": True})
    checked(array, 2)
    assert array.ravel().tolist() == [0] * 7 + [7]
    with pytest.raises(IndexError):
        checked(array, 3)


@pytest.mark.parametrize(("rows", "inner", "columns"), [(5, 3, 4), (1, 3, 4), (5, 3, 1), (1, 3, 1)])
def test_products_are_numpys_whatever_the_shapes_and_their_order_in_memory(rows, inner, columns):
    rng = np.random.default_rng(0)
    left, right = rng.random((rows, inner), np.float32), rng.random((inner, columns), np.float32)
    for pair in ((left, right), (np.asfortranarray(left), right), (left, np.asfortranarray(right))):
        multiply(*pair, out := np.zeros((rows, columns), np.float32))
        assert out == pytest.approx(left @ right)
    assert squared_norm(left[0]) == pytest.approx(left[0] @ left[0])


def test_a_products_shapes_are_checked_with_the_bounds():
    checked = Kernel(multiply.py_func, {"nopython": True, "boundscheck": True})
    with pytest.raises(ValueError, match="incompatible"):
        checked(*np.zeros((3, 2, 3), np.float32))


@pytest.mark.skipif(sys.platform != "linux", reason="counts page faults")
def test_calls_at_any_depth_of_a_roomy_stack_map_no_memory():
    import resource

    def descend(depth):
        return sum(descend(0) for _ in range(200)) + descend(depth - 1) if depth else 0

    before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    on_a_roomy_stack(descend, 600)
    assert resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before < 200
