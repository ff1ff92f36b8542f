"""The charts' colours."""

from collections.abc import Sequence

from cartpole_core.experiments.kinds import Experiment

# Each reads on both the light and the dark background.
BLUE, ORANGE, GREEN, RED, GREY = "#3b82f6", "#ea7c1c", "#16a37a", "#e5484d", "#8b93a1"
PURPLE = "#8b3fd9"
_DISTINCT = (BLUE, ORANGE, GREEN, "#e0479e", PURPLE, "#b0b000")  # far enough apart for thin lines
PALETTE = (*_DISTINCT, "#64748b", "#a5714d", "#22c3dd", "#c62828", "#7ed36a", "#d8a7f5")
PLAYER_COLOURS = (PURPLE, "#e0479e", "#b0b000", "#64748b")  # Beside a map, blue, orange and green mean other things.


def translucent(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def colours_of(experiments: Sequence[Experiment]) -> dict[str, str]:
    """Each experiment has its own colour, and gives way only to an older one that has the same."""
    colours: dict[str, str] = {}
    for each in sorted(experiments, key=lambda each: each.number):
        own = _DISTINCT[(each.number - 1) % len(_DISTINCT)]
        colours[each.id] = min((own, *PALETTE), key=list(colours.values()).count)
    return colours
