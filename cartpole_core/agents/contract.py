"""What an agent is: declared settings, presets, and a generator that only learns."""

import inspect
from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cartpole_core.agents.common.chunks import chunk_steps
from cartpole_core.policies.forms import Policy
from cartpole_core.settings import Setting, Values, build, fields, plain
from cartpole_core.world.env import Env, take_episodes
from cartpole_core.world.task import Task


class Progress(NamedTuple):
    """What one chunk of learning produced."""

    steps: int  # since the run began
    episodes: np.ndarray  # [n, 3], this chunk's: the step at which each ended, its return and its score
    policy: Policy | None  # a copy that later chunks do not change; None while there is nothing to judge
    diagnostics: Mapping[str, float]
    seconds: float = 0.0  # only from another process: the time that the chunk took there


# An agent may yield None in the middle of a long chunk, so that it can be paused or stopped there.
Learning = Generator[Progress | None, None, None]


class Preset(NamedTuple):
    summary: str
    settings: Any
    budget: int | None = None
    episode_budget: int | None = None


@dataclass(frozen=True)
class Agent:
    key: str
    title: str
    summary: str
    settings: Any  # a NamedTuple class
    learn: Callable[[Any, Task, np.random.Generator], Learning]
    budget: int  # default steps: enough for the curve to level off
    presets: Mapping[str, Preset] = field(default_factory=dict)
    # By task: the settings and the budget that take the place of the declared defaults.
    task_defaults: Mapping[str, tuple[Any, int]] = field(default_factory=dict)
    cannot: Mapping[str, str] = field(default_factory=dict)  # by task: why it is not expected to solve that
    learns_chances: bool = False  # then it is judged by sampling them, as it was trained
    # Given its settings: those that cannot act beside the others, each with the reason.
    idle_settings: Callable[[Any], Iterable[tuple[str, str]]] = lambda _: ()
    # Only for an agent that does not learn: the policy that its settings spell out.
    fixed_policy: Callable[[Any], Policy] | None = None
    # Only for an agent of the user's own: its code as it was read, and why it cannot run, if so.
    your_source: bytes | None = None
    problem: str | None = None
    twin: str | None = None  # the agent of ours that its file says it is
    source: bytes = field(init=False, repr=False)

    def __post_init__(self) -> None:
        # Read now: after an edit, the file no longer holds the code that runs.
        object.__setattr__(self, "source", self.your_source or Path(inspect.getfile(self.settings)).read_bytes())

    @property
    def is_yours(self) -> bool:
        return self.your_source is not None

    @property
    def fields(self) -> dict[str, Setting]:
        return fields(self.settings)

    def describe(self) -> dict[str, Any]:
        """As JSON."""
        about = {name: getattr(self, name) for name in ("key", "title", "summary", "budget")}
        settings = {name: setting.describe() for name, setting in self.fields.items()}
        about["task_defaults"] = {
            task: {"settings": plain(each), "budget": steps} for task, (each, steps) in self.task_defaults.items()
        }
        return about | {
            "cannot": dict(self.cannot),
            "learns": self.fixed_policy is None,
            "error": self.problem,
            "settings": settings,
        }

    def idle_among(self, values: Values) -> dict[str, str]:
        """By name, why a setting cannot act at these values. Stored ones may be of another version's settings."""
        return dict(self.idle_settings(build(self.settings, values))) if values.keys() == self.fields.keys() else {}


def progress(env: Env, policy: Policy | None, **diagnostics: float) -> Progress:
    return Progress(int(env.steps[0]), take_episodes(env), policy, diagnostics)


def chunk_end(env: Env, longest: int) -> int:
    """The step at which the next chunk should end."""
    steps = int(env.steps[0])
    return steps + chunk_steps(steps, longest)
