"""Train: pick an agent, watch its curve grow, and replay what it learned."""

import streamlit as st

from cartpole_core.agents.registry import get_agent
from cartpole_core.analysis.wording import why_it_cannot
from cartpole_core.jobs import warm_up
from cartpole_core.ui.challenges import banner
from cartpole_core.ui.live import live_part
from cartpole_core.ui.session import open_view, session
from cartpole_core.ui.train import preview, results
from cartpole_core.ui.train.actions import action_bar, pace_control
from cartpole_core.ui.views.lookup import history_of
from cartpole_core.ui.widgets import layout
from cartpole_core.ui.widgets.setup_form import setup_form, stop_if_agent_is_broken

view = open_view(session().train)
stop_if_agent_is_broken()
setup, shown, latest = view.setup, view.shown, view.latest
agent = get_agent(setup.recipe.agent)
with st.sidebar:
    setup_form(setup, pace_control)

is_this_agents = shown is None or shown.recipe.agent == agent.key
layout.heading(*((agent.title, agent.summary) if is_this_agents else ("An agent that is not on this server",)))
layout.phone_hint("Tap » at the top to choose an agent and its settings.")
layout.warnings(view.problems)
with st.container():
    if view.challenge:
        banner(view, view.challenge, shown)
    if reason := why_it_cannot(setup.recipe):
        layout.notice(f"{reason} You can still watch it try.", "warning", lead="Do not expect it to solve this task.")
action_bar(view, shown, latest)


def is_live() -> bool:
    return bool(latest and latest.is_live) or warm_up.is_running.is_set()


def draw() -> bool:
    now = view.latest
    if (now and (now.id, now.status)) != (latest and (latest.id, latest.status)):
        st.rerun()  # The buttons depend on it.
    if now and shown:
        results.results_panel(view, history_of(now))
    else:
        preview.first_screen(view, setup)
    return is_live()


live_part(draw, is_live(), 0.25 if latest and latest.is_live else 0.5)
