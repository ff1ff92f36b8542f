"""What several pages say of an experiment, beside its figures."""

import streamlit as st

from cartpole_core.agents.registry import learns
from cartpole_core.analysis.curves import DEFAULT_WINDOW
from cartpole_core.analysis.notes import notes_on
from cartpole_core.analysis.verdict import caveats, other_judge, retest_report
from cartpole_core.experiments.kinds import Experiment, History
from cartpole_core.jobs import training
from cartpole_core.ui.widgets import layout

_WINDOWS = (1, 5, 10, DEFAULT_WINDOW, 50, 100, 500)
WINDOW_HELP = "Each point is the mean of that episode and the ones just before it."


def training_progress(experiments: list[Experiment], doing: str = "Training") -> None:
    share = sum(training.progress_of(each).share_done for each in experiments) / len(experiments)
    st.progress(share, f"{doing}: {share:.0%}")


def retest_notice(experiment: Experiment) -> None:
    if retest := retest_report(experiment):
        layout.notice(retest[1], "good" if retest[0] else "error", lead=f"{experiment.name}:")


def fine_print(experiment: Experiment) -> None:
    judged = other_judge(experiment) if learns(experiment.recipe.agent) else None
    if sentences := [*filter(None, [judged]), *caveats(experiment)]:
        layout.small_print(" ".join(sentences))


def notes_panel(history: History) -> None:
    for note in notes_on(history):
        layout.notice(f"{note.evidence} {note.advice}", "warning", lead=note.statement)


def window_titles(*also: int) -> dict[int, str]:
    return {size: f"{size} episodes" if size > 1 else "None" for size in sorted({*_WINDOWS, *also})}
