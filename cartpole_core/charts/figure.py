"""What all charts share.

A figure is the plain dict that `plotly.graph_objects.Figure` takes. Building one through Plotly's
classes checks every property, which costs more than all the rest of a live update.
"""

import base64
import html
import json
from typing import Any

import numpy as np

from cartpole_core.analysis.curves import Band
from cartpole_core.charts.colours import GREEN, translucent

Figure = dict[str, Any]
Trace = dict[str, Any]

COLOUR_BAR = {"thickness": 10, "outlinewidth": 0}


def text(words: str) -> str:
    """Plotly reads some HTML in labels, and a user's words must stay words."""
    return html.escape(words, quote=False)


def axis(title: str, **more: Any) -> dict[str, Any]:
    return {"title": {"text": title, "standoff": 6}, "automargin": True, "zeroline": False, **more}


def figure(traces: list[Trace], x_axis: dict[str, Any], y_axis: dict[str, Any], **layout: Any) -> Figure:
    return {
        "data": traces,
        "layout": {
            "xaxis": x_axis,
            "yaxis": y_axis,
            "margin": {"l": 48, "r": 12, "t": 12, "b": 40},
            "hovermode": "x unified",
            "hoverlabel": {"namelength": -1},
            "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"},
            **layout,
        },
    }


def line(name: str, x: Any, y: Any, colour: str, width: float = 2, dash: str = "solid", **more: Any) -> Trace:
    """`uid` is how Plotly remembers that a user hid a trace."""
    return {
        "type": "scatter",
        "mode": "lines" if len(x) > 1 else "markers",
        "name": name,
        "uid": "t" + name.encode().hex(),
        "x": x,
        "y": y,
        "line": {"color": colour, "width": width, "dash": dash},
        "yhoverformat": ",.4~g",
        **more,
    }


def shading(name: str, band: Band, colour: str, **more: Any) -> Trace:
    x, y = np.concatenate([band.x, band.x[::-1]]), np.concatenate([band.high, band.low[::-1]])
    fill = {"fill": "toself", "fillcolor": translucent(colour, 0.18), "hoverinfo": "skip"}
    return line(name, x, y, colour, width=0, **fill, **more)


def heat_map(x: Any, y: Any, z: np.ndarray, name: str, **more: Any) -> Trace:
    return {
        "type": "heatmap",
        "x": x,
        "y": y,
        "z": z,
        "colorscale": "Viridis",
        "hoverongaps": False,
        "colorbar": {**COLOUR_BAR, "title": {"text": name, "side": "right"}},
        "hovertemplate": f"%{{x}}, %{{y}}<br>{name}: %{{z:.1f}}<extra></extra>",
        **more,
    }


def level(y: float, label: str, colour: str = GREEN, axes: str = "") -> dict[str, Any]:
    """A labelled horizontal line, as a layout shape."""
    return {
        "type": "line",
        "xref": "x domain",
        "x0": 0,
        "x1": 1,
        "yref": f"y{axes}",
        "y0": y,
        "y1": y,
        "line": {"color": colour, "width": 1, "dash": "dash"},
        "label": {"text": label, "textposition": "end", "yanchor": "top", "font": {"color": colour, "size": 11}},
    }


def _encode(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    # Plotly's typed arrays: a twentieth of the cost of lists, and they can hold NaN.
    kind = "f4" if value.dtype.kind == "f" and np.nanmax(np.abs(value), initial=0) < 1e7 else "f8"
    data = base64.b64encode(value.astype(f"<{kind}").tobytes()).decode()
    shape = {"shape": ",".join(map(str, value.shape))} if value.ndim > 1 else {}
    return {"dtype": kind, "bdata": data, **shape}


def to_json(chart: Figure) -> str:
    return json.dumps(chart, default=_encode, allow_nan=False)
