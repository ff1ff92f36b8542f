"""The Train page's buttons."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from cartpole_core.agents.registry import agent_keys
from cartpole_core.experiments.kinds import Experiment
from cartpole_core.jobs import continuing
from cartpole_core.ui.session import session, setter
from cartpole_core.ui.views.train import TrainView
from cartpole_core.ui.widgets import layout
from cartpole_core.ui.widgets.controls import bound
from cartpole_core.ui.widgets.pickers import owner_name
from cartpole_core.visitors import may_change

WATCH, FULL_SPEED = "Watch", "Full speed"


def _button(view: TrainView, label: str, icon: str, do: Callable[[], None], help: str | None, **options: Any) -> None:
    """With a key, a click still counts if the help has changed since it was drawn."""
    st.button(label, f"train {label}", help, view.wish, (do,), icon=f":material/{icon}:", **options)


def _going_on_button(view: TrainView, experiment: Experiment) -> None:
    is_unfinished = bool(continuing.unfinished_runs(experiment))
    target = experiment.recipe if is_unfinished else view.longer(experiment)
    if experiment.recipe.agent not in agent_keys() or not continuing.unfinished_runs(experiment, target):
        return
    if view.challenge and not is_unfinished:  # Its budget is fixed.
        return
    go_on = partial(view.go_on, target)
    if reason := continuing.why_not_continued(experiment):
        label = "Start it again" if is_unfinished else "Start it again, longer"
        _button(view, label, "restart_alt", go_on, f"{reason}, so this makes a new experiment and keeps this one.")
    elif is_unfinished:
        _button(view, "Resume", "resume", go_on, "Takes the unfinished seeds to the end of their budget.")
    else:
        _button(view, "Train longer", "more_time", go_on, f"Extends the same curve to {target.budget_in_words}.")


def _run_buttons(view: TrainView, experiment: Experiment) -> None:
    if experiment.kind == "draft":
        _button(
            view, "Keep", "bookmark_add", view.keep, "Puts this draft in the library. Later drafts would replace it."
        )
    if not experiment.is_live:
        _going_on_button(view, experiment)
        return
    if experiment.status == "paused":
        _button(view, "Resume", "resume", partial(view.ask, "run"), "Goes on from here.")
    else:
        _button(
            view, "Pause", "pause", partial(view.ask, "pause"), "Holds every seed where it is. It changes no result."
        )
    _button(view, "Stop", "stop", partial(view.ask, "stop"), "Ends here, and tests what each seed has learned so far.")


def pace_control() -> None:
    view = session().train
    st.segmented_control(
        "Pace",
        [WATCH, FULL_SPEED],
        required=True,
        width="stretch",
        help="Watch waits a moment at each checkpoint, so that you can follow. The results are the same.",
        **bound("pace", WATCH if view.is_watching else FULL_SPEED, lambda pace: view.set_pace(pace == WATCH)),
    )


def action_bar(view: TrainView, shown: Experiment | None, latest: Experiment | None) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        _button(view, "Train", "play_arrow", view.train, None, type="primary")
        if shown and may_change(shown.owner):
            _run_buttons(view, shown)
        elif shown:
            layout.small_print(f"These results are {owner_name(shown)}'s. Train makes your own.")
        if latest and not shown:
            label = "Back to the one still training" if latest.is_live else "Back to the last result"
            _button(view, label, "undo", view.return_to_latest, "It is of another agent.", type="tertiary")
        elif shown and view.earlier_settings(shown):
            help = "Puts the controls back to what these results came from."
            _button(view, "Undo my changes", "undo", view.return_to_latest, help, type="tertiary")
        st.space("stretch")
        st.toggle(
            "Retrain as I change settings",
            help="Each change trains a draft at full speed, with the last curve as a ghost. "
            "A draft reaches the library only if you keep it.",
            **bound("drafting", view.is_drafting, setter(view, "is_drafting")),
        )
    with st.container():
        if view.error:
            layout.notice(view.error, "error")
