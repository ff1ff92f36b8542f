"""What every page shares: its frame, and ways to show text that keep it text."""

import html
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from typing import Literal

import streamlit as st

from cartpole_core.errors import LabError

_REPORT_SECONDS = 8


@cache
def static(name: str) -> str:
    return (files("cartpole_core.ui") / "static" / name).read_text("utf-8")


@contextmanager
def frame_page() -> Iterator[None]:
    logo = static("logo.svg")
    st.set_page_config("CartPole Lab", static("icon.svg"), layout="wide", initial_sidebar_state="auto")
    st.logo(logo, size="large")
    st.html(f"<style>{static('page.css')}</style>")
    with explained():
        yield


@contextmanager
def explained() -> Iterator[None]:
    """Shows an error that the user can put right, and lets the page go on after the block."""
    try:
        yield
    except LabError as error:
        notice(str(error), "error")


def reporting(action: Callable[..., object]) -> Callable[..., None]:
    """A callback runs before the page, so its error is left for `show_reported`."""

    def run(*arguments: object) -> None:
        st.session_state.pop("reported", None)
        try:
            action(*arguments)
        except LabError as error:
            st.session_state.reported = str(error), time.monotonic()

    return run


def show_reported() -> None:
    """It stays a while, since a live page redraws before anyone could read it."""
    problem, since = st.session_state.get("reported", ("", 0))
    with st.container():
        if problem and time.monotonic() - since < _REPORT_SECONDS:
            notice(problem, "error")


def show_fault(error: Exception) -> bool:
    """The last resort: a sentence on the page, and the traceback in the server's log."""
    if isinstance(error, LabError):
        notice(str(error), "error")
    else:
        logging.getLogger(__name__).error("A page failed", exc_info=error)
        notice("Something went wrong on this page. Your experiments are safe: reload to go on.", "error")
    return True


# These take plain text. Streamlit's own take Markdown, which a name or a file could abuse.


def notice(text: str, kind: Literal["info", "good", "warning", "error"] = "info", lead: str = "") -> None:
    role = "alert" if kind == "error" else "status"
    start = f"<strong>{html.escape(lead)}</strong> " if lead else ""
    st.html(f'<div class="lab-notice lab-{kind}" role="{role}">{start}{html.escape(text)}</div>')


def warnings(sentences: Sequence[str], lead: str = "") -> None:
    with st.container():  # so that what follows keeps its place
        for sentence in dict.fromkeys(sentences):
            notice(sentence, "warning", lead)


def heading(title: str, subtitle: str = "", level: int = 1, mark: str = "") -> None:
    after = "".join(f"<{tag}>{html.escape(text)}</{tag}>" for tag, text in (("p", subtitle), ("mark", mark)) if text)
    st.html(f'<div class="lab-heading"><h{level}>{html.escape(title)}</h{level}>{after}</div>')


def findings(found: Sequence[str], remarks: Sequence[str]) -> None:
    """A line for each finding, and the remarks on them."""
    lines = "".join(f"<h3>{html.escape(each)}</h3>" for each in found)
    st.html(f'<div class="lab-findings">{lines}<p>{html.escape(" ".join(remarks))}</p></div>')


def paragraph(text: str) -> None:
    st.html(f'<p class="lab-text">{html.escape(text)}</p>')


def small_print(text: str) -> None:
    st.html(f'<p class="lab-small">{html.escape(text)}</p>')


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """A small table whose first column names the rows."""
    top = "".join(f"<th>{html.escape(cell)}</th>" for cell in header)
    body = "".join("<tr>" + "".join(f"<td>{html.escape(cell)}</td>" for cell in row) + "</tr>" for row in rows)
    st.html(f'<div class="lab-table"><table><thead><tr>{top}</tr></thead><tbody>{body}</tbody></table></div>')


def cards(figures: Sequence[tuple[str, str, str]]) -> None:
    """A row of figures, each a label, a value and a line of explanation."""
    cells = "".join(
        "<div><span>{}</span><b>{}</b><span>{}</span></div>".format(*map(html.escape, card)) for card in figures
    )
    st.html(f'<div class="lab-figures">{cells}</div>')


def phone_hint(text: str) -> None:
    """Shown only where the sidebar starts out hidden."""
    st.html(f'<p class="lab-small lab-phone">{html.escape(text)}</p>')
