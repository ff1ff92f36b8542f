"""A fixed policy under physics that it was not trained for, and for far longer than an episode."""

import itertools
import math
import threading
import time
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cartpole_core.analysis.replays import Start, scores_of
from cartpole_core.errors import LabError, unknown
from cartpole_core.experiments.judging import TEST_EPISODES
from cartpole_core.jobs.job import Batch
from cartpole_core.jobs.pool import shared_pool
from cartpole_core.limits import MAX_STRESS_CELLS, MAX_STRESS_EPISODES
from cartpole_core.policies.forms import Policy
from cartpole_core.policies.rollout import Rollout, episode_scores
from cartpole_core.settings import Setting, Value, Values, as_list, fields, spread
from cartpole_core.world.task import TIME_LIMIT, Physics, Task

EPISODES = Setting(
    "Episodes a cell",
    "More gives a smoother map, and takes longer.",
    1,
    MAX_STRESS_EPISODES,
    log=True,
    name="episodes",
    kind=int,
    default=TEST_EPISODES,
)
ENDURANCE_STEPS, ENDURANCE_EPISODES = 100_000, 16
_SKETCHED_CELLS = 16

# Where the interesting part of each map usually lies.
USUAL_RANGES = {
    "pole_length": (0.0625, 8.0),
    "force": (1.0, 100.0),
    "pole_mass": (0.01, 10.0),
    "cart_mass": (0.1, 10.0),
    "gravity": (0.0, 70.0),
    "start_spread": (0.0, 0.28),
    "sensor_noise": (0.0, 0.28),
    "action_delay": (0, 14),
}


def axis_values(setting: Setting, low: float, high: float, count: int, trained: float) -> list[Value]:
    """About `count` values in a range, in step with the trained one, so that it and its double are among them."""
    if not (trained and low < high) or setting.kind is int:
        return spread(setting, setting.kind(low), setting.kind(high), count)
    ends = [math.log2(end / trained) if setting.log else end / trained - 1 for end in (low, high)]
    step = (ends[1] - ends[0]) / max(count - 1, 1)
    step = 1 / round(1 / step) if step < 1 else float(round(step))
    places = step * np.arange(math.ceil(ends[0] / step - 1e-9), math.floor(ends[1] / step + 1e-9) + 1)
    places = places.round(9)
    exact = trained * (2**places if setting.log else 1 + places)
    rounded = (each if place.is_integer() else float(f"{each:.3g}") for each, place in zip(exact, places, strict=True))
    values = dict.fromkeys(min(max(round(float(each), 9), low), high) for each in rounded)
    return list(values) if len(values) > 1 else spread(setting, low, high, count)


class CellEpisode(NamedTuple):
    start: Start
    mean: float
    short: int  # episodes that scored below the pass mark


def telling_episode(policy: bytes, task: Task, among: Start, sample: bool) -> CellEpisode:
    """The median episode of a cell that passes. Of one that fails, the median of those that fell short."""
    found = scores_of(policy, task, among, sample)
    order, short = np.argsort(found, kind="stable"), int((found < task.pass_mark).sum())
    candidates = len(found) if found.mean() >= task.pass_mark else short
    return CellEpisode(among._replace(which=int(order[(candidates - 1) // 2])), float(found.mean()), short)


class Study(ABC):
    """Work that a page can do a slice at a time, showing progress in between."""

    def __init__(self, parts: int, in_order: bool = False) -> None:
        self.parts, self.done = parts, 0
        self._in_order, self._working = in_order, threading.Lock()

    @abstractmethod
    def _do(self, part: int) -> None: ...

    @property
    def is_done(self) -> bool:
        return self.done == self.parts

    def work(self, seconds: float = math.inf) -> None:
        with self._working:
            parts = deque(range(self.done, self.parts if seconds == math.inf else self._next_showing()))
            count, at_once = len(parts), 1 if self._in_order else len(parts)
            shared_pool().finish(Batch(self._do, parts, at_once, time.monotonic() + seconds))
            self.done += count - len(parts)

    def _next_showing(self) -> int:
        """The part before which a slice ends, even with time to spare."""
        return self.parts


def _coarse_to_fine(shape: Sequence[int]) -> list[int]:
    """Every fourth cell each way from the second, then every other, then the rest."""
    places = np.indices(shape).reshape(len(shape), math.prod(shape)) - 1
    return np.argsort(sum((places % step).any(axis=0) * 1 for step in (4, 2)), kind="stable").tolist()


class StressMap(Study):
    """The mean score in each cell of a grid of physics. Every cell has the same test starts.

    Cells are done from coarse to fine. With `sketches`, a few are first given one episode each, to show meanwhile.
    """

    def __init__(
        self,
        policy: Policy,
        task: Task,
        sample: bool,
        seed: int,
        vary: Mapping[str, object],
        episodes: object,
        sketches: bool = False,
    ) -> None:
        declared, listed = fields(Physics), {name: as_list(values) for name, values in vary.items()}
        for name, values in listed.items():
            if name not in declared:
                raise unknown("physics setting", name, declared)
            if not values:
                raise LabError(f"Give at least one value of {name}.")
        shape = [len(values) for values in listed.values()]
        if math.prod(shape) > MAX_STRESS_CELLS:
            raise LabError(f"That is {math.prod(shape):,} cells, and the limit is {MAX_STRESS_CELLS:,}.")
        self._order = _coarse_to_fine(shape)
        self._sketched = min(_SKETCHED_CELLS, len(self._order)) if sketches else 0
        super().__init__(self._sketched + len(self._order))
        self.axes = {name: [declared[name].check(v) for v in values] for name, values in listed.items()}
        self.cells: list[Values] = [
            dict(zip(self.axes, values, strict=True)) for values in itertools.product(*self.axes.values())
        ]
        self._tasks = [task.with_physics(cell) for cell in self.cells]
        self.task, self.start = task, Start(seed, episodes=int(EPISODES.check(episodes)))
        self.means, self._sketch = np.full(shape, np.nan), np.full(shape, np.nan)
        self._policy, self.sample = policy, sample

    def _next_showing(self) -> int:
        return self._sketched if self.done < self._sketched else self.parts

    def _do(self, part: int) -> None:
        is_sketch = part < self._sketched
        cell, episodes = self._order[part - self._sketched * (not is_sketch)], 1 if is_sketch else self.start.episodes
        scores = episode_scores(self._policy, self._tasks[cell], self.start.stream, episodes, self.sample)
        (self._sketch if is_sketch else self.means).flat[cell] = scores.mean()

    def guesses(self) -> np.ndarray:
        """For each cell that is not done, the nearest figure that there is. NaN for the others."""
        best = np.where(np.isnan(self.means), self._sketch, self.means)
        places, known = np.indices(best.shape).reshape(best.ndim, -1).T, np.isfinite(best).ravel()
        if self.is_done or not known.any():
            return np.full(best.shape, np.nan)
        nearest = np.square(places[:, None] - places[known]).sum(axis=2).argmin(axis=1)
        return np.where(np.isnan(self.means), best.ravel()[known][nearest].reshape(best.shape), np.nan)

    @property
    def share_passed(self) -> float:
        return float((self.means >= self.task.pass_mark).sum() / max(np.isfinite(self.means).sum(), 1))

    def document(self) -> dict[str, Any]:
        cells = [
            {"values": values, "mean": float(mean), "passes": bool(mean >= self.task.pass_mark)}
            for values, mean in zip(self.cells, self.means.flat, strict=True)
        ]
        return {"cells": cells, "share_passed": self.share_passed, "episodes": self.start.episodes}


class Endurance(Study):
    """Episodes with the time limit lifted to 100,000 steps."""

    _STRETCH = 500

    def __init__(self, policy: Policy, task: Task, sample: bool, seed: int) -> None:
        super().__init__(ENDURANCE_STEPS // self._STRETCH, in_order=True)
        self._task = task
        self._rollout = Rollout(policy, task, Start(seed).stream, ENDURANCE_EPISODES, sample)

    def _do(self, part: int) -> None:
        if not self._rollout.is_over:
            self._rollout.advance(self._STRETCH)

    @property
    def lengths(self) -> np.ndarray:
        return self._rollout.lengths

    @property
    def share_on_goal(self) -> float:
        return float(self._rollout.fleet.score.sum() / max(self.lengths.sum(), 1))

    @property
    def endings(self) -> Counter[str]:
        return Counter(self._task.ending(state) for state in self._rollout.fleet.state.T)

    def document(self) -> dict[str, Any]:
        lasted = self.endings[TIME_LIMIT]
        return {
            "lengths": self.lengths.tolist(),
            "lasted": lasted,
            "endings": dict(self.endings),
            "share_on_goal": self.share_on_goal,
        }
