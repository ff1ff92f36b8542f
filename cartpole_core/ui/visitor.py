"""Telling the store whose page is running. Streamlit runs callbacks before any line of a page, so the store asks."""

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from cartpole_core.server.gate import VISITOR_HEADER, visitor_in
from cartpole_core.server.launch import class_passphrase
from cartpole_core.visitors import Visitor, recognisers


def _page_visitor() -> Visitor | None:
    if not (class_passphrase() and get_script_run_ctx(suppress_warning=True)):
        return None
    if header := st.context.headers.get(VISITOR_HEADER):
        st.session_state.visitor = visitor_in(header)
    # A page can outlive its connection, and must not then act as the teacher.
    return st.session_state.get("visitor", Visitor("", "Nobody"))


def recognise_visitors() -> None:
    recognisers[:] = [_page_visitor]
