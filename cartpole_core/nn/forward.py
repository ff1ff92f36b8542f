"""The forward pass that every network agent shares.

Weights are float32, products go to BLAS, and every buffer is made once. Run them inside `one_blas_thread`.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from cartpole_core.jit import kernel, multiply_add, small_kernel
from cartpole_core.kernels.primitives import as_matrix, as_vector, matrix_product
from cartpole_core.world.physics import sine_and_cosine

# OpenBLAS has a path for small products that copies nothing. At width 64 it takes 128 rows in
# 3.9 µs, where 256 rows at once take 10 to 14 µs.
_SMALL_PRODUCT = 128 * 64 * 64
_LONG_LOOP = 256  # A loop over one narrow row is too short to use whole vectors.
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
    biases: np.ndarray  # a layer's, repeated for a few rows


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
    outputs, biases = aligned_zeros(batch, sizes[-1]), aligned_zeros(max(*sizes, _LONG_LOOP))
    return Net(np.array(sizes), offsets, own, input_scale, is_tanh, activations, outputs, biases)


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


@kernel
def multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """Its own kernel, so that BLAS's wrappers compile once and not at each use."""
    matrix_product(left, right, out)


@small_kernel
def rows_at_once(inputs: int, outputs: int) -> int:
    return 128 if 128 * inputs * outputs <= _SMALL_PRODUCT else 4096


@small_kernel
def _add_and_bend(values: np.ndarray, biases: np.ndarray, is_last: bool, is_tanh: bool) -> None:
    """A loop for each case, since a choice inside one can stop it vectorising."""
    if is_last:
        for index in range(len(values)):
            values[index] += biases[index]
    elif is_tanh:
        for index in range(len(values)):
            values[index] = _tanh(values[index] + biases[index])
    else:
        for index in range(len(values)):
            total = values[index] + biases[index]
            values[index] = _ZERO if total < 0 else total


@kernel
def propagate(net: Net, count: int) -> None:
    """Runs the `count` inputs that stand in `net.activations[0]` through to `net.outputs`."""
    last, room = len(net.sizes) - 2, net.activations.shape[1]
    for layer in range(last + 1):
        inputs, outputs = net.sizes[layer], net.sizes[layer + 1]
        weights = as_matrix(net.parameters, net.offsets[layer], inputs, outputs)
        biases = as_vector(net.parameters, net.offsets[layer] + weights.size, outputs)
        together = max(min(_LONG_LOOP // outputs, count // 8), 1)
        for row in range(together):
            for unit in range(outputs):
                net.biases[np.uintp(row * outputs + unit)] = biases[unit]
        results, first = (net.outputs, 0) if layer == last else (net.activations, (layer + 1) * room)
        for start in range(0, count, rows_at_once(inputs, outputs)):
            end = min(start + rows_at_once(inputs, outputs), count)
            before = as_matrix(net.activations, layer * room + start * inputs, end - start, inputs)
            multiply(before, weights, as_matrix(results, first + start * outputs, end - start, outputs))
            for row in range(start, end, together):
                values = as_vector(results, first + row * outputs, min(together, end - row) * outputs)
                _add_and_bend(values, net.biases, layer == last, net.is_tanh)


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
