"""How a user's own agent hands over what it has learned. Each takes a copy, and checks it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cartpole_core.errors import LabError
from cartpole_core.policies.forms import Meaning, Network, Table, from_bytes, linear_rule, to_bytes
from cartpole_core.settings import as_list


def _numbers(values: Any, what: str, shape: tuple[int, ...] | None = None) -> np.ndarray:
    try:
        with np.errstate(over="ignore"):
            array = np.array(values.tolist() if hasattr(values, "requires_grad") else values, np.float32)
    except (TypeError, ValueError):
        raise LabError(f"{what.capitalize()} must be an array of numbers, not {str(values)[:60]!r}.") from None
    if shape is not None and array.shape != shape:
        raise LabError(f"{what} must have the shape {shape}, not {array.shape}.")
    if not np.isfinite(array).all():
        raise LabError(f"There is a NaN or an infinite number in {what}.")
    return array


def linear(weights: ArrayLike, bias: float = 0.0) -> Network:
    """Pushes right when `weights @ observation + bias` is at least 0."""
    return linear_rule([*_numbers(weights, "the weights", (4,)), _numbers(bias, "the bias", ())])


def network(
    layers: Sequence[tuple[ArrayLike, ArrayLike]],
    activation: str = "relu",
    *,
    meaning: Meaning = "logits",
    input_scale: ArrayLike | None = None,
    critic: Network | None = None,
) -> Network:
    """`layers` is a list of (weights [inputs, outputs], biases [outputs]), from 4 inputs to 1 or 2.

    With 5 inputs, it is given position, velocity, the angle's sine, its cosine, and spin.
    """
    if not (isinstance(layers, Sequence) and all(isinstance(each, tuple | list) and len(each) == 2 for each in layers)):
        raise LabError("network takes a list of (weights, biases) pairs. For a PyTorch model, use from_torch(model).")
    if not isinstance(critic, Network | None):
        raise LabError("A critic is another network(...), with one output.")
    has_five = any(
        _numbers(weights, "the weights of layer 1").shape == (5, _numbers(biases, "the biases of layer 1").size)
        for weights, biases in layers[:1]
    )
    sizes, parts = [5 if has_five else 4], []
    for number, (weights, biases) in enumerate(layers, 1):
        matrix = _numbers(weights, f"the weights of layer {number}")
        if matrix.ndim != 2 or len(matrix) != sizes[-1]:
            raise LabError(
                f"The weights of layer {number} must have the shape ({sizes[-1]}, outputs), not "
                f"{matrix.shape}. PyTorch keeps them the other way round: pass weight.T."
            )
        sizes.append(matrix.shape[1])
        parts += [matrix.ravel(), _numbers(biases, f"the biases of layer {number}", (sizes[-1],))]
    scale = _numbers(np.ones(sizes[0]) if input_scale is None else input_scale, "input_scale", (sizes[0],))
    made = Network(tuple(sizes), np.concatenate(parts or [np.empty(0)]), activation, scale, meaning)
    from_bytes(to_bytes(replace(made, critic=critic)))
    return replace(made, critic=critic)


def table(edges: Sequence[ArrayLike], scores: ArrayLike, *, meaning: Meaning = "action values") -> Table:
    """`edges` is four ascending lists of cuts; `scores` has the shape (bins, bins, bins, bins, 2)."""
    cuts = tuple(_numbers(each, "the edges").ravel() for each in as_list(edges))
    if len(cuts) != 4:
        raise LabError(f"Give a list of edges for each of the 4 variables, not {len(cuts)} lists.")
    bins = tuple(len(each) + 1 for each in cuts)
    made = Table(cuts, _numbers(scores, "the scores", (*bins, 2)).reshape(math.prod(bins), 2), meaning)
    from_bytes(to_bytes(made))
    return made
