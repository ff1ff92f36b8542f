"""A lesson's exercise: the command that writes it, and a button that checks it."""

import streamlit as st

from cartpole_core.agents.registry import agent_title, get_agent
from cartpole_core.agents.yours.exercises import EXERCISES
from cartpole_core.charts.overlay import TRAINING, Style, overlay_chart, overlay_of
from cartpole_core.course import checking
from cartpole_core.course.syllabus import Lesson
from cartpole_core.errors import LabError
from cartpole_core.experiments.kinds import Experiment
from cartpole_core.program import program
from cartpole_core.ui.live import live_part
from cartpole_core.ui.views.lookup import find, history_of
from cartpole_core.ui.widgets import layout
from cartpole_core.ui.widgets.controls import menu
from cartpole_core.ui.widgets.plot import plot
from cartpole_core.ui.widgets.verdict import training_progress


def _begin(twin: str, key: str | None) -> None:
    if before := st.session_state.pop(f"check {twin}", None):
        checking.drop(before)
    if key is None:
        raise LabError("There is no such agent of yours yet. Run the command above first.")
    st.session_state[f"check {twin}"] = checking.begin_check(key)


def _experiments(check: checking.Check) -> list[Experiment]:
    return list(filter(None, (find(job.id) for job in check.jobs)))


def _result(check: checking.Check) -> bool:
    """Returns whether it is still training."""
    experiments = _experiments(check)
    if is_live := any(each.is_live for each in experiments):
        training_progress(experiments, "Its functions are right. Training it beside ours")
    else:
        with layout.explained():
            passed, sentences = checking.finding_of(check)
            layout.notice(" ".join(sentences[1:]), "good" if passed else "warning", lead=sentences[0])
            if get_agent(check.key).source != check.source:
                layout.small_print("The file has changed since this check.")
    if experiments:
        overlay = overlay_of([history_of(each) for each in experiments], Style(TRAINING))
        plot(overlay_chart(overlay), "check chart", "Your agent beside ours", height=270, view=check.jobs[0].id)
        layout.small_print(overlay.caption)
    return is_live


def exercise_panel(lesson: Lesson) -> None:
    twins = {key: agent_title(key) for key in lesson.agents if key in EXERCISES}
    if not twins:
        return
    with st.expander("Write it yourself", key=f"exercise {lesson.key}", on_change="rerun") as folded:
        if not folded.open:
            return
        twin = menu("Algorithm", twins, f"twin {lesson.key}", "The one to write.") if len(twins) > 1 else min(twins)
        functions = ", ".join(f"`{name}`" for name in EXERCISES[twin].cases)
        st.markdown(
            f"In a terminal, in the folder from which this dashboard was started, this writes the algorithm in plain "
            f"NumPy, with these left for you: {functions}. Without `--exercise` it writes the whole solution."
        )
        st.code(f"{program()} new-agent my-{twin} --from {twin} --exercise", None, wrap_lines=True)
        yours = checking.agents_from(twin)
        key = next(iter(yours), None)
        if len(yours) > 1:
            key = menu("Your agent", {each: each for each in yours}, f"yours {twin}", "Those in your agents folder.")
        layout.small_print("A check tries each function on small cases, and then trains it beside 100 seeds of ours.")
        if st.button("Check my agent", icon=":material/fact_check:"):
            with layout.explained(), st.spinner("Trying its functions"):
                _begin(twin, key)
        if (check := st.session_state.get(f"check {twin}")) and check.key == key:
            live_part(lambda: _result(check), any(each.is_live for each in _experiments(check)))
