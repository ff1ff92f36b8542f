"""Finding the way from four inputs to the pushes where a file holds only layers, in order, and not how they join."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

from cartpole_core.errors import LabError
from cartpole_core.exchange.models.chains import UNSTATED, Chain, Dense, Step
from cartpole_core.limits import MAX_DEPTH

_CRITIC = re.compile(r"critic|value|baseline|(?<![a-z])(v|vf|val)(?![a-z])", re.IGNORECASE)
_OF_THE_POLICY = re.compile(r"shared|common|trunk|body|base|feature|actor|policy|adv", re.IGNORECASE)


def chain_of(layers: Sequence[Dense], activation: str = UNSTATED, name: str = "") -> Chain:
    steps: list[Step] = [step for layer in layers for step in (activation, layer)]
    return Chain(name or layers[-1].name, steps[1:])


def _runs(layers: Sequence[Dense]) -> list[list[Dense]]:
    """Stretches in which each layer takes what the one before it gives."""
    runs: list[list[Dense]] = []
    for layer in layers:
        if not (runs and 2 < runs[-1][-1].outputs == layer.inputs):
            runs.append([])
        runs[-1].append(layer)
    return runs


def _paths(runs: Sequence[list[Dense]]) -> Iterator[list[Dense]]:
    """A run that does not start from the inputs is a head, on any layer of an earlier run that is wide enough."""
    for place, run in enumerate(runs):
        trunks = [
            trunk[: end + 1]
            for trunk in (runs[:place] if run[0].inputs != 4 else ())
            for end in range(len(trunk))
            if trunk[0].inputs == 4 and trunk[end].outputs == run[0].inputs
        ]
        for trunk in trunks or [[]]:
            yield trunk + run


def _with_fewer_layers(path: list[Dense]) -> Iterator[list[Dense]]:
    """Beside a value head on the same trunk, any square layer may be that head's, unless its name says otherwise."""
    doubtful = [each for each in path[1:-1] if each.inputs == each.outputs and not _OF_THE_POLICY.search(each.name)]
    for count in range(len(doubtful) + 1 if len(doubtful) <= MAX_DEPTH + 2 else 1):
        for dropped in combinations(doubtful, count):
            yield [each for each in path if each not in dropped]


def chains_among(layers: Sequence[Dense], prefix: str = "") -> tuple[list[Chain], list[str]]:
    """Those that could be the policy, and the names of a critic's layers. `prefix` starts every name."""
    critic = [each for each in layers if _CRITIC.search(each.name.removeprefix(prefix)) and each.outputs != 2]
    if not (critic and critic[-1].outputs == 1):  # Action values are called values too.
        critic = []
    paths = list(_paths(_runs([each for each in layers if each not in critic])))
    if policies := [each for each in paths if each[0].inputs == 4 and each[-1].outputs == 2]:
        for each in paths:
            if each[0].inputs != 4 or each[-1].outputs > 2:
                raise LabError(
                    f"Its layer {each[-1].name!r} has no clear place between the inputs and the pushes. "
                    "Export the model as .onnx, which says how its layers join."
                )
        shares_a_trunk = any(each[-1].outputs == 1 and each[0] == other[0] for each in paths for other in policies)
        if shares_a_trunk or (len(critic) == 1 and critic[0].inputs != 4):
            paths += [fewer for each in policies for fewer in _with_fewer_layers(each)]
    named = {"+".join(layer.name for layer in each): each for each in paths}
    ends = [each[-1].name for each in named.values()]
    chains = [chain_of(each, name=name * (ends.count(each[-1].name) > 1)) for name, each in named.items()]
    return chains, [each.name for each in critic]
