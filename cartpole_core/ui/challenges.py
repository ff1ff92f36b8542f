"""Challenges on the pages: their list under Learn, and the banner of the one that Train has open."""

import streamlit as st

from cartpole_core.course.attempts import best_of, goal_in_words, graded, result_of
from cartpole_core.course.challenges import Challenge, all_challenges
from cartpole_core.experiments.kinds import Experiment
from cartpole_core.ui.session import session
from cartpole_core.ui.views.train import TrainView
from cartpole_core.ui.widgets import layout


def _best_in_words(challenge: Challenge) -> str:
    if (best := best_of(challenge)) is None:
        return ""
    result = graded(challenge, best.figure)
    grade = "on par" if result.is_on_par else "a pass" if result.passes else "not a pass yet"
    return f"Best so far: {challenge.measured.text(best.figure)}, {grade}."


def _open(challenge: Challenge, link: dict[str, str]) -> None:
    session().train.adopt({"challenge": challenge.key} | link)
    st.switch_page("pages/train.py")


def challenge_list() -> None:
    found, problems = all_challenges()
    layout.warnings(problems)
    boxes = [box for _ in range(0, len(found), 2) for box in st.columns(2, border=True)]
    for box, challenge in zip(boxes, found.values(), strict=False):
        with box:
            layout.heading(challenge.title, _best_in_words(challenge), level=3)
            layout.paragraph(challenge.story)
            layout.small_print(goal_in_words(challenge))
            with st.container(horizontal=True):
                if st.button("Take it on", f"take {challenge.key}", type="primary"):
                    _open(challenge, {})
                if (best := best_of(challenge)) and st.button("Open the best", f"best {challenge.key}"):
                    _open(challenge, best.link)


def banner(view: TrainView, challenge: Challenge, shown: Experiment | None) -> None:
    is_marked = shown is not None and not shown.is_live
    with st.container(border=True):
        heading = st.container(horizontal=True, vertical_alignment="center")
        if shown and is_marked:
            with st.spinner("Marking it"):
                result = result_of(challenge, shown)
        else:
            result = None
        if result:
            figure = (
                "Too few seeds solved it"
                if result.figure is None
                else challenge.measured.outcome.format(challenge.measured.text(result.figure))
            )
            lead = "On par!" if result.is_on_par else "Passed!" if result.passes else "Not yet."
            layout.notice(f"{figure}. {goal_in_words(challenge)}", "good" if result.passes else "warning", lead)
        else:
            unmarked = " Only an attempt that runs to its end is marked." * is_marked
            layout.paragraph(f"{challenge.story} {goal_in_words(challenge)}{unmarked}")
        with heading:
            layout.heading(f"Challenge: {challenge.title}", _best_in_words(challenge), level=3)
            if challenge.hint:
                with st.popover("Hint", type="tertiary"):
                    layout.paragraph(challenge.hint)
            st.button("Leave it", on_click=view.leave_challenge, type="tertiary", help="Unlocks every setting.")
