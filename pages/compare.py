"""Compare: the library, honest comparisons, and files in and out."""

import streamlit as st

from cartpole_core.limits import MAX_COMPARED
from cartpole_core.ui.compare import imports, library, percentile, race, reproduce, results
from cartpole_core.ui.live import live_part
from cartpole_core.ui.session import open_view, session
from cartpole_core.ui.views.lookup import find, history_of
from cartpole_core.ui.widgets import layout

view = open_view(session().compare)
layout.heading("Compare", "Every experiment is kept here. Which solves more often, holds it, or learns sooner?")
layout.warnings(view.problems)
race.set_up_race(view)
tabs = [library.LIBRARY, library.RACE, library.IMPORT, library.BIN]
library_tab, *other_tabs = st.tabs(tabs, key="compare tab", on_change="rerun")
for tab, panel in zip(other_tabs, [race.race_panel, imports.import_panel, library.bin_panel], strict=True):
    if tab.open:
        with tab:
            panel()
            layout.show_reported()
        st.stop()

with library_tab:
    library.library_panel(view)
compared = [each for each in map(find, view.compared) if each and each.kind != "sweep"]
if len(compared) > MAX_COMPARED:
    layout.notice(f"Tick at most {MAX_COMPARED} experiments to compare them.", "warning")
    compared = []


def draw() -> bool:
    layout.show_reported()
    current = list(filter(None, (find(each.id) for each in compared)))
    if not current:
        return False
    # Asked first: if a job ends while its progress is drawn, the page must be drawn once more.
    is_live, histories = results.is_anything_live(current), [history_of(each) for each in current]
    with st.container():
        results.summary(histories)
    results.charts(histories)
    results.table(histories)
    results.downloads(current)
    if logs := [each for each in histories if each.experiment.kind == "log"]:
        percentile.normal_panel(logs)
    elif len(current) == 1 and current[0].kind != "model":
        reproduce.reproduce_panel(current[0])
    return is_live


live_part(draw, results.is_anything_live(compared), 0.4)
