"""A task as a real Gymnasium environment, for users' agents. A test holds it to the kernels in `cartpole`."""

import math
import operator
from collections import deque
from dataclasses import replace
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.envs.registration import EnvSpec

from cartpole_core.world.practice import draw, how_drawn
from cartpole_core.world.task import Physics, Task


def spec_of(task: Task) -> EnvSpec:
    """Gymnasium's CartPole, with the task's marks."""
    own = gymnasium.spec("CartPole-v0" if task.name == "v0" else "CartPole-v1")
    return replace(own, reward_threshold=task.pass_mark, max_episode_steps=task.max_steps)


def _largest_observation(task: Task) -> np.ndarray:
    """As in Gymnasium, twice each limit. Wide starts and noise get room on top."""
    most = task.physics._replace(**{name: high for name, _, high in task.ranges})  # type: ignore[arg-type]
    position, angle = (
        2 * max(limit, most.start_spread) + 8 * most.sensor_noise
        for limit in (most.track_limit, math.radians(most.angle_limit))
    )
    return np.array([position, np.inf, math.pi if task.rules.swings else angle, np.inf], np.float32)


class _OnTask(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Gymnasium's own CartPole with changed constants, and with what it lacks: noise, delay, a goal and a reward."""

    def __init__(self, task: Task, render_mode: str | None) -> None:
        cartpole, angle = CartPoleEnv(render_mode=render_mode), task.variables[2]
        cartpole.theta_threshold_radians = angle.limit or math.inf
        cartpole.x_threshold = task.physics.track_limit
        self._high = _largest_observation(task)
        cartpole.observation_space = gymnasium.spaces.Box(-self._high, self._high)
        cartpole.spec = spec_of(task)
        super().__init__(cartpole)
        self._cartpole, self._task = cartpole, task
        self._goals = [(place, *each.goal) for place, each in enumerate(task.variables) if each.goal]
        self._weights, self._swings, self._target = task.reward, task.rules.swings, task.target
        self._pushes: deque[int] = deque()
        self._set(task.physics)

    def _set(self, physics: Physics) -> None:
        cartpole, self._physics = self._cartpole, physics
        cartpole.gravity, cartpole.length = physics.gravity, physics.pole_length / 2
        cartpole.masscart, cartpole.masspole = physics.cart_mass, physics.pole_mass
        cartpole.total_mass = physics.cart_mass + physics.pole_mass
        cartpole.polemass_length = cartpole.masspole * cartpole.length

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            gymnasium.Env.reset(self._cartpole, seed=seed)  # The physics is drawn first, from the same stream.
        if ranges := self._task.ranges:
            drawn = {name: draw(low, high, *how_drawn(name), self.np_random.random()) for name, low, high in ranges}
            self._set(self._task.physics._replace(**drawn))  # type: ignore[arg-type]
        self._pushes.clear()
        spread = self._physics.start_spread
        _, info = self.env.reset(options=options or {"low": -spread, "high": spread})
        if self._swings:
            self._cartpole.state[2] += math.pi  # type: ignore[index]
        return self._sense(self._state()), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if action not in (0, 1):
            raise ValueError(f"An action is 0 (left) or 1 (right), not {action!r}")
        action = int(action)
        self._pushes.append(action)
        has_landed = len(self._pushes) > self._physics.action_delay
        self._cartpole.force_mag = self._physics.force if has_landed else 0.0
        _, _, terminated, truncated, _ = self.env.step(self._pushes.popleft() if has_landed else action)
        position, velocity, angle, _ = state = self._state()
        on_goal = all(low <= state[place] <= high for place, low, high in self._goals)
        terms = (
            1,
            on_goal,
            (1 + math.cos(angle)) / 2,
            abs(angle),
            abs(position - self._target),
            abs(velocity),
            terminated,
        )
        reward = sum(map(operator.mul, self._weights, terms))
        return self._sense(state), reward, terminated, truncated, {"on_goal": on_goal}

    def _state(self) -> list[float]:
        return self._wrapped(np.asarray(self._cartpole.state).tolist())

    def _wrapped(self, state: list[float]) -> list[float]:
        return [*state[:2], math.remainder(state[2], math.tau), state[3]] if self._swings else state

    def _sense(self, state: list[float]) -> np.ndarray:
        observation = np.array(state, np.float32)
        if self._physics.sensor_noise:
            noisy = observation + self.np_random.normal(0, self._physics.sensor_noise, 4)
            observation = np.array(self._wrapped(noisy.tolist()), np.float32)
        if abs(observation[0]) > self._high[0] or abs(observation[2]) > self._high[2]:  # a violent last step
            return observation.clip(-self._high, self._high)
        return observation

    def render(self) -> Any:
        if self.render_mode != "rgb_array" or not self._task.has_goal:
            return self.env.render()
        from cartpole_core.world.render import picture

        return picture(Task(self._task.name, self._physics), *self._state()[::2])


def make_gym_env(task: Task, render_mode: str | None = None) -> gymnasium.Env[Any, Any]:
    return gymnasium.wrappers.TimeLimit(_OnTask(task, render_mode), task.max_steps)
