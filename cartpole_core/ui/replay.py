"""The Replay page's parts: what to play, and the views inside the policy."""

from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

import streamlit as st

from cartpole_core.analysis.policy_map import PolicyMap
from cartpole_core.analysis.step_table import Columns, joined, step_table
from cartpole_core.analysis.wording import task_in_words
from cartpole_core.charts.colours import PLAYER_COLOURS
from cartpole_core.charts.inside import OPINIONS, episode_chart, strips_of, weights_chart
from cartpole_core.charts.maps import map_meaning
from cartpole_core.exchange.gif import episode_gif, learning_gif
from cartpole_core.experiments.judging import TEST_EPISODES
from cartpole_core.experiments.recipes import GREEDY, SAMPLED
from cartpole_core.policies.episode import Episode
from cartpole_core.policies.forms import Network, always_samples, from_bytes, has_chances, has_values
from cartpole_core.settings import Setting
from cartpole_core.store import open_store
from cartpole_core.ui.session import setter
from cartpole_core.ui.views.lineup import Pick
from cartpole_core.ui.views.replay import NEW, SHOVE_SIZE, ReplayView, Showing
from cartpole_core.ui.widgets import layout
from cartpole_core.ui.widgets.controls import action, choice, download, menu, menu_value
from cartpole_core.ui.widgets.player import MAP_KINDS, Clip, map_of, player
from cartpole_core.ui.widgets.plot import plot
from cartpole_core.ui.widgets.slider import own_slider, slider
from cartpole_core.world.task import OFF_TRACK

_EPISODES = {
    "typical": "A typical test episode",
    "best": "The best test episode",
    "worst": "The worst test episode",
    NEW: "A new start",
}
_WINDOW = 60  # steps: few enough to tell each push from the next


def scene_controls(view: ReplayView) -> None:
    lead = view.lineup.picks[0]
    help = f"Ranked among the first player's {TEST_EPISODES} test episodes. Every player gets that start."
    choice("Episode", _EPISODES, view.episode, "episode", setter(view, "episode"), help=help)
    if view.episode == NEW:
        action("Another start", setter(view, "start_number"), view.start_number + 1)
    if always_samples(policy := from_bytes(lead.policy)):
        layout.small_print("This policy always samples its pushes.")
    elif has_chances(policy):
        judge, titles = lead.experiment.recipe.judge, {GREEDY: "Greedy", SAMPLED: "Sampled"}
        help = f"Greedy takes the likelier push, and sampled draws it by its chance. This was judged {judge}."
        choice("Pushes", titles, view.pushes or judge, "pushes", setter(view, "pushes"), help=help)


def _scene_in_words(showings: list[Showing]) -> str:
    task = showings[0].pick.experiment.recipe.task
    ways = ["sampled" if each.sample or always_samples(from_bytes(each.pick.policy)) else "greedy" for each in showings]
    each_way = ", ".join(f"{number} {way}" for number, way in enumerate(ways, 1))
    play = f", with {ways[0]} play." if len(set(ways)) == 1 else f". Players: {each_way}."
    sentences = [(task_in_words(task) or "Standard physics") + play]
    for number, each in enumerate(showings, 1):
        if (own := each.pick.experiment.recipe.task) != task:
            sentences.append(f"Player {number} was trained with {task_in_words(own) or 'standard physics'}.")
    return " ".join(sentences)


def _maps(showings: list[Showing]) -> list[PolicyMap]:
    """All on the same axes: those that were chosen, or else those that tell most of the first player."""
    usual = map_of(showings[0].pick.policy, showings[0].episode).axes
    across = menu_value("map across", usual[0])
    up = next(each for each in (menu_value("map up", usual[1]), *usual) if each != across)
    return [map_of(each.pick.policy, each.episode, (across, up), menu_value("replay map", False)) for each in showings]


def _checkpoint_slider(view: ReplayView, lead: Pick, is_alone: bool) -> None:
    steps = [each.step for each in lead.checkpoints]
    if len(steps) > 1:
        label = "Checkpoint (training steps)" if is_alone else "Player 1's checkpoint"
        setting = Setting(label, "Slide to watch the policy take shape.", 0, steps[-1], kind=int)

        def choose(step: int) -> None:
            view.lineup.change(
                0,
                lead.player._replace(step=None if step == lead.run.kept_step and not lead.experiment.is_live else step),
            )

        slider(setting, lead.step, "checkpoint slider", choose, lead.run.kept_step, steps)


def _map_controls(maps: list[PolicyMap]) -> None:
    titles, (across, up) = dict(enumerate(each.title for each in maps[0].episode.task.variables)), maps[0].axes
    menu("Map across", titles, "map across", "One of the four state variables.", across)
    menu("Map up", {k: title for k, title in titles.items() if k != across}, "map up", "A second one.", up)
    if any(has_values(each.policy) for each in maps):
        menu("Map", MAP_KINDS, "replay map", "A policy that has no values keeps its policy map.")


def stage(view: ReplayView, showings: list[Showing]) -> None:
    """The players and their maps, with any shoves that the user has given."""
    names = dict.fromkeys(each.pick.experiment.name for each in showings)
    title, checkpoint = st.columns([3, 2], vertical_alignment="center")
    with title:
        layout.heading(" against ".join(names), _scene_in_words(showings), level=3)
    with checkpoint:
        _checkpoint_slider(view, view.lineup.picks[0], len(showings) == 1)
    maps, colours = _maps(showings), PLAYER_COLOURS if len(showings) > 1 else [""]
    with st.sidebar:
        _map_controls(maps)
        size = own_slider(SHOVE_SIZE, "shove size")

    def shove(event: dict[str, Any]) -> None:
        view.shove(int(event["step"]), size if event["direction"] > 0 else -size)

    clips = [Clip(each.name, each.episode, maps[place], colours[place]) for place, each in enumerate(showings)]
    player(clips, "replay player", loop=False, start_at=view.shoves[-1][0] if view.shoves else 0, on_shove=shove)
    with st.container():
        if view.shoves:
            with st.container(horizontal=True, vertical_alignment="center"):
                layout.small_print(view.shoves_in_words(max(each.episode.length for each in showings)))
                action("Undo the shoves", setter(view, "shoves"), [], type="tertiary")
    layout.small_print(f"{map_meaning(*maps)} The map is a slice through the state at the ring.")


@lru_cache(maxsize=32)
def _table_of(policy: bytes, episode: Episode) -> Columns:
    return step_table(from_bytes(policy), episode)


def _traces(showings: list[Showing], tables: Mapping[str, Columns]) -> None:
    task, last = showings[0].episode.task, max(each.episode.length for each in showings)
    position, _, angle, _ = (each.title for each in task.variables)
    drifts = task.rules.parks or any(each.episode.ending == OFF_TRACK for each in showings)
    strips = strips_of(task, tables)
    usual = [each for each in strips if each in (angle, "Push", *OPINIONS) or (drifts and each == position)]
    with st.container(horizontal=True, vertical_alignment="center"):
        chosen = st.pills(
            "Strips",
            strips,
            selection_mode="multi",
            default=usual,
            key=f"strips {usual} {strips}",
            label_visibility="collapsed",
        )
        st.space("stretch")
        is_whole = last > _WINDOW and st.toggle("Whole episode", key="whole episode", persist_state="session")
    chosen = [each for each in strips if each in chosen] or usual
    follow = {"last": last, "window": last if is_whole else _WINDOW}
    chart, height = episode_chart(task, tables, chosen), 80 + 80 * len(chosen)
    plot(chart, "traces", "The episode step by step", height=height, view=(follow, height), follow=follow)


def _table_bytes(tables: Mapping[str, Columns]) -> bytes:
    from cartpole_core.exchange.csv_out import table_csv

    return table_csv(joined(tables))


def _downloads(showings: list[Showing], tables: Mapping[str, Columns]) -> None:
    for number, (name, pick, _, episode) in enumerate(showings):
        stem = f"{pick.experiment.id}-seed-{pick.run.seed}"
        with st.container(horizontal=True, vertical_alignment="center"):
            download(
                "This episode (GIF)", partial(episode_gif, episode), f"{stem}-step-{pick.step}.gif", f"gif {number}"
            )
            story = partial(learning_gif, open_store(), pick.history, pick.run.seed)
            download("Its learning (GIF)", story, f"{stem}-learning.gif", f"story {number}")
            layout.small_print(name)
    label = "Every step (CSV)" if len(showings) == 1 else "Every player's steps (CSV)"
    download(label, partial(_table_bytes, tables), f"{showings[0].pick.experiment.id}-steps.csv")


def steps_panel(showings: list[Showing]) -> None:
    tables = {each.name: _table_of(each.pick.policy, each.episode) for each in showings}
    _traces(showings, tables)
    for number, each in enumerate(showings):
        if isinstance(policy := from_bytes(each.pick.policy), Network) and policy.is_linear and policy.parameters.any():
            how = (
                "The weighted sum sets its chance of pushing right."
                if has_chances(policy)
                else "It pushes right when the weighted sum is at least 0."
            )
            layout.heading(f"Weights: {each.name}", how, level=3)
            plot(weights_chart(policy), f"weights {number}", "The rule's weights", height=170)
    with st.expander("Every step, as a table", key="step table", on_change="rerun") as folded:
        if folded.open:
            layout.small_print(
                "Row n is the true state after n steps, the push made there and its reward. The last has no push."
            )
            st.dataframe(joined(tables), hide_index=True, placeholder="")
    _downloads(showings, tables)
