"""Charts of a sweep. They take plain numbers: which cell is which is the sweep's business."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cartpole_core.analysis.curves import Band, Line, band, quartiles
from cartpole_core.charts.colours import BLUE, GREY, ORANGE, PALETTE, RED
from cartpole_core.charts.figure import Figure, Trace, axis, figure, heat_map, line, shading, text
from cartpole_core.charts.overlay import VALIDATION, Curve, Overlay, Style, overlay_chart
from cartpole_core.settings import Setting, Value, show
from cartpole_core.world.task import Task

_MOST_TICKS = 20


def _value_axis(title: str, values: Sequence[Value]) -> dict[str, Any]:
    """Cells stand at 0, 1, 2, ... so that choices, and values on any scale, are spaced alike."""
    places = list(range(0, len(values), -(-len(values) // _MOST_TICKS)))
    ticks = {"tickvals": places, "ticktext": [text(show(values[place])) for place in places]}
    return axis(text(title), range=[-0.5, len(values) - 0.5], showgrid=False, **ticks)


def _marks(x: Sequence[int], y: Sequence[float]) -> list[dict[str, Any]]:
    marker = {"symbol": "x", "size": 11, "color": RED}
    return (
        [line("Invalid, or a seed failed", x, y, RED, mode="markers", marker=marker, hoverinfo="skip")]
        if len(x)
        else []
    )


def grid_line(
    title: str, values: Sequence[Value], seeds: Sequence[Sequence[float]], faulty: Sequence[int], objective: str
) -> Figure:
    """`seeds` holds each cell's objective on each of its seeds."""
    rows = np.full((max(1, *map(len, seeds)), len(values)), np.nan)
    for place, each in enumerate(seeds):
        rows[: len(each), place] = each
    x, traces = np.flatnonzero(np.isfinite(rows[0])), []
    if len(x):
        spread = Band(x, rows[:, x], x, *quartiles(rows[:, x]))
        dots: Trace = {"mode": "lines+markers", "marker": {"size": 9}}
        traces = [
            shading("Middle half of seeds", spread, BLUE),
            line("Mean", x, np.nanmean(rows[:, x], axis=0), BLUE, **dots),
        ]
    traces += _marks(faulty, [0] * len(faulty))
    return figure(traces, _value_axis(title, values), axis(objective), showlegend=True, hovermode="x")


def grid_map(
    axes: Mapping[str, Sequence[Value]],
    means: np.ndarray,
    faulty: Sequence[tuple[int, ...]],
    objective: str,
    is_lower_better: bool,
) -> Figure:
    (x_title, x), (y_title, y) = axes.items()
    heat = heat_map(
        np.arange(len(x)), np.arange(len(y)), means.reshape(len(x), len(y)).T, objective, reversescale=is_lower_better
    )
    heat |= {"hovertemplate": f"{objective}: %{{z:,.4~g}}<extra></extra>", "xgap": 1, "ygap": 1}
    marks = _marks([place[0] for place in faulty], [place[1] for place in faulty])
    return figure(
        [heat, *marks], _value_axis(x_title, x), _value_axis(y_title, y), hovermode="closest", showlegend=True
    )


def history_chart(
    means: np.ndarray, labels: Sequence[str], faulty: Sequence[int], objective: str, is_lower_better: bool
) -> Figure:
    trials = np.arange(1, len(means) + 1)
    best = (np.fmin if is_lower_better else np.fmax).accumulate(means)
    dots: Trace = {"mode": "markers", "marker": {"size": 9}, "text": [text(label) for label in labels]}
    traces = [
        line("Best so far", trials, best, GREY, 1.5, hoverinfo="skip"),
        line("Trial", trials, means, BLUE, hovertemplate="%{text}<br>%{y:,.4~g}<extra></extra>", **dots),
        *_marks([cell + 1 for cell in faulty], [means[cell] for cell in faulty]),
    ]
    return figure(traces, axis("Trial"), axis(objective), showlegend=True, hovermode="closest")


def parallel_chart(
    columns: Sequence[tuple[Setting, Sequence[Value]]], means: np.ndarray, objective: str, is_lower_better: bool
) -> Figure:
    """Parallel coordinates as plain lines: Plotly's own need WebGL, which crawls without a GPU."""
    heights, notes = [], []
    for place, (setting, values) in enumerate([*columns, (Setting(objective, ""), means.round(2).tolist())]):
        ordered = sorted(set(values))
        numbers = np.array(values if setting.is_number else [ordered.index(value) for value in values], float)
        numbers = np.log(numbers) if setting.log else numbers
        heights.append((numbers - numbers.min()) / (np.ptp(numbers) or 1))
        notes += [
            {"x": place, "y": y, "text": text(show(value)), "showarrow": False, "yshift": shift}
            for y, value, shift in ((0, ordered[0], -10), (1, ordered[-1], 10))
        ]
    rows = np.pad(np.transpose(heights), ((0, 0), (0, 1)), constant_values=np.nan)
    order, top = np.argsort(means if is_lower_better else -means), max(len(means) // 5, 1)
    traces = [
        line(name, np.tile(np.arange(rows.shape[1]), len(part)), rows[part].ravel(), colour, width, hoverinfo="skip")
        for name, part, colour, width in (
            ("Other trials", order[top:], "rgba(139,147,161,0.35)", 1),
            ("Best fifth", order[:top], ORANGE, 1.8),
        )
    ]
    across = _value_axis("", [*(setting.label for setting, _ in columns), "Objective"]) | {"showgrid": True}
    return figure(traces, across, {"visible": False, "range": [-0.12, 1.12]}, annotations=notes, showlegend=True)


def importance_chart(shares: Mapping[str, float]) -> Figure:
    bars: Trace = {"type": "bar", "orientation": "h", "y": [text(name) for name in shares], "x": list(shares.values())}
    bars |= {"marker": {"color": BLUE}, "hoverinfo": "skip", "texttemplate": "%{x:.0%}"}
    return figure(
        [bars], axis("Share in setting the best trials apart", tickformat=".0%"), axis("", autorange="reversed")
    )


def cells_chart(task: Task, cells: Mapping[str, Sequence[np.ndarray]]) -> Figure:
    """By a cell's name: each seed's steps and validation scores."""
    bands = {name: band([Line(steps, scores, True) for steps, scores in seeds]) for name, seeds in cells.items()}
    curves = [
        Curve("cell" + name.encode().hex(), name, colour, found)
        for (name, found), colour in zip(bands.items(), PALETTE, strict=False)
        if found
    ]
    return overlay_chart(Overlay(curves, Style(VALIDATION), "Validation score", [task.pass_mark]))


def mark_chosen(chart: Figure, points: Sequence[tuple[float, ...]]) -> None:
    """Rings the chosen cells, in the colours of their curves."""
    rings = {"symbol": "circle-open", "size": 20, "line": {"width": 3}, "color": list(PALETTE[: len(points)])}
    x, y = [x for x, _ in points], [y for _, y in points]
    halo = {"symbol": "circle-open", "size": 20, "line": {"width": 7}, "color": "white"}
    quiet: Trace = {"mode": "markers", "hoverinfo": "skip", "showlegend": False}
    chart["data"] += [
        line(name, x, y, GREY, marker=look, **quiet) for name, look in (("Halo", halo), ("Chosen", rings))
    ]
