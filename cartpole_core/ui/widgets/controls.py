"""A widget for any declared setting."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import streamlit as st
from streamlit.elements.widgets import selectbox
from streamlit.runtime.state import get_session_state

from cartpole_core.settings import Setting, Value
from cartpole_core.ui.session import session
from cartpole_core.ui.widgets.layout import reporting
from cartpole_core.ui.widgets.slider import slider

_SHORT_LIST = 10
Key = TypeVar("Key")


class _UncopiedState:
    """To read one key, `st.selectbox` copies the whole state, which makes a class for each component on the page.

    That, and collecting those classes, was a sixth of a crowded server's time.
    """

    filtered_state = st.session_state

    def __getattr__(self, name: str) -> Any:
        return getattr(get_session_state(), name)


vars(selectbox)["get_session_state"] = _UncopiedState


def bound(key: str, value: Any, on_change: Callable[[Any], None]) -> dict[str, Any]:
    """Arguments for a widget that shows `value`, which is kept elsewhere, and reports changes."""
    key = f"{type(session().open).__name__} {key}"  # On another page it is a new widget, which must be told its value.
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    return {"key": key, "on_change": lambda: on_change(st.session_state[key])}


def choice(
    label: str, titles: Mapping[Key, str], value: Key, key: str, on_change: Callable[[Key], None], **options: Any
) -> None:
    """A list that shows `value`. Only a long one can be searched by typing.

    The browser knows a choice by its title, and keeps showing that. So the title is the widget's value.
    """
    by_title = {title: each for each, title in titles.items()}

    def choose(title: str | None) -> None:
        if title in by_title:
            on_change(by_title[title])

    options |= {} if len(titles) > _SHORT_LIST else {"filter_mode": None}
    st.selectbox(
        label, list(by_title), 0 if value in titles else None, **bound(key, titles.get(value), choose), **options
    )


def menu(label: str, titles: Mapping[Key, str], key: str, help: str, first: Key | None = None, **options: Any) -> Key:
    """A choice that is kept for the session, and belongs to no view."""
    chosen = st.session_state.setdefault("menu values", {})
    value = chosen[key] if key in chosen and chosen[key] in titles else next(iter(titles)) if first is None else first
    choice(label, titles, value, key, lambda new: chosen.update({key: new}), help=help, **options)
    return value


def menu_value(key: str, first: Key) -> Key:
    """For what is drawn above its menu."""
    return st.session_state.get("menu values", {}).get(key, first)


def control(
    setting: Setting, value: Value, key: str, on_change: Callable[[Any], None], usual: Value | None = None
) -> None:
    """`usual` is what a slider resets to."""
    if setting.choices:
        choice(setting.label, {each: each for each in setting.choices}, str(value), key, on_change, help=setting.help)
    elif setting.kind is bool:
        st.toggle(setting.label, help=setting.help, **bound(key, value, on_change))
    else:
        slider(setting, value, key, on_change, usual)


def action(label: str, do: Callable[..., object], *arguments: object, icon: str = "", **options: Any) -> None:
    """A button that calls `do` before the page is drawn again. `show_reported` shows what went wrong."""
    st.button(label, icon=f":material/{icon}:" if icon else None, on_click=reporting(do), args=arguments, **options)


def download(label: str, make: Callable[[], bytes], file_name: str, key: str | None = None) -> None:
    """The file is made on the click, on another thread."""
    st.download_button(label, make, file_name, icon=":material/download:", on_click="ignore", key=key)
