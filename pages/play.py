"""Play: balance the pole yourself, against an agent from the same start."""

import streamlit as st

from cartpole_core.ui import play
from cartpole_core.ui.session import open_view, session
from cartpole_core.ui.widgets import layout
from cartpole_core.ui.widgets.controls import menu

view = open_view(session().play)
layout.heading("Play", "Push the cart with the arrow keys, and see whether you can beat an agent.")
layout.warnings([*view.problems, *view.notices])
game_side, options_side = st.columns([3, 2], gap="medium")
with options_side:
    play.opponent_controls(view)
    pace = menu(
        "Pace",
        play.PACES,
        "play pace",
        "Agents play at 50 steps a second. In slow motion, your last push repeats until you change it.",
    )
    hint = st.toggle(
        "Show what the agent would do", key="hint", persist_state="session", help="Lights up its choice at each step."
    )
    st.button("New game", type="primary", icon=":material/restart_alt:", on_click=view.new_game, shortcut="N")
with game_side:
    play.game_panel(view, pace, hint)
with options_side:
    if (game := view.match.game).ending:
        play.result_panel(view)
    else:
        layout.small_print(play.instructions(game.task))
