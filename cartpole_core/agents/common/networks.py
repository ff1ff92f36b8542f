"""What the network agents share: their settings, their first network, and work in slices."""

from collections.abc import Callable, Generator, Iterator
from typing import Any, TypeVar

import numpy as np

from cartpole_core.limits import MAX_DEPTH, MAX_HIDDEN_SIZE, MAX_STEPS
from cartpole_core.nn.adam import Trainable
from cartpole_core.nn.initialisers import Initialiser
from cartpole_core.policies.forms import ACTIVATIONS, Network, parameter_count
from cartpole_core.settings import Setting
from cartpole_core.world.task import Task

LEARNING_RATE = Setting(
    "Learning rate (α)",
    "The size of each update. Too low and the curve crawls; too high and it jumps or collapses.",
    1e-5,
    1,
    log=True,
    main=True,
)
HIDDEN_SIZE = Setting(
    "Network width",
    "Units in each hidden layer. Wider costs time, and CartPole needs few.",
    1,
    MAX_HIDDEN_SIZE,
    log=True,
    main=True,
)
DEPTH = Setting("Hidden layers", "At 0 the network is a linear rule.", 0, MAX_DEPTH)
ACTIVATION = Setting("Activation", "The bend after each hidden layer.", choices=ACTIVATIONS)
RELU, TANH = range(2)
ANNEAL_STEPS = Setting(
    "Annealing steps",
    "Updates shrink in a straight line over this many steps, so that a good policy is not undone.",
    1,
    MAX_STEPS,
    log=True,
)
ANNEAL_TO = Setting("Anneal to", "The share of their size that is left then. At 0 learning ends; at 1 nothing shrinks.")
SCALE_INPUTS = Setting(
    "Scale the inputs", "Brings the inputs to a similar size. Without it the angle is tiny, and learning is slower."
)
MAX_GRADIENT_NORM = Setting(
    "Gradient limit",
    "A longer gradient is shrunk to this length. A limit that is never reached does nothing.",
    0.01,
    1000,
    log=True,
)

_SLICE_PRODUCTS = 80_000_000
Result = TypeVar("Result")

# About one over the size of each variable while a policy is still unsteady.
_INPUT_SCALE = np.array([1, 1, 10, 1.5], np.float32)
_SWINGING_SCALE = np.array([0.5, 0.4, 2.5, 2, 0.25], np.float32)  # with the angle as its sine and cosine


def idle_settings(settings: Any) -> Iterator[tuple[str, str]]:
    if settings.depth == 0:
        yield from dict.fromkeys(("hidden_size", "activation"), "There are no hidden layers.").items()
    if getattr(settings, "anneal_to", None) == 1:
        yield "anneal_steps", "Updates are annealed to their full size, so nothing shrinks."


def new_network(settings: Any, task: Task, outputs: int, initialise: Initialiser, rng: np.random.Generator) -> Network:
    scale = _SWINGING_SCALE if task.rules.swings else _INPUT_SCALE
    sizes = (len(scale), *[settings.hidden_size] * settings.depth, outputs)
    network = Network(
        sizes,
        np.zeros(parameter_count(sizes), np.float32),
        ACTIVATIONS[settings.activation],
        scale if settings.scale_inputs else np.ones_like(scale),
    )
    for layer, (weights, biases) in enumerate(network.layers()):
        initialise(weights, biases, layer == settings.depth, rng)
    return network


def in_slices(
    kernel: Callable[..., Result], items: np.ndarray, trained: Trainable, *arguments: Any
) -> Generator[None, None, Result]:
    """`kernel(items, trained, *arguments)`, some 10 ms of the items at a time, so that a wide network can be paused.

    It changes no result. An item may take a few passes of a whole batch through the network.
    """
    size = max(_SLICE_PRODUCTS // (trained.net.parameters.size * len(trained.net.outputs)), 1)
    for start in range(0, len(items), size):
        result = kernel(items[start : start + size], trained, *arguments)
        yield None
    return result
