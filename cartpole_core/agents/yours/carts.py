"""The environments of a user's agent. Each is on the task's physics, and its steps and episodes are counted."""

import inspect
import os
from dataclasses import replace
from typing import Any, SupportsFloat

import gymnasium
import numpy as np

from cartpole_core.agents.yours.reporter import Reporter
from cartpole_core.errors import LabError
from cartpole_core.world.gym_bridge import make_gym_env, spec_of
from cartpole_core.world.task import Task

_SEVERAL_CARTS = 'For several carts, call gym.make("CartPole-v1") for each, or gym.make_vec("CartPole-v1", 4).'
_NOT_RESET = "Call env.reset() before the first step of each episode."
_TIME_IS_UP = (
    "The episode reached its time limit, and was stepped again. env.step gives that as truncated, its fourth value: "
    "end an episode on `terminated or truncated`, and then call env.reset()."
)


def _is_shared() -> bool:
    """Whether a vector environment that is calling holds one cart in several of its places."""
    for caller in inspect.stack(0):
        held = getattr(caller.frame.f_locals.get("self"), "envs", None)
        if isinstance(held, list) and len({id(getattr(each, "unwrapped", each)) for each in held}) < len(held):
            return True
    return False


class Counted(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gymnasium.Env[Any, Any], reporter: Reporter, run_seed: int) -> None:
        super().__init__(env)
        self._reporter, self._run_seed, self._process = reporter, run_seed, os.getpid()
        self._age: int | None = None
        self._return, self._score, self._why_not = 0.0, 0, _NOT_RESET

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if os.getpid() != self._process:
            raise LabError(f"Steps in another process cannot be counted. {_SEVERAL_CARTS}")
        if self._age:  # The agent cut this episode short itself.
            self._log()
        self._age, self._return, self._score = 0, 0.0, 0
        if seed is not None:  # Scripts fix one, and every run would then have the same starts.
            seed = int(np.random.SeedSequence([self._run_seed, seed]).generate_state(1)[0])
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if self._age is None:
            raise LabError(f"One env is used as several. {_SEVERAL_CARTS}" if _is_shared() else self._why_not)
        self._reporter.before_a_step()
        outcome = self.env.step(action)
        self._reporter.count_step()
        self._age += 1
        _, reward, terminated, truncated, info = outcome
        self._return, self._score = self._return + float(reward), self._score + info["on_goal"]
        if terminated or truncated:
            self._why_not = _NOT_RESET if terminated else _TIME_IS_UP
            self._log()
        return outcome

    def _log(self) -> None:
        self._reporter.episodes.append((self._reporter.steps, self._return, self._score))
        self._age = None


class _Innermost(gymnasium.Env[Any, Any]):
    """Scripts often step `env.unwrapped`, which would pass the counting by. This stands in for it."""

    def __init__(self, counted: Counted) -> None:
        spaces = {name: getattr(counted, name) for name in ("action_space", "observation_space")}
        vars(self).update(spaces, _counted=counted, render_mode=counted.render_mode, metadata=counted.metadata)
        vars(self).update(step=counted.step, reset=counted.reset, render=counted.render)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._counted.unwrapped, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._counted.unwrapped, name, value)
        if name == "spec":
            vars(self)[name] = value


class Carts:
    def __init__(self, task: Task, reporter: Reporter, run_seed: int, rng: np.random.Generator) -> None:
        self._task, self._reporter, self._run_seed, self._rng = task, reporter, run_seed, rng
        self.first = self._new(rng)

    def _new(self, rng: np.random.Generator, render_mode: str | None = None) -> Counted:
        env = Counted(make_gym_env(self._task, render_mode), self._reporter, self._run_seed)
        env.np_random = rng
        for space in (env.action_space, env.observation_space):
            space.seed(int(rng.integers(2**63)))
        return env

    def take_over_gymnasium(self) -> None:
        """From here on, `gym.make` and `gym.make_vec` give these for CartPole, all in this process."""

        def make(render_mode: str | None = None, **options: Any) -> _Innermost:
            if refused := [name for name, value in options.items() if value]:
                raise LabError(f"The lab sets the reward and the physics, so gym.make cannot take {refused[0]}.")
            # Ten seeds would open ten windows.
            return _Innermost(self._new(self._rng.spawn(1)[0], render_mode if render_mode == "rgb_array" else None))

        def in_this_process(env_fns: Any, **options: Any) -> Any:
            known = inspect.signature(gymnasium.vector.SyncVectorEnv).parameters
            return gymnasium.vector.SyncVectorEnv(env_fns, **{key: options[key] for key in options if key in known})

        ours = replace(spec_of(self._task), entry_point=make, vector_entry_point=None, disable_env_checker=True)
        for name in ("CartPole-v0", "CartPole-v1"):
            gymnasium.registry[name] = replace(ours, id=name)
        gymnasium.vector.AsyncVectorEnv = in_this_process  # type: ignore[misc, assignment]
