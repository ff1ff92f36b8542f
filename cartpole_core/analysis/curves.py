"""Curves over many seeds: smoothed, put on one grid, and summarised as a line and a band."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from cartpole_core.experiments.kinds import History, has_steps, point_of

Axis = Literal["steps", "episodes", "seconds"]
AXIS_TITLES: dict[Axis, str] = {
    "steps": "Training steps",
    "episodes": "Training episodes",
    "seconds": "Training time (s)",
}
# The ways to sum up many seeds: what the line is, and what its band covers.
SUMMARIES = {
    "quartiles": ("median", "the middle half of the seeds"),
    "deviation": ("mean", "one standard deviation to either side"),
    "range": ("mean", "the lowest seed to the highest"),
}
DEFAULT_WINDOW = 20
GRID_POINTS = 300


class Line(NamedTuple):
    """One seed's curve."""

    x: np.ndarray
    y: np.ndarray
    is_complete: bool


class Band(NamedTuple):
    x: np.ndarray
    seeds: np.ndarray  # [seeds, points]; NaN where a seed has no value
    ends: np.ndarray  # each seed's last real x
    low: np.ndarray
    centre: np.ndarray
    high: np.ndarray


def trailing_mean(values: np.ndarray, window: int) -> np.ndarray:
    """The mean of each value and up to `window - 1` before it."""
    totals = np.cumsum(values, dtype=float)
    totals[window:] = totals[window:] - totals[:-window]
    return totals / np.minimum(np.arange(1, len(values) + 1), window)


def quartiles(rows: np.ndarray) -> np.ndarray:
    """`np.nanpercentile` of each column, which loops in Python and takes 50 times as long."""
    ordered, counts = np.sort(rows, axis=0), np.isfinite(rows).sum(axis=0)
    place = np.outer([0.25, 0.5, 0.75], np.maximum(counts - 1, 0))
    below = np.take_along_axis(ordered, np.floor(place).astype(int), axis=0)
    above = np.take_along_axis(ordered, np.ceil(place).astype(int), axis=0)
    return below + (above - below) * (place % 1)


def _summarised(rows: np.ndarray, summary: str) -> np.ndarray:
    if summary == "quartiles":
        return quartiles(rows)
    known = np.ma.masked_invalid(rows)
    mean, deviation = known.mean(axis=0), known.std(axis=0, ddof=1).filled(0)
    low, high = (known.min(axis=0), known.max(axis=0)) if summary == "range" else (mean - deviation, mean + deviation)
    return np.ma.stack([low, mean, high]).filled(np.nan)


def band(lines: Sequence[Line], summary: str = "quartiles") -> Band | None:
    """A seed that has ended keeps its last value.

    Dropping it would leave only the slow seeds, and the median would fall for no other reason.
    """
    lines = [line for line in lines if len(line.x)]
    if not lines:
        return None
    ends = np.array([line.x[-1] for line in lines], float)
    # While seeds advance together, the band ends where the one furthest behind has got to.
    going = [end for end, line in zip(ends, lines, strict=True) if not line.is_complete]
    is_first_wave = len(going) > len(lines) / 2
    first, last = min(line.x[0] for line in lines), min(going) if is_first_wave else ends.max()
    longest = lines[int(ends.argmax())].x
    if len(longest) <= GRID_POINTS:
        grid = np.union1d(longest[longest < last], [first, last])
    else:
        grid = np.linspace(first, last, GRID_POINTS)
    rows = np.array([np.interp(grid, x, y, right=y[-1] if is_complete else np.nan) for x, y, is_complete in lines])
    return Band(grid, rows, ends, *_summarised(rows, summary))


def _complete(history: History) -> dict[int, bool]:
    return {run.seed: run.status in ("finished", "failed") for run in history.experiment.runs}


def training_lines(history: History, axis: Axis, window: int, field: str = "score") -> list[Line]:
    """Smoothed over every episode that the history holds, before `band` samples them."""
    if point_of(history.experiment) != "episode":
        window = 1
    lines = []
    for seed, is_complete in _complete(history).items():
        episodes = history.episodes[seed]
        if axis != "seconds" and not has_steps(history.experiment):
            episodes = episodes if axis == "episodes" else episodes[:0]
            x = episodes["step"]
        elif axis == "episodes":
            x = 1 + np.arange(len(episodes)) * history.strides.get(seed, 1)
        else:
            x = episodes["step" if axis == "steps" else "seconds"]
        lines.append(Line(x, trailing_mean(episodes[field], window), is_complete))
    return lines


def checkpoint_lines(history: History, axis: Axis, diagnostic: str | None = None) -> list[Line]:
    """Validation scores, or one of the agent's diagnostics."""
    lines, field = [], list(AXIS_TITLES).index(axis)
    for seed, is_complete in _complete(history).items():
        points = [
            (each[field], each.diagnostics[diagnostic] if diagnostic else each.score)
            for each in history.checkpoints[seed]
            if diagnostic is None or diagnostic in each.diagnostics
        ]
        x, y = np.array(points, float).reshape(-1, 2).T
        lines.append(Line(x, y, is_complete))
    return lines


def thinning_of(histories: Sequence[History]) -> str:
    """A sentence if some of these curves leave episodes out."""
    stride = max((stride for history in histories for stride in history.strides.values()), default=1)
    return f"There are so many episodes that as few as one in {stride:,} is drawn and smoothed." if stride > 1 else ""


def diagnostic_names(history: History) -> list[str]:
    latest = (run[-1].diagnostics for run in history.checkpoints.values() if run)
    return list(dict.fromkeys(name for diagnostics in latest for name in diagnostics))
