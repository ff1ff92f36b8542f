"""Turns a user's `learn(env, settings, rng)` into the contract that built-in agents keep.

It runs in a child process, because a plain Gymnasium loop on a thread would freeze every page, and
because only a process can be stopped in the middle of an endless loop.
"""

import base64
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cartpole_core.agents.contract import Learning, Progress
from cartpole_core.agents.yours.calls import Answer, Call
from cartpole_core.agents.yours.process import AgentProcess
from cartpole_core.errors import LabError
from cartpole_core.policies.forms import from_bytes
from cartpole_core.settings import plain
from cartpole_core.world.task import Task

_CALLS_SECONDS = 10


class Code(NamedTuple):
    path: Path
    source: bytes
    called: str  # in messages
    is_script: bool = False  # It has no `learn`.
    uses_torch: bool = False
    search_path: Sequence[str] = ()  # Only for a function, whose `source` is its pickle: where its imports are.

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"path": str(self.path), "source": base64.b64encode(self.source).decode()}


def call_in_child(code: Code, calls: Sequence[Call]) -> list[Answer]:
    """What the file's functions give for some arguments."""
    with closing(AgentProcess(code.path, _CALLS_SECONDS)) as child:
        child.send(code.as_json() | {"calls": calls})
        while (message := child.receive()) is None:
            pass
    if message["error"]:
        raise LabError(message["error"])
    return [Answer(*each) for each in message["answers"]]


def learn_in_child(code: Code, settings: Any, task: Task, rng: np.random.Generator) -> Learning:
    """The child does one chunk each time that it is told to go on."""
    policy = None
    with closing(AgentProcess(code.path)) as child:
        child.send(
            {
                **code.as_json(),
                "settings": plain(settings),
                "task": task.name,
                "physics": plain(task.physics),
                "practice": [task.reward, task.ranges, task.max_steps],
                "seed": int(rng.integers(2**63)),
            }
        )
        while True:
            if (message := child.receive()) is None:
                yield None
                continue
            if message["error"]:
                raise LabError(message["error"])
            if message["policy"]:
                policy = from_bytes(base64.b64decode(message["policy"]))
            episodes = np.array(message["episodes"], float).reshape(-1, 3)
            yield Progress(message["steps"], episodes, policy, message["diagnostics"], message["seconds"])
            if message["is_last"]:
                return
            child.send("go on")
