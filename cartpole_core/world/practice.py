"""A task as an agent trains on it: with its reward, and perhaps under other conditions than the test's."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from cartpole_core.errors import LabError, unknown
from cartpole_core.limits import MAX_EPISODE_STEPS
from cartpole_core.settings import Setting, as_list, build, fields, plain
from cartpole_core.world.rewards import REWARD_PRESETS, Reward
from cartpole_core.world.task import VARIABLE_PHYSICS, Physics, Ranges, Task

EPISODE_STEPS = Setting(
    "Training episode (steps)",
    "The time limit while it trains. Validation and test keep the task's own.",
    10, MAX_EPISODE_STEPS, log=True, name="episode_steps", kind=int,
)  # fmt: skip


@dataclass(frozen=True)
class Practice(Task):
    paid: Reward | None = None
    drawn: Ranges = ()
    episode_steps: int | None = None

    @property
    def reward(self) -> Reward:
        return self.paid or self.rules.reward

    @property
    def ranges(self) -> Ranges:
        return self.drawn

    @property
    def max_steps(self) -> int:
        return self.episode_steps or self.rules.max_steps

    @property
    def pass_mark(self) -> float:
        """As the same share of a shorter or a longer episode."""
        return self.rules.pass_mark * self.max_steps / self.rules.max_steps


def checked_reward(task: Task, reward: Mapping[str, object] | str | None) -> Reward:
    """A preset by its name, or the task's own reward with some weights changed."""
    if isinstance(reward, str):
        if reward not in REWARD_PRESETS:
            raise unknown("reward called", reward, REWARD_PRESETS)
        return REWARD_PRESETS[reward]
    if not isinstance(reward, Mapping | None):
        raise LabError('A reward is the name of a preset, or weights such as {"distance": -0.5}.')
    return build(Reward, {**plain(task.reward), **(reward or {})}, "term of the reward called")


def checked_ranges(ranges: Mapping[str, object] | None) -> Ranges:
    if not isinstance(ranges, Mapping | None):
        raise LabError('What to randomise goes from names to ranges, such as {"force": [5, 20]}.')
    found = {}
    for name, ends in (ranges or {}).items():
        if name not in VARIABLE_PHYSICS:
            raise unknown("physics setting to randomise called", name, VARIABLE_PHYSICS)
        if len(listed := ends.split(",") if isinstance(ends, str) else as_list(ends)) != 2:
            raise LabError(f"Give the range of {name} as a low and a high value.")
        found[name] = sorted(float(fields(Physics)[name].check(end)) for end in listed)
    return tuple((name, found[name][0], found[name][1]) for name in VARIABLE_PHYSICS if name in found)


def draw(low: float, high: float, by_ratio: bool, is_whole: bool, share: float) -> float:
    """The value a uniform `share` of the way through a range. By ratio, 0.5 to 1 is as likely as 1 to 2."""
    if is_whole:
        return math.floor(low + (high + 1 - low) * share)
    return low * (high / low) ** share if by_ratio else low + (high - low) * share


def how_drawn(name: str) -> tuple[bool, bool]:
    """Whether by ratio, as lengths, masses and forces are, and whether as a whole number."""
    return fields(Physics)[name].log, fields(Physics)[name].kind is int
