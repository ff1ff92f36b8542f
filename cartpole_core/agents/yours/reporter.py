"""In a user's agent's process: what the agent has done since the lab last heard."""

import base64
import json
import math
import os
import threading
import time
from collections.abc import Iterable
from types import FrameType
from typing import IO, Any, NoReturn

from cartpole_core.agents.common.chunks import chunk_steps
from cartpole_core.agents.yours.wire import STILL_STEPPING
from cartpole_core.errors import LabError
from cartpole_core.policies.forms import Network, Policy, Table, to_bytes

_SIGN_OF_LIFE_SECONDS = 0.2
_LONGEST_CHUNK = 1_000
WHAT_TO_YIELD = "a policy made with linear(...), network(...), table(...) or from_torch(...)"


class Reporter:
    """Collects what the agent does, and hands it over at the end of each chunk."""

    def __init__(self, path: str, called: str, channel: IO[bytes]) -> None:
        self.path, self._called, self.steps = path, called, 0
        self._chunk_end = 0  # What it yields before its first step is untrained.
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

    def before_a_step(self) -> None:
        """Chunks end here, so no agent can outrun its budget."""
        if self.steps >= self._chunk_end:
            self.send()
            self.go_on.acquire()
            self.began = time.perf_counter()
            self._chunk_end += chunk_steps(self.steps, _LONGEST_CHUNK)

    def fail(self, frames: Iterable[tuple[FrameType, int]], reason: str) -> NoReturn:
        """Names the innermost of `frames` that is in the agent's own file."""
        own = [(frame.f_code.co_name, line) for frame, line in frames if frame.f_code.co_filename == self.path]
        place = self._called
        if own:  # A notebook's functions may each be in another cell.
            place = f"{f'{own[-1][0]}()' if place.endswith('()') else place}, line {own[-1][1]}"
        self.send(error=f"{place}: {reason[:1000]}")
        os._exit(1)

    def take(self, yielded: Any) -> None:
        is_pair = isinstance(yielded, tuple) and len(yielded) == 2 and isinstance(yielded[1], dict)
        policy, figures = yielded if is_pair else (yielded, {})
        if not isinstance(policy, Network | Table):
            raise LabError(f"learn must yield {WHAT_TO_YIELD}, not {type(policy).__name__}.")
        diagnostics = {str(name): float(value) for name, value in figures.items()}
        for name, value in diagnostics.items():
            if not math.isfinite(value):
                raise LabError(f"It diverged: {name} is {value}.")
        self.policy, self.diagnostics, self.has_yielded = policy, diagnostics, True


current: list[Reporter] = []  # Only an agent's process has one.


def report(policy: Policy, diagnostics: dict[str, float] | None = None) -> None:
    """In place of `yield`, for a script that has no `learn`. When the script runs by itself, this does nothing."""
    for reporter in current:
        reporter.take((policy, diagnostics or {}))
