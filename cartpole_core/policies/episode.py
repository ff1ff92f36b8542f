"""One recorded episode, for replay.

It holds states and not just actions: the pole is unstable, so replaying actions anywhere else
would end differently.
"""

from dataclasses import dataclass

import numpy as np

from cartpole_core.policies.forms import Policy
from cartpole_core.policies.rollout import Rollout
from cartpole_core.world.task import Task

# A shove: the step before which it lands, and what it adds to the pole's spin in radians a second.
Shove = tuple[int, float]


@dataclass(frozen=True, eq=False)
class Episode:
    task: Task
    states: np.ndarray  # [length + 1, 4]
    observations: np.ndarray  # [length, 4]
    actions: np.ndarray  # [length]
    rewards: np.ndarray  # [length]
    on_goal: np.ndarray  # [length]

    @property
    def score(self) -> int:
        return int(self.on_goal.sum())

    @property
    def length(self) -> int:
        return len(self.actions)

    @property
    def ending(self) -> str:
        return self.task.ending(self.states[-1])


def record(
    policy: Policy,
    task: Task,
    stream: np.random.SeedSequence,
    episodes: int = 1,
    index: int = 0,
    sample: bool = False,
    shoves: tuple[Shove, ...] = (),
) -> Episode:
    """Episode `index` of those that `episode_scores` plays. All are played again, so that it rounds alike."""
    rollout = Rollout(policy, task, stream, episodes, sample, record=range(index, index + 1))
    for step, spin in sorted(shoves):
        rollout.advance(min(step, task.max_steps) - rollout.steps)
        rollout.fleet.state[3, index] += spin
    rollout.advance(task.max_steps - rollout.steps)
    length, (_, states, *by_step) = rollout.lengths[index], rollout.tape
    return Episode(task, states[0, : length + 1], *(each[0, :length] for each in by_step))
