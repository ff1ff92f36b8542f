"""Confirming the best two on fresh seeds."""

import streamlit as st

from cartpole_core.analysis.comparison import COLUMNS, Comparison, compare
from cartpole_core.errors import LabError
from cartpole_core.experiments.kinds import Experiment, History
from cartpole_core.jobs import confirming, training
from cartpole_core.ui.views.lookup import history_of
from cartpole_core.ui.widgets import layout
from cartpole_core.ui.widgets.controls import action
from cartpole_core.ui.widgets.verdict import training_progress


def comparison_of(histories: list[History]) -> Comparison:
    """The statistics are worked out again only when an experiment has changed."""
    key = tuple((each.experiment.id, each.experiment.is_live or each.experiment.revision) for each in histories)
    return _compared(key, histories)


@st.cache_resource(max_entries=64, show_spinner=False)
def _compared(key: object, _histories: list[History]) -> Comparison:
    return compare(_histories)


def leaders(experiments: list[Experiment]) -> list[Experiment]:
    """The two that the sentence is about."""
    if any(each.is_live for each in experiments):
        return []
    ranked = comparison_of([history_of(each) for each in experiments]).ranked[:2]
    return [each for key in ranked for each in experiments if each.id == key] if len(ranked) == 2 else []


def confirmation_panel(pair: list[Experiment]) -> None:
    again, seeds = confirming.confirmation_of(pair), confirming.CONFIRMATION_SEEDS
    if live := [each for each in again if each.is_live]:
        with st.container(horizontal=True, vertical_alignment="center"):
            training_progress(again, "Confirming")
            action("Stop confirming", training.stop_all, live, icon="stop")
        return
    if len(again) == 2 and not any(each.deleted or confirming.is_unfinished(each) for each in again):
        comparison = comparison_of([history_of(each) for each in again])
        layout.notice(comparison.sentence, lead=f"On {seeds} fresh seeds each:")
        layout.table(COLUMNS, comparison.cells())
        return
    try:
        confirming.check_confirmable(pair)
    except LabError as reason:
        layout.small_print(f"No confirmation is on offer. {reason}")
        return
    done = sum(run.status in ("finished", "failed") for each in again for run in each.runs)
    action(
        f"Resume the confirmation ({done} of {2 * seeds} runs done)" if again else f"Confirm on {seeds} fresh seeds",
        confirming.confirm,
        pair,
        help="Trains the best two once more. Only once: "
        "adding seeds until a difference shows would raise the false alarms.",
    )
