"""Adam (Kingma and Ba, 2015) and gradient clipping, with PyTorch's conventions."""

import math
from typing import NamedTuple

import numpy as np

from cartpole_core.jit import kernel, small_kernel
from cartpole_core.kernels.primitives import dot_product
from cartpole_core.nn.backward import Backprop, make_backprop
from cartpole_core.nn.forward import Net

_MEAN_DECAY, _SQUARE_DECAY = 0.9, 0.999
# The averages of a dead unit decay into subnormal numbers, which many processors find very slow.
_NEGLIGIBLE = np.float32(1e-30)


class Adam(NamedTuple):
    mean: np.ndarray
    mean_square: np.ndarray
    steps: np.ndarray  # [1]
    epsilon: float


class Trainable(NamedTuple):
    """A network, with what trains it."""

    net: Net
    backprop: Backprop
    adam: Adam


def make_trainable(net: Net, adam_epsilon: float = 1e-8, has_biases: bool = True) -> Trainable:
    mean, mean_square = np.zeros((2, net.parameters.size), np.float32)
    return Trainable(net, make_backprop(net, has_biases), Adam(mean, mean_square, np.zeros(1), adam_epsilon))


@kernel
def squared_norm(gradient: np.ndarray) -> float:
    return np.float64(dot_product(gradient, gradient))


@small_kernel
def clip_factor(squared: float, max_norm: float) -> float:
    """What to multiply a gradient by so that its norm is at most `max_norm`."""
    return min(1.0, max_norm / (math.sqrt(squared) + 1e-6))


@kernel
def adam_step(trained: Trainable, rate: float, factor: float) -> None:
    """Moves the parameters down `factor` times their gradient, and clears the gradient."""
    adam, parameters, gradient = trained.adam, trained.net.parameters, trained.backprop.gradient
    adam.steps[0] += 1
    stride = np.float32(rate / (1 - _MEAN_DECAY ** adam.steps[0]))
    unbias = np.float32(1 / (1 - _SQUARE_DECAY ** adam.steps[0]))
    for index in range(len(parameters)):
        slope = gradient[index] * np.float32(factor)
        mean, square = adam.mean[index], adam.mean_square[index]
        mean += np.float32(1 - _MEAN_DECAY) * (slope - mean)
        square += np.float32(1 - _SQUARE_DECAY) * (slope * slope - square)
        parameters[index] -= stride * mean / (np.sqrt(square * unbias) + np.float32(adam.epsilon))
        adam.mean[index] = np.float32(0) if abs(mean) < _NEGLIGIBLE else mean
        adam.mean_square[index] = np.float32(0) if square < _NEGLIGIBLE else square
        gradient[index] = 0
