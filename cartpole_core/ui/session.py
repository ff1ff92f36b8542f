"""A visitor's views, and how each is kept equal to the address. A key that only one widget reads stays with it."""

from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import urlencode

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from cartpole_core.ui.views.compare import CompareView
from cartpole_core.ui.views.learn import LearnView
from cartpole_core.ui.views.lineup import Lineup
from cartpole_core.ui.views.play import PlayView
from cartpole_core.ui.views.replay import ReplayView
from cartpole_core.ui.views.stress import StressView
from cartpole_core.ui.views.train import TrainView
from cartpole_core.ui.views.tune import TuneView
from cartpole_core.ui.views.view import Address, View
from cartpole_core.ui.widgets.layout import static
from cartpole_core.ui.widgets.slider import fresh_refusal, take_edits

SomeView = TypeVar("SomeView", bound=View)


class Session:
    def __init__(self) -> None:
        self.lineup = Lineup()
        self.train, self.replay = TrainView(self.lineup), ReplayView(self.lineup)
        self.stress, self.play = StressView(self.lineup), PlayView(self.lineup)
        self.compare, self.tune, self.learn = CompareView(), TuneView(), LearnView()
        self.open: View | None = None
        self.written: Address | None = None
        self.arrivals = 0


def session() -> Session:
    if "session" not in st.session_state:
        st.session_state.session = Session()
    return st.session_state.session


def open_view(view: SomeView) -> SomeView:
    """Every page begins with this.

    Each rerun brings the browser's address, which after quick changes is an old one. So it counts only on
    arriving at a page, or after Back or Forward. At all other times the view is the truth.
    """
    state, address, context = session(), st.query_params.to_dict(), get_script_run_ctx()
    take_edits()
    state.train.refuse_wishes(fresh_refusal())
    has_come_from_another = state.open not in (None, view)
    if address and (state.open is not view or (context and context.is_history_navigation)):
        view.adopt(address)
    state.open = view
    view.settle()
    script = {"subject": view.subject, "arrival": None}
    if has_come_from_another:
        # Streamlit would first write it under the last page's path, where Back would then find it.
        state.written, state.arrivals = view.address(), state.arrivals + 1
        script |= {"arrival": str(state.arrivals), "address": urlencode(state.written)}
    else:
        write_address()
    st.components.v2.component("lab_page", js=static("page.js"))(key="page-script", data=script)
    return view


def write_address() -> None:
    state = session()
    address = state.open.address() if state.open else {}
    if address != st.query_params.to_dict() or address != state.written:
        st.query_params.from_dict(address)
    state.written = address


def setter(view: View, name: str) -> Callable[[Any], None]:
    return lambda value: setattr(view, name, value)
