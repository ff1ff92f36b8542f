"""Learn: a short course, in which each lesson ends with a real experiment."""

import streamlit as st

from cartpole_core.program import NAME, program
from cartpole_core.ui import learn
from cartpole_core.ui.challenges import challenge_list
from cartpole_core.ui.exercise import exercise_panel
from cartpole_core.ui.session import open_view, session
from cartpole_core.ui.widgets import layout

view = open_view(session().learn)
learn.lesson_list(view)
if (lesson := view.lesson) is None:
    layout.heading("Challenges", "Each opens the Train page with only some settings free.")
    challenge_list()
    st.stop()

layout.heading(lesson.title)
layout.warnings(view.problems)
reading, doing = st.columns(2, gap="large")
with reading:
    st.markdown(lesson.text.replace(NAME, program()))
    if lesson.extra:
        learn.worked_example(lesson.extra)
with doing:
    learn.picture(lesson)
    with st.container(border=True):
        learn.prediction(lesson)
    learn.next_button(view)
learn.code_panel(lesson)
exercise_panel(lesson)
