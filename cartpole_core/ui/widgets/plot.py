"""The chart, a browser component that updates in place."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from cartpole_core.charts.figure import Figure, to_json
from cartpole_core.server.routes import PLOTLY_PATH
from cartpole_core.ui.widgets.layout import static

Handler = Callable[[dict[str, Any]], None]


def on_event(key: str, event: str, handler: Handler | None) -> Callable[[], None]:
    def handle() -> None:
        if handler and (details := st.session_state[key].get(event)):
            handler(details)

    return handle


def plot(
    figure: Figure,
    key: str,
    label: str,
    *,
    height: int = 340,
    view: object = "",
    on_click: Handler | None = None,
    follow: dict[str, Any] | None = None,
) -> None:
    """Zoom is kept while `view` stays the same.

    With `follow`, a cursor tracks the player through `follow["last"]` steps, of which `follow["window"]` are in view.
    """
    data = {
        "figure": to_json(figure),
        "plotly": PLOTLY_PATH,
        "label": label,
        "height": height,
        "view": f"view {view}",
        "clickable": on_click is not None,
        "follow": follow,
    }
    # Plotly styles its charts from the document, which a shadow root would shut out.
    mount = st.components.v2.component("lab_plot", js=static("plot.js"), isolate_styles=False)
    mount(key=key, data=data, on_click_change=on_event(key, "click", on_click))
