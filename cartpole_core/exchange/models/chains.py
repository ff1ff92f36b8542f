"""What every reader finds in a file: a chain of dense layers and activations. This makes a policy of it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cartpole_core.errors import LabError, QuestionError
from cartpole_core.limits import MAX_DEPTH, MAX_HIDDEN_SIZE
from cartpole_core.policies.constructors import network
from cartpole_core.policies.forms import ACTIVATIONS, Meaning, Network

UNSTATED = "unstated"  # the activation of a file that holds only weights
MOST_LAYERS = 200  # in a whole file
_ONLY_DENSE = "and the lab plays only dense layers with relu or tanh between them"


class Stored(NamedTuple):
    """An array in a file. It is loaded only once its shape has been found to be within the limits."""

    shape: tuple[int, ...]
    load: Callable[[], np.ndarray]

    @property
    def transposed(self) -> "Stored":
        return Stored(self.shape[::-1], lambda: self.load().T)


class Dense(NamedTuple):
    name: str
    weights: Stored  # [inputs, outputs]
    biases: Stored | None

    @property
    def inputs(self) -> int:
        return self.weights.shape[0]

    @property
    def outputs(self) -> int:
        return self.weights.shape[1]


Step = Dense | str  # a layer, or the name of an activation


class Chain(NamedTuple):
    """One way from a model's input to an output."""

    name: str
    steps: list[Step]
    meaning: Meaning = "preference"

    @property
    def layers(self) -> list[Dense]:
        return [each for each in self.steps if isinstance(each, Dense)]


class Found(NamedTuple):
    title: str  # the kind of file
    chains: list[Chain]
    passed_over: list[str]  # the file's other parts
    critic: Chain | None = None


class Wishes(NamedTuple):
    activation: str | None = None
    network: str | None = None
    samples: bool = False


def unsupported(what: str) -> LabError:
    return LabError(f"It has {what[:200]}, {_ONLY_DENSE}.")


def dense(name: str, weights: Stored, biases: Stored | None) -> Dense:
    if len(weights.shape) != 2 or (biases and biases.shape not in (weights.shape[1:], (1, weights.shape[1]))):
        raise unsupported(f"{name!r}, whose weights of the shape {weights.shape} are not a dense layer's")
    return Dense(name, weights, biases)


def held(array: np.ndarray) -> Stored:
    return Stored(array.shape, lambda: array)


def _ways_to_play(chains: Sequence[Chain]) -> dict[str, Chain]:
    """By name. One output is used only where nothing has two, and the file does not say which push it stands for."""
    chains = [each for each in chains if each.layers]
    if not chains:
        raise LabError("It holds no dense layers.")
    if not (fitting := [each for each in chains if each.layers[0].inputs == 4]):
        raise LabError(f"It takes {chains[0].layers[0].inputs:,} inputs, and CartPole gives 4.")
    if pushes := {each.name: each for each in fitting if each.layers[-1].outputs == 2}:
        return pushes
    if not (single := [each for each in fitting if each.layers[-1].outputs == 1]):
        raise LabError(f"It has {fitting[0].layers[-1].outputs:,} outputs, and CartPole has 2 pushes.")
    ways: dict[str, Chain] = {}
    for each in single:
        last = each.steps.index(each.layers[-1]) + 1
        mirrored = [*each.steps[:last], Dense("", held(-np.ones((1, 1))), None), *each.steps[last:]]
        ways |= {f"{each.name}:right": each, f"{each.name}:left": each._replace(steps=mirrored)}
    return ways


def _chosen(chains: Sequence[Chain], wanted: str | None) -> tuple[str, Chain]:
    ways = _ways_to_play(chains)
    if len(ways) == 1 or wanted in ways:
        name = wanted if wanted in ways else next(iter(ways))
        return str(name), ways[str(name)]
    reason = "Several networks in it could be the policy, and the file does not say which."
    if next(iter(ways.values())).layers[-1].outputs == 1:
        reason = (
            "It has one output, and does not say which push a high one stands for. If it is a critic, it has no policy."
        )
    raise QuestionError(reason if wanted is None else f"It has no network {wanted!r}.", list(ways), "network")


def _merged(steps: Sequence[Step]) -> tuple[list[tuple[np.ndarray, np.ndarray]], list[str]]:
    """The layers, and the activation after each. Two with nothing between them are multiplied into one."""
    layers: list[tuple[np.ndarray, np.ndarray]] = []
    activations: list[str] = []
    for step in steps:
        if isinstance(step, str):
            if len(activations) == len(layers):
                raise unsupported(f"a {step} that follows no dense layer")
            activations.append(step)
            continue
        if max(step.weights.shape) > MAX_HIDDEN_SIZE:
            raise LabError(
                f"Its layer {step.name!r} has {max(step.weights.shape):,} units, and the limit is {MAX_HIDDEN_SIZE}."
            )
        if layers and layers[-1][1].size != step.inputs:
            raise LabError(
                f"Its layer {step.name!r} takes {step.inputs:,} numbers, and is given {layers[-1][1].size:,}."
            )
        weights = np.asarray(step.weights.load(), float)
        biases = np.asarray(step.biases.load(), float).ravel() if step.biases else np.zeros(step.outputs)
        if len(layers) > len(activations):
            first_weights, first_biases = layers.pop()
            weights, biases = first_weights @ weights, first_biases @ weights + biases
        layers.append((weights, biases))
    if len(layers) > MAX_DEPTH + 1:
        raise LabError(f"It has {len(layers) - 1} hidden layers, and the limit is {MAX_DEPTH}.")
    return layers, activations


def _network(chain: Chain, wishes: Wishes, critic: Network | None = None) -> Network:
    with np.errstate(all="ignore"):  # A NaN is refused below.
        layers, activations = _merged(chain.steps)
    hidden, last = set(activations[: len(layers) - 1]), "".join(activations[len(layers) - 1 :])
    if odd := hidden - {*ACTIVATIONS, UNSTATED}:
        raise unsupported(f"the activation {min(odd)}")
    if len(hidden) > 1:
        raise LabError("It has both relu and tanh, and the lab plays one activation throughout.")
    # These keep the larger output the larger, so the greedy push stays the same without them.
    has_two = layers[-1][1].size == 2
    if last not in ("", "sigmoid", "tanh", *("softmax", "log_softmax") * has_two):
        raise unsupported(f"{last} after its last layer")
    if UNSTATED in hidden and wishes.activation is None:
        reason = "The file does not record its activation, and a wrong one changes the score."
        raise QuestionError(f"{reason} It must have been relu or tanh.", list(ACTIVATIONS), "activation")
    activation = str(wishes.activation) if UNSTATED in hidden else min(hidden, default="relu")
    meaning = "logits" if "softmax" in last or (last == "sigmoid" and not has_two) else chain.meaning
    if wishes.samples and (meaning == "action values" or (last and meaning != "logits")):
        raise LabError("Its outputs are not chances, so there is nothing to sample. Judge it greedily.")
    return network(layers, activation, meaning="logits" if wishes.samples else meaning, critic=critic)


def policy_in(found: Found, wishes: Wishes) -> tuple[Network, str]:
    """With a sentence on how it was read, which names every part that is not played."""
    name, chain = _chosen(found.chains, wishes.network)
    policy = _network(chain, wishes, found.critic and _network(found.critic, wishes._replace(samples=False)))
    played = [each.name for each in chain.layers if each.name]
    others = (layer.name for each in found.chains for layer in each.layers if layer.name not in played)
    passed_over = list(dict.fromkeys([*filter(None, others), *found.passed_over]))
    activation = f" with {policy.activation}" + ", as you said" * (UNSTATED in chain.steps)
    sentences = [
        f"{found.title}: {' → '.join(map(str, policy.sizes))}{activation * (len(policy.sizes) > 2)}.",
        f"A high output pushes {name.rpartition(':')[2]}." * (policy.sizes[-1] == 1),
        f"Played, in this order: {', '.join(played)}." * bool(passed_over or UNSTATED in chain.steps),
        f"Not part of that policy: {', '.join(passed_over)}." * bool(passed_over),
    ]
    return policy, " ".join(filter(None, sentences))[:2000]
