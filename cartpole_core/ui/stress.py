"""The Stress page's parts."""

from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from cartpole_core.analysis.replays import Start, replay
from cartpole_core.analysis.stress import (
    ENDURANCE_EPISODES,
    ENDURANCE_STEPS,
    EPISODES,
    USUAL_RANGES,
    StressMap,
    Study,
    telling_episode,
)
from cartpole_core.analysis.verdict import count
from cartpole_core.analysis.wording import physics_in_words, practice_in_words, task_in_words
from cartpole_core.charts.colours import PLAYER_COLOURS
from cartpole_core.charts.stressing import endurance_chart, is_on_map, stress_chart
from cartpole_core.settings import Values, fields
from cartpole_core.ui.live import live_part
from cartpole_core.ui.session import setter
from cartpole_core.ui.views.lineup import Pick, names_of
from cartpole_core.ui.views.stress import SIDE, StressView
from cartpole_core.ui.widgets import layout
from cartpole_core.ui.widgets.controls import choice
from cartpole_core.ui.widgets.player import Clip, player
from cartpole_core.ui.widgets.plot import plot
from cartpole_core.ui.widgets.slider import range_sliders, slider
from cartpole_core.world.task import OFF_TRACK, TIME_LIMIT, Physics

_SLICE_SECONDS = 0.45


def grid_controls(view: StressView) -> None:
    titles = {name: fields(Physics)[name].label for name in USUAL_RANGES}
    for place, label in enumerate(("Across", "Up")):
        choose = partial(view.set_axis, place)
        choice(label, titles, view.axes[place], f"stress {label}", choose, help="A physics setting to vary.")
    with st.expander("Size and ranges", key="stress ranges", on_change="rerun") as folded:
        if folded.open:
            slider(SIDE, view.side, "stress side", setter(view, "side"))
            slider(EPISODES, view.episodes, "stress episodes", setter(view, "episodes"))
            for name in view.axes:
                choose_range = partial(view.set_range, name)
                range_sliders(
                    fields(Physics)[name], view.range_of(name), view.usual_range(name), f"stress {name}", choose_range
                )


def _subjects(view: StressView) -> dict[str, Pick]:
    picks = view.lineup.picks
    return {name: pick for name, pick in zip(names_of(picks, in_full=True), picks, strict=True) if pick.policy}


def _work_on(studies: list[Study], draw: Any) -> None:
    """Draws after each slice of work, with progress and a Stop button until it is done."""
    state, identity = st.session_state, [id(study) for study in studies]

    def is_working() -> bool:
        return state.get("stopped studies") != identity and not all(study.is_done for study in studies)

    def work() -> None:
        waiting = [study for study in studies if not study.is_done]
        for study in waiting if is_working() else []:
            study.work(_SLICE_SECONDS / len(waiting))

    def part() -> bool:
        if not has_worked:
            work()
        has_worked.clear()
        share = sum(study.done for study in studies) / sum(study.parts for study in studies)
        with st.container(horizontal=True, vertical_alignment="center"):
            if share < 1:
                st.progress(share, f"{'Testing' if is_working() else 'Stopped'}: {share:.0%}")
                stopped = identity if is_working() else None
                st.button("Stop" if stopped else "Go on", on_click=lambda: state.update({"stopped studies": stopped}))
        draw()
        return is_working()

    work()  # A small map is done by now, and needs no progress bar.
    has_worked = [True]
    live_part(part, is_working(), _SLICE_SECONDS + 0.1)


def _map_caption(pick: Pick, study: StressMap) -> str:
    trained = {name: getattr(study.task.physics, name) for name in study.axes}
    rest = task_in_words(study.task.with_physics({name: getattr(Physics(), name) for name in trained}))
    episodes = count(study.start.episodes, "test episode")
    sentences = [
        f"Each cell is the mean of {episodes}, with {pick.experiment.recipe.judge} play.",
        "" if study.is_done else "Pale cells are only a guess from the nearest result so far.",
        f"It trained with {practice}." if (practice := practice_in_words(pick.experiment.recipe)) else "",
        f"In every cell: {rest}." if rest else "",
        ""
        if is_on_map(study, [*trained.values()])
        else f"Its own task is outside this map: {physics_in_words(trained)}.",
    ]
    return " ".join(filter(None, sentences))


def maps_panel(view: StressView) -> None:
    subjects = _subjects(view)
    studies = {name: view.map_of(pick) for name, pick in subjects.items()}

    def choose(click: dict[str, Any]) -> None:
        view.choose_cell(click["x"], click["y"])

    def draw() -> None:
        boxes = [box for _ in range(0, len(subjects) + 1, 2) for box in st.columns(2, gap="medium")]
        replay_box = boxes.pop(1)  # at the top, however many maps there are
        for number, (name, study) in enumerate(studies.items()):
            with boxes[number]:
                part = "the map" if study.is_done else "the cells so far"
                passes = (
                    f"passes {study.share_passed:.0%} of {part}" if np.isfinite(study.means).any() else "a first sketch"
                )
                layout.heading(name, passes, level=3)
                chart = stress_chart(study, list(view.cell.values()), subjects[name].experiment.recipe.randomise)
                plot(chart, f"stress map {number}", "Stress map", height=380, view=study.axes, on_click=choose)
                layout.small_print(_map_caption(subjects[name], study))
        with replay_box:
            _cell_replay(subjects, view.cell, view.episodes)

    _work_on(list(studies.values()), draw)


def _cell_replay(subjects: dict[str, Pick], cell: Values, episodes: int) -> None:
    if not cell:
        layout.notice(
            "The policy plays under each cell's physics, with no retraining. Yellow scores the most, and purple "
            "next to nothing. A dot marks a cell whose mean reaches the pass mark.",
            lead="Click a cell to watch it.",
        )
        return
    layout.heading(physics_in_words(cell), level=3)
    clips, sentences = [], []
    for name, pick in subjects.items():
        recipe, among = pick.experiment.recipe, Start(pick.run.seed, episodes=episodes)
        task = recipe.task.with_physics(cell)
        start, mean, short = telling_episode(pick.policy, task, among, recipe.samples)
        clips.append(Clip(name, replay(pick.policy, task, start, recipe.samples)))
        verdict = f"passes, with a mean of {mean:.1f}. This is its median episode."
        if mean < task.pass_mark:
            verdict = f"fails, with a mean of {mean:.1f}. This is the median of the {short} that fell short."
        sentences.append(f"{name}: it {verdict}")
    player(clips, "stress player")
    for sentence in sentences:
        layout.small_print(sentence)


def endurance_panel(view: StressView) -> None:
    subjects = _subjects(view)
    studies = {name: view.endurance_of(pick) for name, pick in subjects.items()}
    layout.small_print(
        f"{ENDURANCE_EPISODES} episodes each, with the time limit lifted to {ENDURANCE_STEPS:,} steps. "
        "A policy that drifts slowly passes the ordinary test, and ends here."
    )

    for name, pick in subjects.items():
        if changes := task_in_words(pick.experiment.recipe.task):
            layout.small_print(f"{name} plays as it was trained: {changes}.")

    def draw() -> None:
        lines = [
            (name, colour, study.lengths, ENDURANCE_STEPS * study.done // study.parts)
            for (name, study), colour in zip(studies.items(), PLAYER_COLOURS, strict=False)
        ]
        plot(endurance_chart(lines), "endurance", "Share of episodes still going")
        rows = []
        for name, study in studies.items():
            up, off = study.endings[TIME_LIMIT], study.endings[OFF_TRACK]
            rows.append(
                [
                    name,
                    *map(str, (up, off, ENDURANCE_EPISODES - up - off)),
                    f"{np.median(study.lengths):,.0f}",
                    f"{study.share_on_goal:.0%}",
                ]
            )
        layout.table(
            ["Policy", "Still going", "Drifted off the track", "Pole fell", "Median length", "Steps on the goal"], rows
        )

    _work_on(list(studies.values()), draw)
