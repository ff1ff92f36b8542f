"""Several experiments' curves on one pair of axes, with a caption. The page and a report's figure both draw this."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cartpole_core.analysis.comparison import distinct_names
from cartpole_core.analysis.curves import (
    AXIS_TITLES,
    DEFAULT_WINDOW,
    SUMMARIES,
    Axis,
    Band,
    Line,
    band,
    checkpoint_lines,
    diagnostic_names,
    thinning_of,
    training_lines,
)
from cartpole_core.analysis.verdict import count
from cartpole_core.charts.colours import GREY, colours_of
from cartpole_core.charts.figure import Figure, axis, figure, level, line, shading, text
from cartpole_core.errors import unknown
from cartpole_core.experiments.judging import VALIDATION_EPISODES
from cartpole_core.experiments.kinds import Experiment, History, Log, point_of
from cartpole_core.settings import Setting

TRAINING, VALIDATION, RETURN = "training", "validation", "return"
LOG_AXES = ("none", "x", "y", "both")
SMOOTHING = Setting("Smoothing", "Episodes in each mean.", 1, 10_000, name="smoothing", kind=int)
# Lengths of ink and gap, in line widths. They tell curves apart where colour cannot.
DASHES: tuple[tuple[float, ...], ...] = ((), (4, 1.5), (1, 1), (5, 1.5, 1, 1.5), (9, 2), (3, 1, 1, 1, 1, 1))


class Style(NamedTuple):
    curve: str = TRAINING  # or VALIDATION, RETURN or a diagnostic's name
    against: Axis = "steps"
    smoothing: int = DEFAULT_WINDOW
    band: str = "quartiles"
    log: str = "none"

    @property
    def is_by_episode(self) -> bool:
        return self.curve in (TRAINING, RETURN)

    def is_log(self, side: str) -> bool:
        return self.log in (side, "both")


class Curve(NamedTuple):
    key: str
    name: str
    colour: str
    band: Band


class Overlay(NamedTuple):
    curves: list[Curve]
    style: Style
    y_title: str
    pass_marks: Sequence[float] = ()
    caption: str = ""


def curve_titles(histories: Sequence[History]) -> dict[str, str]:
    """What can be drawn, by its name."""
    diagnostics = (name for history in histories for name in diagnostic_names(history))
    titles = {name: name.replace("_", " ").capitalize() for name in diagnostics}
    return {TRAINING: "Training score", VALIDATION: "Validation score", RETURN: "Training return"} | titles


def why_not_drawn(history: History, style: Style) -> str | None:
    if history.experiment.kind == "model":
        return "a saved model has no training curve"
    if style.curve not in curve_titles([history]):
        return "it does not record this"
    if not isinstance(log := history.experiment, Log):
        return None if any(map(len, history.episodes.values())) else "it has no episodes yet"
    if style.curve == VALIDATION and log.point != "evaluation":
        return "its log has no evaluation scores"
    if style.against == "seconds":
        return None if log.has_seconds else "its log has no times"
    if not log.has_steps:
        return "its log counts episodes, and has no steps" if style.against == "steps" else None
    return "its log does not count episodes" if style.against == "episodes" and log.point != "episode" else None


def opening_axis(histories: Sequence[History]) -> Axis:
    """Steps, unless more of the curves can be drawn against episodes."""
    axes: list[Axis] = ["steps", "episodes"]
    return min(axes, key=lambda each: sum(bool(why_not_drawn(one, Style(against=each))) for one in histories))


def checked_style(histories: Sequence[History], choices: Mapping[str, Any]) -> Style:
    """From what a command or a program asks for. None leaves a choice as it usually is."""
    given = {"against": opening_axis(histories)} | {name: each for name, each in choices.items() if each is not None}
    known = {"curve": curve_titles(histories), "against": AXIS_TITLES, "band": SUMMARIES, "log": LOG_AXES}
    for name, value in given.items():
        if name not in Style._fields:
            raise unknown("option of a figure called", name, Style._fields)
        if name in known and value not in list(known[name]):  # type: ignore[call-overload]
            raise unknown(f"choice of {name} called", value, known[name])  # type: ignore[arg-type]
    return Style(**given | {"smoothing": SMOOTHING.check(given.get("smoothing", DEFAULT_WINDOW))})  # type: ignore[arg-type]


def _lines(history: History, style: Style) -> list[Line]:
    if style.is_by_episode or history.experiment.kind == "log":
        return training_lines(history, style.against, style.smoothing, RETURN if style.curve == RETURN else "score")
    return checkpoint_lines(history, style.against, None if style.curve == VALIDATION else style.curve)


def _for_log_axes(found: Band, style: Style) -> Band:
    """A log axis has no place for 0 or less: such points go, and a band stops at the lowest that is left."""
    kept = (found.x > 0 if style.is_log("x") else np.isfinite(found.x)) & ((found.centre > 0) | (not style.is_log("y")))
    low, centre, high = found.low[kept], found.centre[kept], found.high[kept]
    if style.is_log("y") and kept.any():
        low = np.maximum(low, np.concatenate([low[low > 0], centre]).min())
    return Band(found.x[kept], found.seeds[:, kept], found.ends, low, centre, high)


def overlay_of_lines(experiments: Sequence[Experiment], lines: Mapping[str, Sequence[Line]], style: Style) -> Overlay:
    """`lines` holds each seed's, by the experiment's id."""
    names, colours = distinct_names(experiments), colours_of(experiments)
    evaluations = {each.id for each in experiments if point_of(each) == "evaluation"}
    only_evaluations = bool(lines) and evaluations >= set(lines)
    for key in evaluations if style.is_by_episode and not only_evaluations else ():
        names[key] += " (evaluation scores)"
    bands = {key: band(seeds, style.band) for key, seeds in lines.items()}
    curves = [Curve(key, names[key], colours[key], _for_log_axes(each, style)) for key, each in bands.items() if each]
    if style.curve == RETURN:
        return Overlay(curves, style, "Training return (the sum of its own reward)")
    if style.curve not in (TRAINING, VALIDATION):
        return Overlay(curves, style, style.curve.replace("_", " ").capitalize())
    title = "Evaluation score" if only_evaluations else f"{style.curve.capitalize()} score"
    return Overlay(
        curves, style, title, sorted({each.recipe.task.pass_mark for each in experiments if each.kind != "log"})
    )


def _caption(drawn: Sequence[History], overlay: Overlay) -> list[str]:
    style, seeds = overlay.style, {curve.name: len(curve.band.seeds) for curve in overlay.curves}
    (centre, covered), counts = SUMMARIES[style.band], set(seeds.values())
    how_many = ", ".join(f"{count(number, 'seed')} for {name}" for name, number in seeds.items())
    how_many = f"its seeds ({how_many})" if len(counts) > 1 else count(max(counts, default=0), "seed")
    summary = f"Each line is the {centre} of {how_many}, and its band covers {covered}."
    sentences = (
        ["Each line is one seed."] if counts == {1} else [summary, "A seed that ended early keeps its last value."]
    )
    by_episode = [each for each in drawn if point_of(each.experiment) == "episode"]
    if style.is_by_episode and by_episode and style.smoothing > 1:
        sentences.append(f"Each seed is first smoothed by the mean of its last {style.smoothing:,} episodes.")
        sentences.append("A log of averages or evaluations is not smoothed." * (len(by_episode) < len(drawn)))
    elif style.curve == VALIDATION and by_episode:
        sentences.append(f"Each point is a checkpoint's mean over {VALIDATION_EPISODES} episodes, with no smoothing.")
    else:
        sentences.append("There is no smoothing.")
    sentences.append("A log axis leaves out values of 0 or less." * (style.log != "none"))
    return [*sentences, thinning_of(drawn) * style.is_by_episode] if counts else []


def overlay_of(histories: Sequence[History], style: Style) -> Overlay:
    reasons = {each.experiment.id: why_not_drawn(each, style) for each in histories}
    drawn, experiments = (
        [each for each in histories if not reasons[each.experiment.id]],
        [each.experiment for each in histories],
    )
    overlay = overlay_of_lines(experiments, {each.experiment.id: _lines(each, style) for each in drawn}, style)
    left_out = [f"{each.name} is not drawn: {reasons[each.id]}." for each in experiments if reasons[each.id]]
    return overlay._replace(caption=" ".join(filter(None, [*_caption(drawn, overlay), *left_out])))


def dash_of(number: int) -> str:
    return ",".join(f"{2.2 * length:g}px" for length in DASHES[number % len(DASHES)]) or "solid"


def overlay_chart(overlay: Overlay) -> Figure:
    style, bands, lines = overlay.style, [], []
    for number, (key, name, colour, found) in enumerate(overlay.curves):
        if len(found.seeds) > 1:
            bands.append(shading(key, found, colour, showlegend=False, legendgroup=key))
        lines.append(line(text(name), found.x, found.centre, colour, 2.2, dash_of(number), uid=key, legendgroup=key))
    scales = {
        side: {"type": "log", "minorloglabels": "complete"} if style.is_log(side) else {"rangemode": "tozero"}
        for side in "xy"
    }
    return figure(
        bands + lines,
        axis(AXIS_TITLES[style.against], hoverformat=",.6~r", **scales["x"]),
        axis(text(overlay.y_title), **scales["y"]),
        shapes=[level(mark, f"pass mark {mark:g}", GREY) for mark in overlay.pass_marks],
        showlegend=True,
        hoverdistance=-1,  # One tooltip lists every curve, however far its nearest point.
    )
