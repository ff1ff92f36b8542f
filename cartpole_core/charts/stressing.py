"""Stress maps and endurance."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cartpole_core.analysis.stress import ENDURANCE_STEPS, StressMap
from cartpole_core.analysis.wording import physics_in_words
from cartpole_core.charts.colours import RED
from cartpole_core.charts.figure import Figure, axis, figure, heat_map, line, text
from cartpole_core.settings import Value, Values, fields, plain, show
from cartpole_core.world.task import Physics, Ranges

_MOST_TICKS = 8


def is_on_map(study: StressMap, point: Sequence[Any]) -> bool:
    return all(min(values) <= at <= max(values) for values, at in zip(study.axes.values(), point, strict=True))  # type: ignore[type-var]


def _cell_words(study: StressMap, cell: Values, mean: float) -> str:
    trained = plain(study.task.physics)
    lines = [
        physics_in_words({name: value}) + (f": {value / trained[name]:.3g} × as trained" if trained[name] else "")  # type: ignore[operator]
        for name, value in cell.items()
    ]
    return "<br>".join([*lines, f"Mean score {mean:.1f}: {'passes' if mean >= study.task.pass_mark else 'fails'}"])


def stress_chart(study: StressMap, chosen: Sequence[Value] | None, ranges: Ranges = ()) -> Figure:
    (x_name, x), (y_name, y) = ((name, np.array(values, float)) for name, values in study.axes.items())
    words = [_cell_words(study, cell, mean) for cell, mean in zip(study.cells, study.means.flat, strict=True)]
    heat = heat_map(x, y, study.means.T, "mean score", zmin=0, zmax=study.task.best_score)
    heat |= {"text": np.reshape(words, study.means.shape).T.tolist(), "hovertemplate": "%{text}<extra></extra>"}
    across, up = np.nonzero(study.means >= study.task.pass_mark)
    tick = {"symbol": "circle", "size": min(90 / max(len(x), len(y)), 7), "color": "#0a6148"}
    marked: dict[str, Any] = {"mode": "markers", "hoverinfo": "skip"}
    points = [line("Passes", x[across], y[up], "white", marker=tick, **marked)]
    if not study.is_done:
        pale: dict[str, Any] = {"opacity": 0.5, "showscale": False, "hoverinfo": "skip", "hovertemplate": None}
        points.insert(0, heat_map(x, y, study.guesses().T, "guess", zmin=0, zmax=study.task.best_score, **pale))
    if (drawn := {name: ends for name, *ends in ranges}).keys() & study.axes.keys():
        (left, right), (low, high) = (drawn.get(name, [getattr(study.task.physics, name)] * 2) for name in study.axes)
        corners = [left, right, right, left, left], [low, low, high, high, low]
        points.append(line("Trained across", *corners, RED, 2.5, hoverinfo="skip"))
    trained = [getattr(study.task.physics, name) for name in study.axes]
    look = {"size": 14, "color": RED, "line": {"color": "white", "width": 1.5}}
    for name, symbol, at in (("Tested here", "star", trained), ("Replaying", "square-open", chosen)):
        if at and is_on_map(study, at):
            points.append(line(name, at[:1], at[1:], "white", marker={"symbol": symbol, **look}, **marked))
            points[-1]["showlegend"] = at is trained  # A longer legend would move the map under the pointer.

    def scale(name: str) -> dict[str, object]:
        setting = fields(Physics)[name]
        trained, values = plain(study.task.physics)[name], study.axes[name]
        every = -(-len(values) // _MOST_TICKS)
        ticks = values[values.index(trained) % every if trained in values else 0 :: every]
        named: dict[str, Any] = {"tickvals": ticks, "ticktext": list(map(show, ticks))}
        places = np.log10(np.array(values, float)) if setting.log else np.array(values, float)
        if len(places) > 1:  # The markers would otherwise add a margin.
            named["range"] = [1.5 * places[0] - 0.5 * places[1], 1.5 * places[-1] - 0.5 * places[-2]]
        return axis(setting.label, showgrid=False, type="log" if setting.log else "linear", **named)

    return figure([heat, *points], scale(x_name), scale(y_name), hovermode="closest", showlegend=True)


def endurance_chart(lengths: Sequence[tuple[str, str, np.ndarray, int]]) -> Figure:
    """For each policy: its name, its colour, its episodes' lengths, and the steps played so far."""
    traces = []
    for name, colour, each, played in lengths:
        ends = np.sort(each[each < played])
        share = 1 - np.append(np.arange(len(ends) + 1), len(ends)) / len(each)
        traces.append(line(text(name), np.array([1, *ends, max(played, 1)]), share, colour, 2.4, yhoverformat=".0%"))
        traces[-1]["line"]["shape"] = "hv"
    across = axis(
        "Steps (log scale)", type="log", dtick=1, range=[0.7, np.log10(ENDURANCE_STEPS) + 0.02], hoverformat=",.0f"
    )
    return figure(traces, across, axis("Still going", tickformat=".0%", range=[-0.03, 1.03]), showlegend=True)
