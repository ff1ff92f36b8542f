"""Redrawing a part of a page while something runs."""

from collections.abc import Callable

import streamlit as st

from cartpole_core.jobs.pool import shared_pool
from cartpole_core.ui.session import write_address


def live_part(draw: Callable[[], bool], is_live: bool, fastest: float = 0.25) -> None:
    """Redraws a part of the page while it is live, and the whole page once that changes.

    `draw` returns whether it is still live. A busy server redraws less often.
    """
    interval = min(max(fastest, 0.1 * shared_pool().job_count), 2.0)
    is_with_the_page = [True]

    @st.fragment(run_every=interval if is_live else None)
    def part() -> None:
        if not is_with_the_page:  # A control in this part reruns it alone.
            write_address()
        is_with_the_page.clear()
        if draw() != is_live:
            st.rerun()

    part()
