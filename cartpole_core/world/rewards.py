"""What an agent is paid: a weighted sum of seven terms, each read from the state that a step leads to."""

from typing import Annotated, NamedTuple

from cartpole_core.settings import Setting, show


def _weight(label: str, term: str, reach: float = 10) -> Setting:
    return Setting(label, term, -reach, reach)


class Reward(NamedTuple):
    alive: Annotated[float, _weight("Alive", "1 for every step, the last included.")] = 0.0
    on_goal: Annotated[float, _weight("On the goal", "1 for a step that adds to the score.")] = 0.0
    height: Annotated[float, _weight("Height", "(1 + cos θ) / 2: 0 when the pole hangs, and 1 upright.")] = 0.0
    lean: Annotated[float, _weight("Lean", "The pole's angle from upright in radians.")] = 0.0
    distance: Annotated[float, _weight("Distance", "The cart's metres from the target, or else the middle.")] = 0.0
    speed: Annotated[float, _weight("Speed", "The cart's metres a second, either way.")] = 0.0
    fall: Annotated[float, _weight("Fall", "1 for the step on which the episode fails.", 100)] = 0.0


# Whole rewards by name, beside each task's own.
REWARD_PRESETS = {
    "sutton-barto": Reward(fall=-1.0),  # as in their example 3.4
    "alive-only": Reward(alive=1.0),
    "goal-only": Reward(on_goal=1.0),
}


def formula(reward: Reward) -> str:
    """Such as: alive + on_goal − 0.5 × distance."""
    terms = [
        ("+ " if weight > 0 else "− ") + (name if abs(weight) == 1 else f"{show(abs(weight))} × {name}")
        for name, weight in zip(Reward._fields, reward, strict=True)
        if weight
    ]
    return " ".join(terms).removeprefix("+ ") or "0"
