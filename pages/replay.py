"""Replay: one episode explained, beside a map of the policy that played it."""

import streamlit as st

from cartpole_core.ui import replay
from cartpole_core.ui.session import open_view, session
from cartpole_core.ui.widgets import layout
from cartpole_core.ui.widgets.lineup import stop_unless_there_is_a_policy

view = open_view(session().replay)
layout.heading("Replay", "What the policy saw, thought and did at every step.")
layout.warnings(view.problems)
stop_unless_there_is_a_policy(view.lineup, "replay", wants_untrained=True)
showings = view.showings()
with st.sidebar:
    replay.scene_controls(view)

replay.stage(view, showings)
replay.steps_panel(showings)
