"""A sweep's plan and its cells. A run in a cell keeps its figures and its validation curve, no more."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np

from cartpole_core.experiments.judging import best_checkpoint, first_pass
from cartpole_core.experiments.recipes import Recipe
from cartpole_core.experiments.records import Update
from cartpole_core.settings import Value, Values, show

# After the search, the finalists and the starting settings run again on fresh seeds.
Stage = Literal["search", "finalist", "start"]


class Score(NamedTuple):
    """One run's validation figures. The test has no part in them."""

    passed_at: int | None
    best_score: float
    area: float
    failed: bool


class Objective(NamedTuple):
    title: str
    of_run: Callable[[Score, int], float]  # given the budget
    sign: int = 1  # -1 if lower is better


OBJECTIVES = {
    "area": Objective("Area under the curve (mean validation score)", lambda score, _: score.area),
    "pass-share": Objective("Share of seeds that pass", lambda score, _: float(score.passed_at is not None)),
    "steps-to-pass": Objective(
        "Steps to pass (the budget, if never)",
        lambda score, budget: budget if score.passed_at is None else min(score.passed_at, budget),
        -1,
    ),
    "best-score": Objective("Best validation score", lambda score, _: score.best_score),
}
DEFAULT_OBJECTIVE = "area"


class Cell(NamedTuple):
    number: int
    stage: Stage
    changes: Values
    error: str | None = None  # why it is invalid
    scores: dict[int, Score] = {}  # noqa: RUF012 (never changed in place)

    @property
    def label(self) -> str:
        return ", ".join(f"{name}={show(value)}" for name, value in self.changes.items()) or "the starting settings"

    @property
    def failures(self) -> int:
        return sum(score.failed for score in self.scores.values())

    def values(self, objective: str, budget: int) -> list[float]:
        return [OBJECTIVES[objective].of_run(score, budget) for score in self.scores.values()]

    def mean(self, objective: str, budget: int) -> float | None:
        return fmean(self.values(objective, budget)) if self.scores else None


def score_of(recipe: Recipe, update: Update) -> Score:
    """A run that failed scores nothing. One that ended early holds its last score to the budget."""
    if update.result.status == "failed" or not update.checkpoints:
        return Score(None, 0.0, 0.0, True)
    spent, scores = np.array(
        [(recipe.share_spent(each.step, each.episode), each.score) for each in update.checkpoints]
    ).T
    passed_at, best = first_pass(recipe.task, update.checkpoints), best_checkpoint(update.checkpoints)
    area = np.trapezoid([scores[0], *scores, scores[-1]], np.minimum([0, *spent, 1], 1))
    return Score(passed_at, best.score, round(float(area), 6), False)


def curve_of(update: Update) -> np.ndarray:
    return np.array([(each.step, each.score) for each in update.checkpoints]).reshape(-1, 2).T


FINALISTS = 3


@dataclass(frozen=True)
class Plan:
    """A grid, or a search of `trials` within `ranges`."""

    first_seed: int
    seed_count: int
    objective: str = DEFAULT_OBJECTIVE
    grid: dict[str, list[Value]] = field(default_factory=dict)
    trials: int = 0
    ranges: dict[str, list[float]] = field(default_factory=dict)  # low and high; empty for a choice

    @property
    def seeds(self) -> range:
        return range(self.first_seed, self.first_seed + self.seed_count)

    @property
    def names(self) -> list[str]:
        return list(self.grid or self.ranges)

    @property
    def cell_count(self) -> int:
        return self.trials or math.prod(map(len, self.grid.values()))

    @property
    def confirmation_seeds(self) -> int:
        return min(max(2 * self.seed_count, 10), 50)

    @property
    def run_count(self) -> int:
        """At most: the starting settings may be among the finalists."""
        return self.cell_count * self.seed_count + (min(self.cell_count, FINALISTS) + 1) * self.confirmation_seeds

    def grid_cells(self) -> list[Values]:
        return [dict(zip(self.grid, values, strict=True)) for values in itertools.product(*self.grid.values())]

    def place_of(self, cell: int) -> tuple[int, ...]:
        """In a grid, the index of the cell's value along each setting."""
        return tuple(map(int, np.unravel_index(cell, [len(values) for values in self.grid.values()])))

    def cell_at(self, *place: int) -> int:
        return int(np.ravel_multi_index(place, [len(values) for values in self.grid.values()], mode="clip"))
