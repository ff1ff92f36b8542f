"""The plain records that a run makes: its result, its episodes and its checkpoints."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

Status = Literal["queued", "running", "paused", "finished", "stopped", "failed", "interrupted"]
LIVE = ("queued", "running", "paused")

# `step` and `seconds` say when the episode ended. Its return is what it was paid; its score, its steps on the goal.
EPISODE = np.dtype([("step", "<i8"), ("return", "<f8"), ("seconds", "<f4"), ("score", "<f8")])


class RunResult(NamedTuple):
    seed: int
    status: Status = "queued"
    steps: int = 0
    episodes: int = 0
    seconds: float = 0.0
    solved: bool = False
    steps_to_solve: int | None = None
    test_mean: float | None = None  # of the kept checkpoint, as the recipe judges it
    last_test_mean: float | None = None  # of the final policy
    best_return: float | None = None  # of any training episode
    kept_step: int | None = None
    error: str | None = None
    greedy_test_mean: float | None = None  # of the kept checkpoint, whatever the judge
    sampled_test_mean: float | None = None  # likewise, if it has chances
    episode_stride: int = 1  # The store holds the first episode, and every this many after it.
    luckiest_score: float | None = None  # of any training episode

    @property
    def counted_mean(self) -> float | None:
        """What it adds to any figure over seeds. A failure is 0: leaving it out would reward diverging."""
        return 0.0 if self.status == "failed" else self.test_mean

    @property
    def was_cut_off(self) -> bool:
        return self.status in ("stopped", "interrupted")

    @property
    def never_started(self) -> bool:
        return self.was_cut_off and self.steps == 0 and self.test_mean is None


class Checkpoint(NamedTuple):
    step: int
    episode: int
    seconds: float
    score: float  # the mean of the validation episodes
    diagnostics: Mapping[str, float]
    has_policy: bool


@dataclass
class Update:
    """What a run has added since it was last asked or, if it `replaces`, the whole run."""

    result: RunResult
    episodes: list[np.ndarray] = field(default_factory=list)
    checkpoints: list[Checkpoint] = field(default_factory=list)
    policies: dict[int, bytes | None] = field(default_factory=dict)  # by step; None forgets one
    replaces: bool = False  # it starts from step 0, in place of what is stored

    def extend(self, later: "Update") -> None:
        if later.replaces:
            self.episodes, self.checkpoints, self.policies, self.replaces = [], [], {}, True
        self.result = later.result
        self.episodes += later.episodes
        self.checkpoints += later.checkpoints
        self.policies |= later.policies


class Turn(NamedTuple):
    """A share of a worker's time. The clock changes no result, since a run is cut only between its chunks."""

    seconds: float
    stop: bool = False  # the run ends here
    most_checkpoints: float = math.inf
