"""The Learn page's parts."""

import streamlit as st

from cartpole_core.analysis.verdict import as_text
from cartpole_core.charts.comparing import solved_chart
from cartpole_core.charts.overlay import Style, overlay_chart, overlay_of
from cartpole_core.course.examples import WORDS, words_captions, words_episode, worked_update
from cartpole_core.course.syllabus import MEASURES, Lesson, all_lessons
from cartpole_core.experiments.kinds import Experiment
from cartpole_core.store import open_store
from cartpole_core.ui.live import live_part
from cartpole_core.ui.views.learn import CHALLENGES, LearnView
from cartpole_core.ui.views.lookup import find, history_of
from cartpole_core.ui.widgets import layout
from cartpole_core.ui.widgets.controls import action, bound
from cartpole_core.ui.widgets.player import Clip, map_of, player
from cartpole_core.ui.widgets.plot import plot
from cartpole_core.ui.widgets.setup_form import open_in_train
from cartpole_core.ui.widgets.slider import own_slider
from cartpole_core.ui.widgets.verdict import training_progress


def lesson_list(view: LearnView) -> None:
    titles = {each.key: f"{number}\\. {each.title}" for number, each in enumerate(all_lessons().values(), 1)}
    titles[CHALLENGES] = ":material/trophy: **Challenges**"
    st.sidebar.radio("Lessons", titles, format_func=titles.__getitem__, **bound("lesson list", view.key, view.go_to))


def _live_cart() -> None:
    word = st.pills("Pick a word, and watch what it stands for", WORDS, default="State", required=True, wrap=True)
    captions = words_captions(word or "State")
    player([Clip("A policy at work", words_episode())], "words player", captions=captions, speed=0.1)


def picture(lesson: Lesson) -> None:
    """Something to watch and to move, beside the text."""
    if (demo := lesson.demo) is None:
        _live_cart()
        return
    value = own_slider(demo.setting, f"demo {lesson.key}", demo.start, demo.stops)
    with st.spinner("Training one seed"), layout.explained():
        clips = [
            Clip(
                f"{label}: {each.mean:.0f} on average",
                each.episode,
                map_of(each.policy, each.episode, value=demo.value_map),
            )
            for label, each in demo.trials(value).items()
        ]
        player(clips, "lesson player")
    layout.small_print(demo.says)


def worked_example(agent: str) -> None:
    worked = worked_update(agent)
    layout.heading("One update, with real numbers", level=3)
    st.text(worked.before)
    layout.table(worked.header, worked.rows)
    st.text(worked.after)


def code_panel(lesson: Lesson) -> None:
    if lesson.code:
        with st.expander("The real code", key=f"code {lesson.key}", on_change="rerun") as folded:
            for title, source in lesson.listings.items() if folded.open else ():
                layout.small_print(title)
                st.code(source, "python")


def _experiments(lesson: Lesson) -> list[Experiment]:
    found = [find(each) for each in st.session_state.get(f"ran {lesson.key}", [])]
    return list(filter(None, found)) if all(found) else []


def _run(lesson: Lesson) -> None:
    open_store().library.drop_drafts(st.session_state.get(f"ran {lesson.key}", []))
    st.session_state[f"guessed {lesson.key}"] = st.session_state.get(f"guess {lesson.key}")
    st.session_state[f"ran {lesson.key}"] = [job.id for job in lesson.run()]


def _answer(lesson: Lesson, guess: str | None, experiments: list[Experiment]) -> None:
    histories, is_live = [history_of(each) for each in experiments], any(each.is_live for each in experiments)
    with st.container(key="answer"):
        if is_live:
            training_progress(experiments)
        else:
            right = lesson.options[lesson.correct]
            lead = "" if guess is None else "**You were right.** " if guess == right else "**Not quite.** "
            st.markdown(lead + lesson.answer)
            rows = [
                [
                    each.experiment.name,
                    *(as_text(MEASURES[name][1](each), int(name.endswith("mean"))) for name in lesson.figures),
                ]
                for each in histories
            ]
            layout.table(["", *(MEASURES[name][0] for name in lesson.figures)], rows)
    if lesson.chart == "seeds":
        plot(solved_chart(experiments), "lesson chart", lesson.title, height=250, view=lesson.key)
        layout.small_print(
            "Each stair is one more seed solving the task. Any at the far left began with a lucky guess."
        )
    elif lesson.chart:
        overlay = overlay_of(histories, Style(lesson.chart))
        plot(overlay_chart(overlay), "lesson chart", lesson.title, height=270, view=lesson.key)
        layout.small_print(overlay.caption)


def prediction(lesson: Lesson) -> None:
    layout.heading("Predict, then find out", level=3)
    st.markdown(lesson.question)
    st.radio(
        lesson.question,
        lesson.options,
        None,
        key=f"guess {lesson.key}",
        label_visibility="collapsed",
        persist_state="session",
    )
    with st.container(horizontal=True):
        action("Run the experiment", _run, lesson, icon="play_arrow", type="primary")
        if st.button("Open it in Train", help="With the last of this lesson's set-ups, to change as you like."):
            open_in_train(list(lesson.setups.values())[-1])

    def draw() -> bool:
        layout.show_reported()
        if experiments := _experiments(lesson):
            _answer(lesson, st.session_state.get(f"guessed {lesson.key}"), experiments)
        return any(each.is_live for each in experiments)

    live_part(draw, any(each.is_live for each in _experiments(lesson)))


def next_button(view: LearnView) -> None:
    titles = view.titles()
    following = list(titles)[list(titles).index(view.key) + 1]
    action(f"Next: {titles[following]}", view.go_to, following, icon="arrow_forward", icon_position="right")
