"""CartPole Lab. Start it with `streamlit run app.py`."""

import sys

import streamlit as st
from starlette.middleware import Middleware
from streamlit.runtime.scriptrunner import get_script_run_ctx

from cartpole_core.cli.main import main as run_command
from cartpole_core.server import gate, routes
from cartpole_core.server.crowd import Crowd
from cartpole_core.ui.visitor import recognise_visitors
from cartpole_core.ui.widgets.layout import frame_page, show_fault


def main() -> None:
    pages = [
        st.Page("pages/train.py", title="Train", icon=":material/play_circle:", default=True),
        st.Page("pages/replay.py", title="Replay", icon=":material/movie:"),
        st.Page("pages/stress.py", title="Stress", icon=":material/grid_on:"),
        st.Page("pages/play.py", title="Play", icon=":material/sports_esports:"),
        st.Page("pages/compare.py", title="Compare", icon=":material/leaderboard:"),
        st.Page("pages/tune.py", title="Tune", icon=":material/tune:"),
        st.Page("pages/learn.py", title="Learn", icon=":material/school:"),
    ]
    with frame_page():
        st.navigation(pages, position="top").run()


recognise_visitors()
# Given a function, Streamlit leaves pages/ to our navigation, even on a first visit to a sub-page.
app = st.App(
    main,
    routes=routes.routes(),
    middleware=[*gate.middleware(), Middleware(Crowd)],
    lifespan=routes.lifespan,
    on_script_error=show_fault,
)

if __name__ == "__main__":
    if get_script_run_ctx(suppress_warning=True):  # Streamlit's AppTest runs the file as a script.
        main()
    else:
        sys.exit(run_command(sys.argv[1:]))
