from streamlit.runtime.state import SessionState
from streamlit.testing.v1 import AppTest


def test_a_list_copies_no_state_and_may_still_be_empty(monkeypatch):
    def page():
        import streamlit as st

        from cartpole_core.ui.widgets.controls import choice

        st.session_state.copies_before = len(st.session_state.copies)
        choice("Fruit", {1: "apple", 2: "pear"}, 2, "fruit", print)
        choice("Nut", {1: "hazel"}, None, "nut", print)
        st.session_state.copies_after = len(st.session_state.copies)

    copies, copy, test = [], SessionState.filtered_state.fget, AppTest.from_function(page, default_timeout=60)
    monkeypatch.setattr(SessionState, "filtered_state", property(lambda state: copies.append(1) or copy(state)))
    test.session_state.copies = copies
    assert [each.value for each in test.run().selectbox] == ["pear", None]
    assert test.session_state.copies_after == test.session_state.copies_before
