"""The slider, a browser component. Unlike Streamlit's, its value can be typed and reset, and quick moves all count."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import streamlit as st

from cartpole_core.settings import Setting, Value, slider_stops
from cartpole_core.ui.widgets.layout import static

_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,. ]\d{3})+")
_FRESH_SECONDS, _REFUSAL_SECONDS = 1.5, 6


def number_text(value: Any) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.12f}".rstrip("0").rstrip(".")


@dataclass
class _Wire:
    """What the server knows of one slider."""

    setting: Setting
    on_change: Callable[[Any], None]
    turn: object = None  # of the browser's last edit that was taken
    refusal: str = ""
    taken_at: float = 0.0

    def take(self, edit: dict[str, Any]) -> None:
        """People write 0,05 and 20.000 too. Such a number is taken if only one reading of it is allowed."""
        text, self.refusal, self.taken_at = str(edit["text"]).strip().replace("−", "-"), "", time.monotonic()
        readings = [text.replace(",", "."), *([re.sub("[,. ]", "", text)] if _THOUSANDS.fullmatch(text) else [])]
        values = sorted({self.setting.check(each) for each in readings if self.setting.allows(each)})
        if text in map(number_text, values):  # as the slider itself writes it
            values = [each for each in values if number_text(each) == text]
        if len(values) == 1:
            self.on_change(values[0])
        elif values:
            self.refusal = f"“{text}” could be {' or '.join(map(number_text, values))}. Type one of those."
        else:
            self.refusal = f"“{text[:30]}” is not {self.setting.allowed}."
        self.turn = edit["turn"]

    def refused_within(self, seconds: float) -> str:
        return self.refusal if time.monotonic() - self.taken_at < seconds else ""


def _wires() -> dict[str, _Wire]:
    return st.session_state.setdefault("slider wires", {})


def take_edits() -> None:
    """Streamlit's own callbacks are lost if the next click interrupts them, so each rerun looks for edits anew."""
    for key, wire in list(_wires().items()):
        if key not in st.session_state:
            _wires().pop(key, None)
        elif (edit := st.session_state[key].get("edit")) and edit["turn"] != wire.turn:
            for other in list(_wires().values()):
                other.refusal = other.refused_within(_FRESH_SECONDS)
            wire.take(edit)


def fresh_refusal() -> str:
    """Of a value that was typed just now, as it is when the next click is what enters it."""
    refused = (wire for wire in list(_wires().values()) if wire.refused_within(_FRESH_SECONDS))
    return next((f"{wire.setting.label}: {wire.refusal}" for wire in refused), "")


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
        "refusal": wire.refused_within(_REFUSAL_SECONDS),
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


def range_sliders(
    setting: Setting, ends: Sequence[float], usual: Sequence[float], key: str, on_change: Callable[[Any], None]
) -> None:
    """One for each end. If they cross, they change places."""
    for place, word in enumerate(("from", "to")):

        def choose(value: float, other: float = ends[1 - place]) -> None:
            on_change(tuple(sorted((value, other))))

        named = replace(setting, label=f"{setting.label} {word}")
        slider(named, setting.kind(ends[place]), f"{key} {word}", choose, setting.kind(usual[place]))
