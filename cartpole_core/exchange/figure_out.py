"""Curves as a figure for a report. Matplotlib draws it, since Plotly needs a browser to."""

import io
import textwrap
import threading
import warnings

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from cartpole_core.analysis.curves import AXIS_TITLES
from cartpole_core.charts.overlay import DASHES, Overlay

_MARKERS = "osD^vPX"  # with the six dashes, 42 curves before a pair repeats
_WIDTH, _PLOT_HEIGHT, _LINE_HEIGHT = 6.5, 3.5, 0.17  # inches
# Text stays text in a PDF or an SVG, and a name with dollar signs is no formula.
_SETTINGS = {"font.size": 9, "svg.fonttype": "none", "pdf.fonttype": 42, "text.parse_math": False}
_drawing = threading.Lock()  # Those settings belong to the whole process.


def _draw(overlay: Overlay) -> Figure:
    caption, names = textwrap.wrap(overlay.caption, 105), [textwrap.fill(each.name, 80) for each in overlay.curves]
    columns = 3 if max(map(len, names)) < 24 else 1
    legend_lines = sum(name.count("\n") + 1 for name in names) / columns + 1
    figure = Figure((_WIDTH, _PLOT_HEIGHT + _LINE_HEIGHT * (len(caption) + legend_lines)), layout="constrained")
    axes, style, lines = figure.subplots(), overlay.style, []
    for number, (_, _, colour, band) in enumerate(overlay.curves):
        look = {"color": colour, "linewidth": 1.4, "marker": _MARKERS[number % len(_MARKERS)], "markersize": 4}
        places = (0.03 * number % 0.15, 0.15) if len(band.x) > 1 else None
        lines += axes.plot(band.x, band.centre, dashes=DASHES[number % len(DASHES)], markevery=places, **look)  # type: ignore[arg-type]
        if len(band.seeds) > 1:
            axes.fill_between(band.x, band.low, band.high, color=colour, alpha=0.16, linewidth=0)
    for mark in overlay.pass_marks:
        axes.axhline(mark, color="grey", linewidth=0.6, zorder=1)
        axes.annotate(
            f"pass mark {mark:g}", (0, mark), (3, -9), ("axes fraction", "data"), "offset points", color="grey"
        )
    axes.set(xlabel=AXIS_TITLES[style.against], ylabel=overlay.y_title)
    for side, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        if style.is_log(side):
            axes.set(**{f"{side}scale": "log"})
            axis.set_minor_formatter("")
        elif axis.get_data_interval()[0] >= 0:
            axes.set(**{f"{side}lim": (0, None)})
        axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)
    figure.legend(lines, names, loc="outside upper left", ncols=columns, frameon=False, handlelength=4)
    figure.supxlabel("\n".join(caption), x=0.01, ha="left", fontsize=8)
    return figure


def figure_bytes(overlay: Overlay, extension: str) -> bytes:
    file = io.BytesIO()
    with _drawing, matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings(
            "ignore", "Glyph .* missing"
        )  # A box is drawn in its place, and an SVG keeps the letter.
        _draw(overlay).savefig(file, format=extension.removeprefix("."), dpi=200)
    return file.getvalue()
