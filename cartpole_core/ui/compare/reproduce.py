"""Reproducing one experiment: its link, its command, and a rerun to check it."""

from urllib.parse import urlencode, urljoin

import streamlit as st

from cartpole_core.exchange.links import command_of, link_of, python_of
from cartpole_core.experiments.kinds import Experiment
from cartpole_core.jobs import reruns
from cartpole_core.jobs.setups import Setup, checked_again
from cartpole_core.ui.views.lookup import find
from cartpole_core.ui.widgets import layout
from cartpole_core.ui.widgets.controls import action
from cartpole_core.ui.widgets.verdict import training_progress


def _check_key(experiment: Experiment) -> str:
    """A check speaks only of the results that there were when it began."""
    return f"check {experiment.id} {experiment.recipe.budgets} {hash(experiment.runs)}"


@st.cache_resource(max_entries=64, show_spinner=False)
def _check_result(rerun_id: str, _original: Experiment, _rerun: Experiment) -> tuple[bool, str]:
    return reruns.check_result(_original, _rerun)


def running_check(experiment: Experiment) -> Experiment | None:
    return find(st.session_state.get(_check_key(experiment)))


def reproduce_panel(experiment: Experiment) -> None:
    def check() -> None:
        st.session_state[_check_key(experiment)] = reruns.start_check(experiment).id

    with st.expander("Reproduce it"), layout.explained():
        setup = Setup(checked_again(experiment.recipe), experiment.seeds)
        st.code(urljoin(st.context.url or "", f"./?{urlencode(link_of(setup))}"), None, wrap_lines=True)
        st.code(command_of(setup), "bash", wrap_lines=True)
        st.code(python_of(setup), "python", wrap_lines=True)
        rerun = running_check(experiment)
        if rerun is None:
            action("Rerun it and check", check, disabled=experiment.is_live)
        elif rerun.is_live:
            training_progress([rerun])
        else:
            matched, sentence = _check_result(rerun.id, experiment, rerun)
            layout.notice(sentence, "good" if matched else "warning")
