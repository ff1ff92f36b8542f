"""The Compare page's answer to "Is my run normal?", for each ticked log."""

import streamlit as st

from cartpole_core.analysis.comparison import distinct_names
from cartpole_core.analysis.percentile import like_for_like, normal_sentence
from cartpole_core.charts.overlay import TRAINING, VALIDATION, Style, overlay_chart, overlay_of_lines
from cartpole_core.experiments.kinds import History
from cartpole_core.ui.views.lookup import find, history_of
from cartpole_core.ui.widgets import layout
from cartpole_core.ui.widgets.controls import menu, menu_value
from cartpole_core.ui.widgets.pickers import labels_of
from cartpole_core.ui.widgets.plot import plot


def normal_panel(logs: list[History]) -> None:
    layout.heading("Is my run normal?", level=3)
    labels = labels_of(["training"], menu_value("reference", ""))
    help = "For a run of Stable-Baselines3 with RL Zoo's recipe, train PPO or DQN here with the preset zoo."
    reference = find(menu("Set it against", labels, "reference", help, "", placeholder="Choose an experiment"))
    if reference:
        names = distinct_names([log.experiment for log in logs])
        for log in logs:
            with layout.explained(), st.spinner("Setting it against each seed"):
                _answer(log, names[log.experiment.id], history_of(reference))
    elif not labels:
        layout.small_print("Train an agent first, to have seeds to set it against.")


def _answer(log: History, name: str, reference: History) -> None:
    pair, experiments = like_for_like(log, reference), [reference.experiment, log.experiment]
    layout.notice(normal_sentence(pair), lead=f"{name}:")
    curves = {reference.experiment.id: pair.ours, log.experiment.id: pair.logged}
    style = Style(VALIDATION if pair.is_evaluation else TRAINING, pair.axis)
    chart = overlay_chart(overlay_of_lines(experiments, curves, style))
    plot(chart, f"normal-{log.experiment.id}", f"{name} over the experiment's band", view=list(curves))
