"""The backward pass that every network agent shares."""

from typing import NamedTuple

import numpy as np

from cartpole_core.jit import kernel
from cartpole_core.kernels.primitives import as_matrix, as_vector
from cartpole_core.nn.forward import Net, aligned_zeros, multiply, room_for, rows_at_once

_ZERO, _ONE = np.float32(0), np.float32(1)


class Backprop(NamedTuple):
    """The room to train a `Net`."""

    gradient: np.ndarray  # like `parameters`; `backward` adds to it
    output_gradient: np.ndarray  # [batch, outputs]: the loss's slope at each output
    deltas: np.ndarray  # two rows that take turns
    product: np.ndarray
    transposed: np.ndarray
    ones: np.ndarray
    has_biases: bool


def make_backprop(net: Net, has_biases: bool = True) -> Backprop:
    batch, widest = len(net.outputs), int(net.sizes.max())
    return Backprop(
        gradient=aligned_zeros(net.parameters.size),
        output_gradient=aligned_zeros(*net.outputs.shape),
        deltas=aligned_zeros(2, room_for([widest], batch)),
        product=aligned_zeros((widest + 1) * widest),
        transposed=aligned_zeros(widest * widest),
        ones=np.ones(batch, np.float32),
        has_biases=has_biases,
    )


@kernel
def _times_slope(deltas: np.ndarray, activations: np.ndarray, is_tanh: bool) -> None:
    if is_tanh:
        for index in range(len(deltas)):
            deltas[index] *= _ONE - activations[index] * activations[index]
    else:
        for index in range(len(deltas)):
            deltas[index] = deltas[index] if activations[index] > 0 else _ZERO


@kernel
def backward(net: Net, backprop: Backprop, count: int) -> None:
    """After `forward` on `count` rows: carries `output_gradient` back, adding to `gradient`."""
    later = as_vector(backprop.output_gradient, 0, backprop.output_gradient.size)
    for layer in range(len(net.sizes) - 2, -1, -1):
        inputs, outputs = net.sizes[layer], net.sizes[layer + 1]
        weights = as_matrix(net.parameters, net.offsets[layer], inputs, outputs)
        gradient = as_vector(backprop.gradient, net.offsets[layer], (inputs + backprop.has_biases) * outputs)
        earlier, transposed = backprop.deltas[layer % 2], as_matrix(backprop.transposed, 0, outputs, inputs)
        # BLAS is a third quicker on a transposed copy, which pays for itself only over many rows.
        is_copied = layer > 0 and 64 * count >= inputs * outputs
        for unit in range(outputs if is_copied else 0):
            for source in range(inputs):
                transposed[unit, source] = weights[source, unit]

        for start in range(0, count, rows_at_once(inputs, outputs)):
            rows = min(rows_at_once(inputs, outputs), count - start)
            delta = as_matrix(later, start * outputs, rows, outputs)
            before = as_matrix(net.activations[layer], start * inputs, rows, inputs)
            multiply(before.T, delta, as_matrix(backprop.product, 0, inputs, outputs))
            multiply(as_matrix(backprop.ones, 0, 1, rows), delta, as_matrix(backprop.product, weights.size, 1, outputs))
            for index in range(len(gradient)):
                gradient[index] += backprop.product[index]
            if layer > 0:
                passed = as_matrix(earlier, start * inputs, rows, inputs)
                if is_copied:
                    multiply(delta, transposed, passed)
                else:
                    multiply(delta, weights.T, passed)
                _times_slope(as_vector(passed, 0, passed.size), as_vector(before, 0, before.size), net.is_tanh)
        later = earlier
