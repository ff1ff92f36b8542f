"""The Compare page's results: the sentence, the charts, the table and the ways out."""

from functools import partial

import streamlit as st

from cartpole_core.analysis.comparison import COLUMNS, COLUMNS_MEAN
from cartpole_core.analysis.curves import Axis
from cartpole_core.analysis.verdict import caveats, failures, headline
from cartpole_core.charts.comparing import solved_chart
from cartpole_core.charts.overlay import TRAINING, Style, curve_titles, opening_axis, overlay_chart, overlay_of
from cartpole_core.exchange.exporting import FIGURES, export_bytes
from cartpole_core.experiments.kinds import Experiment, History, Log
from cartpole_core.jobs import confirming
from cartpole_core.ui.compare.confirmation import comparison_of, confirmation_panel, leaders
from cartpole_core.ui.compare.reproduce import running_check
from cartpole_core.ui.widgets import layout
from cartpole_core.ui.widgets.controls import download, menu, menu_value
from cartpole_core.ui.widgets.plot import plot
from cartpole_core.ui.widgets.verdict import fine_print, notes_panel, retest_notice, training_progress, window_control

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
        if isinstance(each, Log):
            layout.small_print(f"{each.name} was read as: {each.read_as}")


def _figure_options(histories: list[History], style: Style) -> Style:
    with st.popover("Figure", icon=":material/image:", key="figure options", on_change="rerun") as popover:
        style = style._replace(band=menu_value("compare band", style.band), log=menu_value("compare log", style.log))
        if popover.open:
            menu("Line and band", _BANDS, "compare band", "How the seeds are summed up.")
            menu("Log scale", _LOG_AXES, "compare log", "It spreads out what happens early, or at small values.")
            layout.small_print("For a report: this chart with its caption, in lines that survive greyscale.")
            with st.container(horizontal=True):
                for extension in FIGURES:
                    make = partial(export_bytes, [each.experiment for each in histories], extension, **style._asdict())
                    download(extension[1:].upper(), make, f"figure{extension}")
    return style


def _curves(histories: list[History]) -> None:
    picture, opening = st.container(), opening_axis(histories)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        help = (
            "Training includes exploration. Validation is each checkpoint, as it is judged. The rest are diagnostics."
        )
        curve = menu("Show", curve_titles(histories), "compare curve", help)
        help = "Steps measure experience; time measures computing."
        axis = menu("Against", _AXES, f"compare axis {opening}", help, first=opening)
        window = window_control("compare window", disabled=curve != TRAINING)
        style = _figure_options(histories, Style(curve, axis, window))
    overlay, subject = (
        overlay_of(histories, style),
        (axis, curve, style.log, [each.experiment.id for each in histories]),
    )
    with picture:
        plot(overlay_chart(overlay), "overlay", "Learning curves", view=subject)
    layout.small_print(overlay.caption)


def charts(histories: list[History]) -> None:
    experiments = [history.experiment for history in histories]
    has_runs = any(each.kind != "log" for each in experiments)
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


def is_anything_live(experiments: list[Experiment]) -> bool:
    """The chosen experiments, their confirmation, or a check."""
    pair = leaders(experiments)
    others = [*(confirming.confirmation_of(pair) if pair else []), *map(running_check, experiments)]
    return any(each and each.is_live for each in (*experiments, *others))
