"""The slider, a browser component. Unlike Streamlit's, its value can be typed and reset, and quick moves all count."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import streamlit as st

from cartpole_core.settings import Setting, Value, slider_stops
from cartpole_core.ui.widgets.layout import static

_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")


def number_text(value: Any) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.12f}".rstrip("0").rstrip(".")


@dataclass
class _Wire:
    """What the server knows of one slider."""

    setting: Setting
    on_change: Callable[[Any], None]
    turn: object = None  # of the browser's last edit that was taken
    refusal: str = ""

    def take(self, edit: dict[str, Any]) -> None:
        text, self.refusal = str(edit["text"]).strip(), ""
        number = text.replace(",", "") if _THOUSANDS.fullmatch(text) else text.replace("−", "-")
        if self.setting.allows(number):
            self.on_change(self.setting.check(number))
        else:
            self.refusal = f"“{text[:30]}” is not {self.setting.allowed}."
        self.turn = edit["turn"]


def _wires() -> dict[str, _Wire]:
    return st.session_state.setdefault("slider wires", {})


def take_edits() -> None:
    """Streamlit's own callbacks are lost if the next click interrupts them, so each rerun looks for edits anew."""
    for key, wire in list(_wires().items()):
        if key not in st.session_state:
            _wires().pop(key, None)
        elif (edit := st.session_state[key].get("edit")) and edit["turn"] != wire.turn:
            wire.take(edit)


def slider(
    setting: Setting,
    value: Value,
    key: str,
    on_change: Callable[[Any], None],
    usual: Value | None = None,
    stops: Sequence[Any] | None = None,
) -> None:
    """`usual` is what it resets to, if that is not the setting's default."""
    usual = setting.default if usual is None else usual
    wire = _wires().setdefault(key, _Wire(setting, on_change))
    wire.setting, wire.on_change = setting, on_change
    data = {
        "label": setting.label,
        "help": setting.help,
        "stops": list(map(number_text, slider_stops(setting, value, usual) if stops is None else stops)),
        "value": number_text(value),
        "usual": number_text(usual),
        "turn": wire.turn,
        "refusal": wire.refusal,
    }
    mount = st.components.v2.component("lab_slider", js=static("slider.js"), isolate_styles=False)
    mount(key=key, data=data, on_edit_change=take_edits)


def own_slider(setting: Setting, key: str, usual: Value | None = None, stops: Sequence[Any] | None = None) -> Any:
    """A slider whose value is kept for the session, and belongs to no view."""
    values = st.session_state.setdefault("slider values", {})
    value = values.setdefault(key, setting.default if usual is None else usual)
    slider(setting, value, key, lambda new: values.update({key: new}), usual, stops)
    return value


def slider_value(key: str) -> Any:
    """For a button's callback, which may run before that of an `own_slider`."""
    take_edits()
    return st.session_state["slider values"][key]
