"""A person playing one episode, on the same physics and from the same start as an agent."""

import threading

import numpy as np

from cartpole_core.analysis.replays import Start
from cartpole_core.policies.forms import Policy, linear_rule
from cartpole_core.policies.rollout import Rollout
from cartpole_core.policies.scores import scores
from cartpole_core.world.task import RIGHT, Task


class Game:
    def __init__(self, task: Task, start: Start, adviser: Policy) -> None:
        self.task = task
        self._rollout = Rollout(linear_rule(np.zeros(5)), task, start.stream, 1)
        self._adviser = adviser
        self._moving = threading.Lock()

    @property
    def state(self) -> np.ndarray:
        return self._rollout.fleet.state[:, 0]

    @property
    def score(self) -> int:
        return int(self._rollout.fleet.score[0])

    @property
    def steps(self) -> int:
        return self._rollout.steps

    @property
    def ending(self) -> str | None:
        is_over = self._rollout.is_over or self._rollout.steps >= self.task.max_steps
        return self.task.ending(self.state) if is_over else None

    def push(self, action: int) -> None:
        with self._moving:
            if not self.ending:
                self._rollout.policy = np.array([0, 0, 0, 0, 1 if action == RIGHT else -1], np.float32)
                self._rollout.advance(1)

    def hint(self) -> int:
        """What the agent would do now."""
        left, right = scores(self._adviser, self.state[None])[0]
        return int(right >= left)
