"""A small network with backpropagation and Adam, in plain NumPy. It stands where a course would use PyTorch."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import pairwise

import numpy as np

from cartpole_core.nn.initialisers import Initialiser
from cartpole_core.policies.constructors import network
from cartpole_core.policies.forms import Meaning, Network


class MLP:
    """Dense layers with tanh between them."""

    def __init__(self, sizes: Sequence[int], initialise: Initialiser, rng: np.random.Generator) -> None:
        self.layers = [(np.zeros((inputs, outputs)), np.zeros(outputs)) for inputs, outputs in pairwise(sizes)]
        for number, (weights, biases) in enumerate(self.layers, 1):
            initialise(weights, biases, number == len(self.layers), rng)
        self.parameters = [each for layer in self.layers for each in layer]
        self._averages = [np.zeros((2, *each.shape)) for each in self.parameters]
        self._updates = 0
        self._inputs: list[np.ndarray] = []

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        """The outputs for one observation, or for each row of several."""
        self._inputs = [observations]
        for weights, biases in self.layers[:-1]:
            self._inputs.append(np.tanh(self._inputs[-1] @ weights + biases))
        weights, biases = self.layers[-1]
        return self._inputs[-1] @ weights + biases

    def gradients(self, slopes: np.ndarray) -> list[np.ndarray]:
        """Of a loss in each parameter, given its slope in each output of the last call, which had several rows."""
        found: list[np.ndarray] = []
        slopes = np.asarray(slopes)
        for (weights, _), inputs in zip(self.layers[::-1], self._inputs[::-1], strict=True):
            found = [inputs.T @ slopes, slopes.sum(axis=0), *found]
            slopes = slopes @ weights.T * (1 - inputs**2)
        return found

    def descend(self, slopes: np.ndarray, rate: float) -> None:
        """One step of Adam (Kingma and Ba, 2015) down the loss that has these slopes."""
        self._updates += 1
        for parameter, gradient, (mean, square) in zip(
            self.parameters, self.gradients(slopes), self._averages, strict=True
        ):
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            size = np.sqrt(square / (1 - 0.999**self._updates)) + 1e-8
            parameter -= rate * mean / (1 - 0.9**self._updates) / size

    def copy(self) -> "MLP":
        return deepcopy(self)

    def policy(self, meaning: Meaning) -> Network:
        return network(self.layers, "tanh", meaning=meaning)
