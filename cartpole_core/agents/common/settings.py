"""Settings that several agents have in common."""

from collections.abc import Iterator
from typing import Any

from cartpole_core.limits import MAX_STEPS
from cartpole_core.settings import Setting

DISCOUNT = Setting(
    "Discount (γ)",
    "How much a later reward counts. Too low cannot see a slow drift coming; too high learns slowly.",
    0,
    1,
)
OPTIMISM = Setting(
    "Optimistic start",
    "Values start at this share of the most that the discount allows. High values draw the agent "
    "to what it has not tried.",
)
EPSILON_START = Setting("Exploration at first (ε)", "The share of pushes that are random, before it starts to fall.")
EPSILON_END = Setting(
    "Exploration at last (ε)",
    "The share that stays random. Too high holds training returns down; at 0 mistakes go uncorrected.",
)
EPSILON_STEPS = Setting(
    "Exploration steps", "Exploration falls in a straight line over this many steps.", 1, MAX_STEPS, log=True
)


def idle_exploration(settings: Any) -> Iterator[tuple[str, str]]:
    if settings.epsilon_start == settings.epsilon_end:
        yield "epsilon_steps", "Exploration is the same at first and at last."
