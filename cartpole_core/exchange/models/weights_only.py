"""Finding the way from four inputs to the pushes where a file holds only layers, in order, and not how they join."""

import re
from collections.abc import Iterator, Sequence

from cartpole_core.errors import LabError
from cartpole_core.exchange.models.chains import UNSTATED, Chain, Dense, Step

_CRITIC = re.compile(r"critic|value|baseline|(?<![a-z])(v|vf|val)(?![a-z])", re.IGNORECASE)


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


def _paths(runs: Sequence[list[Dense]]) -> Iterator[Chain]:
    """A run that does not start from the inputs is a head, on any layer of an earlier run that is wide enough."""
    for place, run in enumerate(runs):
        trunks = [
            trunk[: end + 1]
            for trunk in (runs[:place] if run[0].inputs != 4 else ())
            for end in range(len(trunk))
            if trunk[0].inputs == 4 and trunk[end].outputs == run[0].inputs
        ]
        for trunk in trunks or [[]]:
            yield chain_of(trunk + run, name=f"{trunk[-1].name}+{run[-1].name}" if len(trunks) > 1 else "")


def chains_among(layers: Sequence[Dense], prefix: str = "") -> tuple[list[Chain], list[str]]:
    """Those that could be the policy, and the names of a critic's layers. `prefix` starts every name."""
    critic = [each for each in layers if _CRITIC.search(each.name.removeprefix(prefix))]
    if not (critic and critic[-1].outputs == 1):  # Action values are called values too.
        critic = []
    runs = _runs([each for each in layers if each not in critic])
    chains = list(_paths(runs))
    if any(each.layers[0].inputs == 4 and each.layers[-1].outputs == 2 for each in chains):
        for each in chains:
            if each.layers[0].inputs != 4 or each.layers[-1].outputs > 2:
                raise LabError(
                    f"Its layer {each.layers[-1].name!r} has no clear place between the inputs and the pushes. "
                    "Export the model as .onnx, which says how its layers join."
                )
    return chains, [each.name for each in critic]
