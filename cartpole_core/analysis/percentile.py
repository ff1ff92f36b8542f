"""Is my run normal? An imported curve against the same kind of curve from the seeds of one of our experiments."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy  # It loads `stats`, which takes half a second, only when that is used.

from cartpole_core.analysis.curves import DEFAULT_WINDOW, GRID_POINTS, Axis, Line, checkpoint_lines, training_lines
from cartpole_core.analysis.verdict import count
from cartpole_core.errors import LabError
from cartpole_core.experiments.kinds import History, has_steps, point_of
from cartpole_core.experiments.records import Checkpoint
from cartpole_core.experiments.run import mean_score
from cartpole_core.experiments.streams import VALIDATION
from cartpole_core.policies.forms import from_bytes
from cartpole_core.store import open_store

AVERAGED_WINDOW = 100  # Stable-Baselines3 averages its logs over this many episodes, as most people do.
FEWEST_SEEDS = 10
_MOST_REPLAYED = 100  # seeds
_ENDING = 0.2  # of the span
_MARGIN = 0.05  # Seeds that all sit at the ceiling have no spread, yet a hair below them is nothing.
_EDGE = 10  # percent of the seeds, at each end


class Pair(NamedTuple):
    """A log's seeds and ours, measured alike and at the same points."""

    logged: list[Line]
    ours: list[Line]
    axis: Axis
    is_evaluation: bool
    compared: str  # in words
    reference: str


class Standing(NamedTuple):
    level: float
    seeds: np.ndarray  # the levels of ours

    @property
    def percentile(self) -> float:
        return float(scipy.stats.percentileofscore(self.seeds, self.level, "mean"))

    def is_outside(self, edge: float = 0) -> bool:
        """Clearly outside our seeds, leaving out `edge` percent of them at each end."""
        lowest, highest = np.percentile(self.seeds, [edge, 100 - edge], method="nearest")
        return not lowest - _MARGIN * abs(lowest) <= self.level <= highest + _MARGIN * abs(highest)

    @property
    def is_unusual(self) -> bool:
        """One more seed in ten falls outside twenty others, so it must also miss their 99% prediction interval.

        That interval is symmetric, and can reach below 0. Half again beyond every seed is unusual in any case.
        """
        seeds = len(self.seeds)
        reach = scipy.stats.t.ppf(0.995, seeds - 1) * self.seeds.std(ddof=1) * np.sqrt(1 + 1 / seeds)
        lowest, highest = self.seeds.min(), self.seeds.max()
        is_far = not lowest - abs(lowest) / 3 <= self.level <= highest + abs(highest) / 2
        return self.is_outside() and (is_far or bool(abs(self.level - self.seeds.mean()) > reach))


@lru_cache(maxsize=8)
def _judged_greedily(experiment_id: str, _revision: int) -> History:
    """Other tools evaluate greedily, so the stored policies of a sampled experiment are validated again."""
    store = open_store()
    history = store.experiments.history(experiment_id)
    recipe, checkpoints = history.experiment.recipe, dict[int, list[Checkpoint]]()
    for seed in history.experiment.seeds[:_MOST_REPLAYED]:
        run = store.runs.whole(experiment_id, seed)
        checkpoints[seed] = [
            each._replace(score=mean_score(from_bytes(policy), recipe.task, seed, VALIDATION, sample=False))
            for each in run.checkpoints
            if (policy := run.policies.get(each.step))
        ]
    return history._replace(checkpoints={seed: checkpoints.get(seed, []) for seed in history.checkpoints})


def _alike(log: History, reference: History, axis: Axis) -> tuple[list[Line], list[Line], str]:
    """The log's curves, those of ours that measure the same thing, and that in words."""
    logged, point = training_lines(log, axis, 1), point_of(log.experiment)
    has_goal = reference.experiment.recipe.task.has_goal
    field = "return" if has_goal else "score"  # Gymnasium's CartPole pays the score, whatever ours was paid.
    if point == "evaluation" and has_goal:
        raise LabError("The log's evaluations are returns, and on this task our validation counts steps on the goal.")
    if point == "evaluation":
        words = "Its evaluation scores, taken to be greedy, against our greedy validation scores"
        if reference.experiment.recipe.samples:
            reference = _judged_greedily(reference.experiment.id, reference.experiment.revision)
        return logged, checkpoint_lines(reference, axis), words
    if point == "average":
        words = f"Its averages against our training returns, averaged over {AVERAGED_WINDOW} episodes"
        return logged, training_lines(reference, axis, AVERAGED_WINDOW, field), words
    # Where only some episodes were logged, a window of as many rows would reach much further back.
    x, returns, _ = logged[0]
    share_logged = (returns.sum() if axis == "steps" else len(x)) / max(x[-1], 1)
    window = DEFAULT_WINDOW if share_logged > 0.5 else 1
    words = "Its training returns against ours"
    return training_lines(log, axis, window), training_lines(reference, axis, window, field), words


def like_for_like(log: History, reference: History) -> Pair:
    axis: Axis = "steps" if has_steps(log.experiment) else "episodes"
    logged, ours, compared = _alike(log, reference, axis)
    ours = [line for line in ours if len(line.x)]
    first = max(line.x[0] for line in logged)
    last = min(*(line.x[-1] for line in logged), np.median([line.x[-1] for line in ours] or [0]))
    if last <= first:
        raise LabError(
            f"“{log.experiment.name}” and “{reference.experiment.name}” have no stretch of {axis} in common. "
            "The log needs two points within the experiment's budget."
        )
    # Ours are read only where the log has points, since it cannot show what happened in between.
    x = logged[0].x
    grid = np.union1d(x[(first < x) & (x < last)], [first, last])
    if len(grid) > GRID_POINTS:
        grid = np.linspace(first, last, GRID_POINTS)

    def on_grid(lines: list[Line]) -> list[Line]:
        return [Line(grid, np.interp(grid, x, y), True) for x, y, is_complete in lines if is_complete or x[-1] >= last]

    is_evaluation = point_of(log.experiment) == "evaluation"
    return Pair(on_grid(logged), on_grid(ours), axis, is_evaluation, compared, reference.experiment.name)


def standing(pair: Pair, share: float = 1) -> Standing:
    """Where the log's mean over the last `share` of the span stands. Of several seeds, the median one counts."""
    x = pair.logged[0].x
    points = np.linspace(x[-1] - share * (x[-1] - x[0]), x[-1], GRID_POINTS)
    logged, ours = ([np.interp(points, x, line.y).mean() for line in lines] for lines in (pair.logged, pair.ours))
    return Standing(float(np.median(logged)), np.array(ours))


def normal_sentence(pair: Pair) -> str:
    whole, ending, x = standing(pair), standing(pair, _ENDING), pair.logged[0].x
    return (
        f"{pair.compared}, from {pair.axis[:-1]} {x[0]:,.0f} to {x[-1]:,.0f}. "
        f"Its mean of {whole.level:,.0f} is at percentile {whole.percentile:.0f} of the "
        f"{count(len(pair.ours), 'seed')} of “{pair.reference}”. Over the last fifth it has {ending.level:,.0f}, "
        f"and their median is {np.median(ending.seeds):,.0f}. {_meaning(whole, ending)}"
    )


def _meaning(whole: Standing, ending: Standing) -> str:
    if len(whole.seeds) < FEWEST_SEEDS:
        return "Ten seeds or more would say whether that is unusual."
    figures = {"it ends": ending, "its mean is": whole}
    for subject, each in figures.items():
        if each.is_unusual:
            return f"That is unusual: {subject} {'below' if each.percentile < 50 else 'above'} every one of them."
    # One seed that collapsed widens the range until it holds almost anything.
    for subject, each in figures.items():
        if each.is_outside(_EDGE):
            side = "below" if each.percentile < 50 else "above"
            passed = (each.seeds > each.level if side == "below" else each.seeds < each.level).sum()
            return f"That is at the edge of what luck gives: {subject} {side} {passed} of the {len(each.seeds)}."
    if whole.percentile in (0, 100):
        return "That is just outside their range, by too little to matter."
    return "That is within the range that luck alone gives."
