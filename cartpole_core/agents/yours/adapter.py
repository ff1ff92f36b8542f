"""Turns a user's `learn(env, settings, rng)` into the contract that built-in agents keep.

It runs in a child process, because a plain Gymnasium loop on a thread would freeze every page, and
because only a process can be stopped in the middle of an endless loop.
"""

import base64
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from cartpole_core.agents.contract import Learning, Progress
from cartpole_core.agents.yours.calls import Answer, Call
from cartpole_core.agents.yours.process import AgentProcess
from cartpole_core.errors import LabError
from cartpole_core.policies.forms import from_bytes
from cartpole_core.settings import plain
from cartpole_core.world.task import Task

_CALLS_SECONDS = 10


def _file(path: Path, source: bytes) -> dict[str, str]:
    return {"path": str(path), "source": base64.b64encode(source).decode()}


def call_in_child(path: Path, source: bytes, calls: Sequence[Call]) -> list[Answer]:
    """What the file's functions give for some arguments."""
    with closing(AgentProcess(path, _CALLS_SECONDS)) as child:
        child.send(_file(path, source) | {"calls": calls})
        while (message := child.receive()) is None:
            pass
    if message["error"]:
        raise LabError(message["error"])
    return [Answer(*each) for each in message["answers"]]


def learn_in_child(path: Path, source: bytes, settings: Any, task: Task, rng: np.random.Generator) -> Learning:
    """The child does one chunk each time that it is told to go on."""
    policy = None
    with closing(AgentProcess(path)) as child:
        child.send(
            {
                **_file(path, source),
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
