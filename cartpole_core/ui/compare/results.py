"""The Compare page's results: the sentence, the charts, the table and the ways out."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import streamlit as st

from cartpole_core.analysis.comparison import COLUMNS, COLUMNS_MEAN
from cartpole_core.analysis.curves import Axis
from cartpole_core.analysis.verdict import caveats, failures, headline
from cartpole_core.charts.comparing import solved_chart
from cartpole_core.charts.overlay import Style, curve_titles, overlay_chart, overlay_of
from cartpole_core.exchange.bundle import about_code
from cartpole_core.exchange.exporting import FIGURES, export_bytes
from cartpole_core.experiments.kinds import Experiment, History, Log, SavedModel, Trained
from cartpole_core.jobs import confirming
from cartpole_core.ui.compare.confirmation import comparison_of, confirmation_panel, leaders
from cartpole_core.ui.compare.reproduce import running_check
from cartpole_core.ui.session import session
from cartpole_core.ui.widgets import layout
from cartpole_core.ui.widgets.controls import choice, download
from cartpole_core.ui.widgets.plot import plot
from cartpole_core.ui.widgets.verdict import (
    WINDOW_HELP,
    fine_print,
    notes_panel,
    retest_notice,
    training_progress,
    window_titles,
)

_AXES: dict[Axis, str] = {"steps": "Steps", "episodes": "Episodes", "seconds": "Time"}
_BANDS = {"quartiles": "Median and quartiles", "deviation": "Mean and deviation", "range": "Mean and range"}
_LOG_AXES = {"none": "Neither axis", "x": "Across", "y": "Up", "both": "Both"}


def summary(histories: list[History]) -> None:
    experiments = [history.experiment for history in histories]
    if any(each.is_live for each in experiments):
        training_progress([each for each in experiments if each.kind != "log"])
    elif len(experiments) == 1:
        layout.heading(headline(experiments[0]), experiments[0].name, level=2)
        fine_print(experiments[0])
        notes_panel(histories[0])
    else:
        comparison = comparison_of(histories)
        findings = max(len(comparison.differences), 1)
        layout.findings(comparison.sentences[:findings], comparison.sentences[findings:])
        for each in experiments:
            if sentences := caveats(each):
                layout.small_print(f"{each.name}: {' '.join(sentences)}")
        if pair := leaders(experiments):
            confirmation_panel(pair)
    for each in experiments:
        retest_notice(each)
        for sentence in failures(each):
            layout.notice(sentence, "error", lead=f"{each.name}:")
        if isinstance(each, Log | SavedModel):
            layout.small_print(f"{each.name} was read as: {each.read_as}")


def _option(label: str, titles: Mapping[Any, str], style: Style, name: str, help: str, **more: Any) -> None:
    choose = partial(session().compare.set_style, name)
    choice(label, titles, getattr(style, name), f"compare {name}", choose, help=help, **more)


def _figure_options(histories: list[History], style: Style) -> None:
    with st.popover("Figure", icon=":material/image:", key="figure options", on_change="rerun") as popover:
        if popover.open:
            _option("Line and band", _BANDS, style, "band", "How the seeds are summed up.")
            _option("Log scale", _LOG_AXES, style, "log", "It spreads out what happens early, or at small values.")
            layout.small_print("For a report: this chart with its caption, in lines that survive greyscale.")
            with st.container(horizontal=True):
                for extension in FIGURES:
                    make = partial(export_bytes, [each.experiment for each in histories], extension, **style._asdict())
                    download(extension[1:].upper(), make, f"figure{extension}")


def _curves(histories: list[History]) -> None:
    picture, style = st.container(), session().compare.style_for(histories)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        help = (
            "Training includes exploration, and validation is each checkpoint as it is judged. Others are diagnostics."
        )
        _option("Show", curve_titles(histories), style, "curve", help)
        _option("Against", _AXES, style, "against", "Steps measure experience; time measures computing.")
        windows = window_titles(style.smoothing)
        _option("Smoothing", windows, style, "smoothing", WINDOW_HELP, disabled=not style.is_by_episode)
        _figure_options(histories, style)
    overlay = overlay_of(histories, style)
    subject = style.against, style.curve, style.log, [each.experiment.id for each in histories]
    with picture:
        plot(overlay_chart(overlay), "overlay", "Learning curves", view=subject)
    layout.small_print(overlay.caption)


def charts(histories: list[History]) -> None:
    experiments = [history.experiment for history in histories]
    if all(each.kind == "model" for each in experiments):
        return
    has_runs = any(isinstance(each, Trained) for each in experiments)
    curves, solved = st.columns([3, 2], gap="medium") if has_runs else (st.container(), None)
    with curves:
        _curves(histories)
    if solved:
        with solved:
            plot(solved_chart(experiments), "solved", "Share of seeds solved", view=[each.id for each in experiments])
            layout.small_print("How many seeds had solved the task by each step. Further left learns sooner.")


def table(histories: list[History]) -> None:
    if any(each.experiment.kind != "log" for each in histories):
        layout.table(COLUMNS, comparison_of(histories).cells())
        layout.small_print(COLUMNS_MEAN)


def downloads(experiments: list[Experiment]) -> None:
    stem = experiments[0].id if len(experiments) == 1 else "experiments"
    kinds = {".csv": "Every episode (CSV)", ".html": "Report (HTML)", ".zip": "Bundle (ZIP)"}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        for extension, label in kinds.items():
            download(label, partial(export_bytes, experiments, extension), stem + extension)
        seeds = [run.seed for run in experiments[0].runs if run.kept_step is not None]
        if len(experiments) == 1 and seeds:
            with st.popover("Policy (ONNX)", icon=":material/download:"):
                seed = st.selectbox("Seed", seeds, help="The file holds this seed's kept policy.")
                download("Download", partial(export_bytes, experiments, ".onnx", seed), f"{stem}-seed-{seed}.onnx")
    if sentence := about_code(experiments):
        layout.small_print(sentence)


def is_anything_live(experiments: list[Experiment]) -> bool:
    """The chosen experiments, their confirmation, or a check."""
    pair = leaders(experiments)
    others = [*(confirming.confirmation_of(pair) if pair else []), *map(running_check, experiments)]
    return any(each and each.is_live for each in (*experiments, *others))
