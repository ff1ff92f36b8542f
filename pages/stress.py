"""Stress: how a trained policy copes with other physics, and with much longer episodes."""

import streamlit as st

from cartpole_core.ui import stress
from cartpole_core.ui.session import open_view, session, setter
from cartpole_core.ui.widgets import layout
from cartpole_core.ui.widgets.controls import bound
from cartpole_core.ui.widgets.lineup import stop_unless_there_is_a_policy

view = open_view(session().stress)
layout.heading("Stress", "Does a trained policy still work when the world changes?")
layout.warnings(view.problems)
stop_unless_there_is_a_policy(view.lineup, "stress", wants_untrained=False)
with st.sidebar:
    stress.grid_controls(view)

titles = ["Other physics", "Endurance"]
choose = setter(view, "shows_endurance")
maps, endurance = st.tabs(
    titles, **bound("stress tab", titles[view.shows_endurance], lambda tab: choose(tab == titles[1]))
)
if maps.open:
    with maps:
        stress.maps_panel(view)
else:
    with endurance:
        stress.endurance_panel(view)
