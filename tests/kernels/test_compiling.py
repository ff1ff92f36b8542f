import sys

import numba
import numpy as np
import pytest
from numba.core import codegen

from cartpole_core.jit import kernel, small_kernel
from cartpole_core.kernels import cache
from cartpole_core.kernels.compiler import Kernel
from cartpole_core.kernels.primitives import as_matrix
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
