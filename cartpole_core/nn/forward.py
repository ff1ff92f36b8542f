"""The forward pass that every network agent shares.

Weights are float32, products go to BLAS, and every buffer is made once. Run them inside `one_blas_thread`.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from cartpole_core.jit import blas_kernel, kernel, multiply_add, small_kernel, view_kernel
from cartpole_core.world.physics import sine_and_cosine

# OpenBLAS has a path for small products that copies nothing. At width 64 it takes 128 rows in
# 3.9 µs, where 256 rows at once take 10 to 14 µs.
_SMALL_PRODUCT = 128 * 64 * 64
# tanh(x) = x P(x²) / Q(x²) to 2e-7 up to 7.9, beyond which float32 rounds it to 1. A minimax fit.
_TANH_P = np.array([-6.25484805e-9, 7.22405594e-6, 2.70451184e-3, 0.127202519, 1], np.float32)
_TANH_Q = np.array([1.97791006e-4, 2.28847081e-2, 0.460534478, 1], np.float32)
_TANH_LIMIT, _ZERO = np.float32(7.9), np.float32(0)


class Net(NamedTuple):
    """A network with the room to run it on a batch."""

    sizes: np.ndarray
    offsets: np.ndarray  # where each layer starts in `parameters`
    parameters: np.ndarray
    input_scale: np.ndarray
    is_tanh: bool
    activations: np.ndarray  # a row for each layer's input, kept for the backward pass
    outputs: np.ndarray  # [batch, outputs]


def aligned_zeros(*shape: int) -> np.ndarray:
    """float32 zeros on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    raw = np.zeros(size + 16, np.float32)
    start = -raw.ctypes.data % 64 // 4
    return raw[start : start + size].reshape(shape)


def room_for(sizes: Sequence[int], batch: int) -> int:
    return -(-batch * max(sizes) // 16) * 16


def make_net(sizes: Sequence[int], parameters: np.ndarray, input_scale: np.ndarray, is_tanh: bool, batch: int) -> Net:
    own = aligned_zeros(parameters.size)
    own[:] = parameters
    offsets = np.cumsum([0, *((inputs + 1) * outputs for inputs, outputs in pairwise(sizes[:-1]))])
    activations = aligned_zeros(len(sizes) - 1, room_for(sizes, batch))
    return Net(np.array(sizes), offsets, own, input_scale, is_tanh, activations, aligned_zeros(batch, sizes[-1]))


@small_kernel
def _tanh(x: Any) -> Any:
    """Unlike math.tanh, this vectorises."""
    x = _TANH_LIMIT if x > _TANH_LIMIT else x
    x = -_TANH_LIMIT if x < -_TANH_LIMIT else x
    square, above, below = x * x, _TANH_P[0], _TANH_Q[0]
    for term in range(1, len(_TANH_P)):
        above = multiply_add(above, square, _TANH_P[term])
    for term in range(1, len(_TANH_Q)):
        below = multiply_add(below, square, _TANH_Q[term])
    return x * above / below


@view_kernel
def as_matrix(flat: np.ndarray, rows: int, columns: int) -> np.ndarray:
    return flat[: rows * columns].reshape(rows, columns)


@blas_kernel
def multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """Its own kernel, so that BLAS's wrappers compile once and not at each use."""
    np.dot(left, right, out)


@small_kernel
def rows_at_once(inputs: int, outputs: int) -> int:
    return 128 if 128 * inputs * outputs <= _SMALL_PRODUCT else 4096


@kernel
def _activate(values: np.ndarray, is_tanh: bool) -> None:
    if is_tanh:
        for index in range(len(values)):
            values[index] = _tanh(values[index])
    else:
        for index in range(len(values)):
            values[index] = _ZERO if values[index] < 0 else values[index]


@kernel
def propagate(net: Net, count: int) -> None:
    """Runs the `count` inputs that stand in `net.activations[0]` through to `net.outputs`."""
    last = len(net.sizes) - 2
    for layer in range(last + 1):
        inputs, outputs = net.sizes[layer], net.sizes[layer + 1]
        block = as_matrix(net.parameters[net.offsets[layer] :], inputs + 1, outputs)
        results = net.outputs.reshape(net.outputs.size) if layer == last else net.activations[layer + 1]
        for start in range(0, count, rows_at_once(inputs, outputs)):
            rows = min(rows_at_once(inputs, outputs), count - start)
            after = as_matrix(results[start * outputs :], rows, outputs)
            multiply(as_matrix(net.activations[layer, start * inputs :], rows, inputs), block[:inputs], after)
            if layer == last:  # It is one or two wide, so the long loop goes inside.
                for unit in range(outputs):
                    for row in range(rows):
                        after[row, unit] += block[inputs, unit]
            elif net.is_tanh and outputs % 64 == 0:  # With whole vectors to a row, one pass beats two.
                for row in range(rows):
                    for unit in range(outputs):
                        after[row, unit] = _tanh(after[row, unit] + block[inputs, unit])
            else:
                for row in range(rows):
                    for unit in range(outputs):
                        after[row, unit] += block[inputs, unit]
                _activate(results[start * outputs : (start + rows) * outputs], net.is_tanh)


@small_kernel
def load_input(net: Net, row: int, observation: Any) -> None:
    """A network of five inputs gets the angle as its sine and cosine."""
    if len(net.input_scale) == 4:
        for variable in range(4):
            net.activations[0, 4 * row + variable] = observation[variable] * net.input_scale[variable]
    else:
        sine, cosine = sine_and_cosine(np.float64(observation[2]))
        inputs = np.float64(observation[0]), np.float64(observation[1]), sine, cosine, np.float64(observation[3])
        for place in range(5):
            net.activations[0, 5 * row + place] = inputs[place] * net.input_scale[place]


@kernel
def forward(net: Net, observations: np.ndarray) -> None:
    """Fills the first rows of `net.outputs`, one for each observation."""
    for row in range(len(observations)):
        load_input(net, row, observations[row])
    propagate(net, len(observations))


@kernel
def forward_rows(net: Net, observations: np.ndarray, rows: np.ndarray) -> None:
    """`forward` on `observations[rows]`, without the copy."""
    for index in range(len(rows)):
        load_input(net, index, observations[rows[index]])
    propagate(net, len(rows))
