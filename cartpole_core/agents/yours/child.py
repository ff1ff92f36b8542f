"""The process that runs one seed of a user's agent. It talks to `adapter` in lines of JSON."""

import base64
import faulthandler
import inspect
import json
import math
import os
import random
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterable
from types import FrameType, ModuleType, SimpleNamespace
from typing import IO, Any, NoReturn, SupportsFloat

import gymnasium
import numpy as np

from cartpole_core.agents.common.chunks import chunk_steps
from cartpole_core.agents.yours.calls import answer_to
from cartpole_core.agents.yours.wire import STILL_STEPPING
from cartpole_core.errors import LabError
from cartpole_core.policies.forms import Network, Policy, Table, to_bytes
from cartpole_core.world.gym_bridge import make_gym_env
from cartpole_core.world.practice import Practice
from cartpole_core.world.rewards import Reward
from cartpole_core.world.task import Physics

_SIGN_OF_LIFE_SECONDS = 0.2
_LONGEST_CHUNK = 1_000
_WHAT_TO_YIELD = "a policy made with linear(...), network(...) or table(...)"


class Reporter:
    """Collects what the agent does, and hands it over at the end of each chunk."""

    def __init__(self, path: str, channel: IO[bytes]) -> None:
        self.path, self.steps = path, 0
        self.episodes: list[tuple[int, float, int]] = []  # step, return and score
        self.policy: Policy | None = None
        self.diagnostics: dict[str, float] = {}
        self.has_yielded = False
        self.go_on = threading.Semaphore(0)
        self.began = self._last_sign = time.perf_counter()
        self._channel = channel

    def send(self, is_last: bool = False, error: str | None = None, **more: object) -> None:
        message = more | {
            "steps": self.steps,
            "episodes": self.episodes,
            "diagnostics": self.diagnostics,
            "policy": self.policy and base64.b64encode(to_bytes(self.policy)).decode(),
            "seconds": time.perf_counter() - self.began,
            "is_last": is_last,
            "error": error,
        }
        self._channel.write(json.dumps(message).encode() + b"\n")
        self._channel.flush()
        self.episodes, self.policy = [], None

    def count_step(self) -> None:
        """A slow chunk can outlast the lab's patience, so the lab hears of steps in between."""
        self.steps += 1
        if (now := time.perf_counter()) - self._last_sign > _SIGN_OF_LIFE_SECONDS:
            self._last_sign = now
            self._channel.write(STILL_STEPPING)
            self._channel.flush()

    def end_chunk(self) -> None:
        self.send()
        self.go_on.acquire()
        self.began = time.perf_counter()

    def fail(self, frames: Iterable[tuple[FrameType, int]], reason: str) -> NoReturn:
        """Names the innermost of `frames` that is in the agent's own file."""
        lines = [line for frame, line in frames if frame.f_code.co_filename == self.path]
        self.send(error=f"{self.path}{f', line {lines[-1]}' if lines else ''}: {reason[:1000]}")
        os._exit(1)

    def take(self, yielded: Any) -> None:
        is_pair = isinstance(yielded, tuple) and len(yielded) == 2 and isinstance(yielded[1], dict)
        policy, figures = yielded if is_pair else (yielded, {})
        if not isinstance(policy, Network | Table):
            raise LabError(f"learn must yield {_WHAT_TO_YIELD}, not {type(policy).__name__}.")
        diagnostics = {str(name): float(value) for name, value in figures.items()}
        for name, value in diagnostics.items():
            if not math.isfinite(value):
                raise LabError(f"It diverged: {name} is {value}.")
        self.policy, self.diagnostics, self.has_yielded = policy, diagnostics, True


class Counted(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Counts steps and episodes. Chunks end inside `step`, so no agent can outrun its budget."""

    def __init__(self, env: gymnasium.Env[Any, Any], reporter: Reporter) -> None:
        super().__init__(env)
        self._reporter, self._chunk_end = reporter, 0  # What it yields before its first step is untrained.
        self._age: int | None = None
        self._return, self._score = 0.0, 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if self._age:  # The agent cut this episode short itself.
            self._log()
        self._age, self._return, self._score = 0, 0.0, 0
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        reporter = self._reporter
        if self._age is None:
            raise LabError("Call env.reset() before the first step of each episode.")
        if reporter.steps >= self._chunk_end:
            reporter.end_chunk()
            self._chunk_end += chunk_steps(reporter.steps, _LONGEST_CHUNK)
        outcome = self.env.step(action)
        reporter.count_step()
        self._age += 1
        _, reward, terminated, truncated, info = outcome
        self._return, self._score = self._return + float(reward), self._score + info["on_goal"]
        if terminated or truncated:
            self._log()
        return outcome

    def _log(self) -> None:
        self._reporter.episodes.append((self._reporter.steps, self._return, self._score))
        self._age = None


def _listen(orders: IO[str], channel: IO[bytes], reporter: Reporter) -> None:
    for _ in orders:
        reporter.go_on.release()
    faulthandler.dump_traceback(channel)  # Without signals, this is how the keeper asks where the agent is stuck.
    os._exit(1)


def _load(job: dict[str, Any]) -> ModuleType:
    module = sys.modules["your_agent"] = ModuleType("your_agent")
    module.__file__ = job["path"]
    exec(compile(base64.b64decode(job["source"]), job["path"], "exec"), vars(module))
    return module


def _answer(job: dict[str, Any], reporter: Reporter) -> None:
    module = _load(job)
    reporter.send(is_last=True, answers=[answer_to(module, *call) for call in job["calls"]])


def _run(job: dict[str, Any], reporter: Reporter) -> None:
    env_rng, rng = np.random.default_rng(job["seed"]).spawn(2)
    random.seed(job["seed"])
    np.random.seed(job["seed"] % 2**32)  # noqa: NPY002 (for agents that use the global generator)
    weights, ranges, steps = job["practice"]
    task = Practice(job["task"], Physics(**job["physics"]), Reward(*weights), tuple(map(tuple, ranges)), steps)
    env = Counted(make_gym_env(task), reporter)
    env.np_random = env_rng
    for space in (env.action_space, env.observation_space):
        space.seed(int(env_rng.integers(2**63)))

    module = _load(job)
    if not callable(getattr(module, "learn", None)):
        raise LabError("It has no function learn(env, settings, rng).")
    reporter.began = time.perf_counter()  # Imports are not learning.
    learning = module.learn(env, SimpleNamespace(**job["settings"]), rng)
    if inspect.isgenerator(learning):
        for yielded in learning:
            try:
                reporter.take(yielded)
            except Exception as error:
                frame = learning.gi_frame
                reporter.fail([(frame, frame.f_lineno)] if frame else [], _reason(error))
    if not reporter.has_yielded:
        raise LabError(f"learn ended without yielding {_WHAT_TO_YIELD}. Use yield, not return.")
    reporter.send(is_last=True)


def _reason(error: BaseException) -> str:
    return str(error) if isinstance(error, LabError) else f"{type(error).__name__}: {error}"


def main() -> None:
    # The agent's print goes to standard error, and its input() finds nothing.
    orders, channel = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    if hasattr(os, "nice"):
        os.nice(5)  # Pages come first.
    if sys.platform != "win32":
        faulthandler.register(signal.SIGUSR1, channel, chain=True)  # The keeper's signal: say where, and exit.
    job = json.loads(orders.readline())
    reporter = Reporter(job["path"], channel)
    threading.Thread(target=_listen, args=(orders, channel, reporter), daemon=True).start()
    try:
        (_answer if "calls" in job else _run)(job, reporter)
    except BaseException as error:
        reporter.fail(traceback.walk_tb(error.__traceback__), _reason(error))
    os._exit(0)


if __name__ == "__main__":
    main()
