"""Tune: sweep over settings, and confirm the winner on fresh seeds."""

import streamlit as st

from cartpole_core.agents.registry import agent_title
from cartpole_core.ui.live import live_part
from cartpole_core.ui.session import open_view, session
from cartpole_core.ui.tune.form import sweep_form
from cartpole_core.ui.tune.results import starting_settings, sweep_results
from cartpole_core.ui.widgets import layout
from cartpole_core.ui.widgets.controls import choice
from cartpole_core.ui.widgets.pickers import labels_of
from cartpole_core.ui.widgets.setup_form import setup_form, stop_if_agent_is_broken

view = open_view(session().tune)
stop_if_agent_is_broken()
setup, shown = session().train.practice_setup, view.sweep
with st.sidebar:
    layout.small_print("A new sweep starts from these settings.")
    setup_form(setup)

layout.heading("Tune", "Try many settings on many seeds, then check the winner on fresh ones.")
layout.phone_hint("Tap » at the top to choose the agent and its starting settings.")
layout.warnings(view.notices)
st.session_state.setdefault("new sweep", view.chosen is None)
if st.session_state.pop("sweep_just_started", False):
    st.session_state["new sweep"] = False
with st.expander("New sweep", key="new sweep", on_change="rerun") as form:
    if form.open:
        layout.heading(agent_title(setup.recipe.agent), level=3)
        sweep_form(setup)
if labels := labels_of(["sweep"], view.chosen):
    choice("Sweep", labels, shown.id if shown else "", "sweep box", view.choose, label_visibility="collapsed")
if shown:
    starting_settings(shown, setup)


def draw() -> bool:
    layout.show_reported()
    if sweep := view.sweep:
        sweep_results(view, sweep)
    return bool(sweep and sweep.is_live)


live_part(draw, bool(shown and shown.is_live), 0.4)
