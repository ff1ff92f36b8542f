"""The reward curve of one experiment, and its diagnostics."""

import textwrap
from typing import Any

import numpy as np

from cartpole_core.analysis.curves import AXIS_TITLES, Axis, Band, band, checkpoint_lines, training_lines
from cartpole_core.charts.colours import BLUE, GREY, ORANGE, PURPLE, translucent
from cartpole_core.charts.figure import Figure, Trace, axis, figure, level, line, shading, text
from cartpole_core.experiments.kinds import History
from cartpole_core.world.task import Task

MOST_SINGLE_SEEDS = 20


def single_seeds(curves: Band, colour: str) -> Trace:
    """One trace with gaps, each seed drawn only as far as it really went."""
    count = min(len(curves.seeds), MOST_SINGLE_SEEDS)
    x = np.append(curves.x, np.nan)
    y = np.pad(curves.seeds[:count], ((0, 0), (0, 1)))
    y[~(x <= curves.ends[:count, None])] = np.nan
    name = "Single seeds" if count == len(curves.seeds) else f"First {count} seeds"
    faint = translucent(colour, 0.25)
    return line(name, np.tile(x, count), y.ravel(), faint, 0.8, hoverinfo="skip", uid="seeds", legendrank=4)


def _spread(curves: Band, colour: str) -> list[Trace]:
    if len(curves.seeds) == 1:
        return []
    return [single_seeds(curves, colour), shading("Middle half", curves, colour, legendrank=3)]


def _ghost(previous: History, called: str, x_axis: Axis, window: int) -> list[Trace]:
    training = band(training_lines(previous, x_axis, window))
    validation = band(checkpoint_lines(previous, x_axis))
    traces, group = [], {"legendgroup": "previous", "legendrank": 5}
    name = text(f"Before: {textwrap.shorten(called or previous.experiment.name, 48, placeholder='…')}")
    if training:
        traces.append(line(name, training.x, training.centre, GREY, 1.6, "dot", uid="previous", **group))
    if validation:
        faint = translucent(ORANGE, 0.45)
        traces.append(
            line(f"{name}, validation", validation.x, validation.centre, faint, 1.4, "dot", showlegend=False, **group)
        )
    return traces


def _room_to_grow(history: History) -> Trace:
    """An unseen point ahead of the curve, so that it grows rightwards. A set range would undo zoom."""
    reached, room = max(run.steps for run in history.experiment.runs), history.experiment.recipe.most_steps
    while room / 4 > max(reached, 1000):
        room //= 4
    return line("Room", [room], [0], "rgba(0,0,0,0)", showlegend=False, hoverinfo="skip")


def score_axis(task: Task, *histories: History | None) -> dict[str, object]:
    """With room for every curve, since training episodes may be longer than the task's."""
    recipes = [each.experiment.recipe for each in histories if each]
    top = max([task.best_score, *(max(each.task.best_score, each.practice.best_score) for each in recipes)])
    return axis(f"Score (steps {'on the goal' if task.has_goal else 'balanced'})", range=[0, top * 1.04])


def reward_chart(
    task: Task,
    history: History | None,
    x_axis: Axis,
    window: int,
    previous: History | None = None,
    previous_name: str = "",
) -> Figure:
    traces = _ghost(previous, previous_name, x_axis, window) if previous else []
    if history and (training := band(training_lines(history, x_axis, window))):
        traces += _spread(training, BLUE)
        name = f"Training (mean of last {window})" if window > 1 else "Training"
        traces.append(line(name, training.x, training.centre, BLUE, 2.6, uid="training", legendrank=1))
    if history and (validation := band(checkpoint_lines(history, x_axis))):
        marks: Trace = {"mode": "lines+markers", "marker": {"size": 5}, "legendrank": 2}
        traces.append(line("Validation", validation.x, validation.centre, ORANGE, 1.8, **marks))
    if history and history.experiment.is_live and x_axis == "steps":
        traces.append(_room_to_grow(history))

    across, up = axis(AXIS_TITLES[x_axis], rangemode="tozero", hoverformat=",.6~r"), score_axis(task, history, previous)
    if not traces:
        across |= {"range": [0, 1], "showticklabels": False}
    shapes = [level(task.pass_mark, f"pass mark {task.pass_mark:g}")]
    return figure(traces, across, up, shapes=shapes, showlegend=True)


def return_chart(history: History, x_axis: Axis, window: int) -> Figure:
    """What training paid, with the same episodes' score on a second axis, so that it shows if they part."""
    paid, scored = (band(training_lines(history, x_axis, window, field)) for field in ("return", "score"))
    traces = []
    if paid and scored:
        traces = [
            *_spread(paid, PURPLE)[1:],
            line("Return (left axis)", paid.x, paid.centre, PURPLE, 2.6, legendrank=1),
        ]
        traces.append(line("Score (right axis)", scored.x, scored.centre, BLUE, 2, "dash", yaxis="y2", legendrank=2))
    right = score_axis(history.experiment.recipe.task, history) | {
        "overlaying": "y",
        "side": "right",
        "showgrid": False,
    }
    across, up = axis(AXIS_TITLES[x_axis], rangemode="tozero"), axis("Return (sum of rewards)")
    return figure(traces, across, up, yaxis2=right | {"tickmode": "auto"}, showlegend=True)


def diagnostic_chart(history: History, name: str, x_axis: Axis) -> Figure:
    curves, traces = band(checkpoint_lines(history, x_axis, name)), []
    if curves:
        traces = [*_spread(curves, BLUE), line("Median", curves.x, curves.centre, BLUE, 2.6, legendrank=1)]
    title = text(name.replace("_", " ").capitalize())
    scale: dict[str, Any] = {"type": "log"} if name == "gradient_variance" else {}  # It spans many powers of ten.
    return figure(traces, axis(AXIS_TITLES[x_axis], rangemode="tozero"), axis(title, **scale), showlegend=True)
