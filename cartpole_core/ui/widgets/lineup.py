"""The controls that choose a policy: its experiment, its seed and its checkpoint."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from cartpole_core.analysis.verdict import model_report
from cartpole_core.experiments.kinds import WITH_POLICIES, SavedModel
from cartpole_core.ui.views.lineup import MOST_PLAYERS, Lineup, Pick, Player
from cartpole_core.ui.widgets import layout
from cartpole_core.ui.widgets.controls import action, choice
from cartpole_core.ui.widgets.pickers import labels_of, nothing_yet

Choose = Callable[[Player], None]


def seed_box(pick: Pick, key: str, choose: Choose) -> None:
    def choose_seed(seed: int) -> None:
        choose(pick.player._replace(seed=seed))

    choice("Seed", pick.seed_titles(), pick.run.seed, f"{key} seed", choose_seed, help="Which of the runs to watch.")


def checkpoint_box(pick: Pick, key: str, choose: Choose) -> None:
    def choose_step(step: int | None) -> None:
        choose(pick.player._replace(step=step))

    help = "The policy as it was at one step, with its validation score. The kept one is the best of them."
    choice("Checkpoint", pick.step_titles(), pick.player.step, f"{key} step", choose_step, help=help)


def _experiment_box(labels: dict[str, str], chosen: str, key: str, choose: Choose) -> None:
    help = "Any that has been trained, or a saved model. Replay, Stress and Play keep the same choice."
    choice("Experiment", labels, chosen, f"{key} experiment", lambda each: choose(Player(each)), help=help)


def lineup_controls(lineup: Lineup, wants_untrained: bool) -> None:
    labels = labels_of(WITH_POLICIES, *(each.experiment for each in lineup.players))
    for place, pick in enumerate(lineup.picks):
        key, choose, is_last = f"player {place}", partial(lineup.change, place), place == len(lineup.picks) - 1
        with st.expander(f"Player {place + 1}", expanded=is_last) if place else st.container():
            _experiment_box(labels, pick.experiment.id, key, choose)
            is_model = isinstance(pick.experiment, SavedModel)
            if not is_model or len(pick.experiment.runs) > 1:
                seed_box(pick, key, choose)
            if not is_model:
                checkpoint_box(pick, key, choose)
            if place:
                action("Remove", lineup.remove, place, key=f"{key} remove")
    if len(lineup.picks) < MOST_PLAYERS:
        help = "Another checkpoint, seed or experiment, side by side with the first."
        action("Add a player", lineup.add, wants_untrained, icon="add", help=help)


def stop_unless_there_is_a_policy(lineup: Lineup, doing: str, wants_untrained: bool) -> None:
    """Draws the line-up's controls. What is wrong is said on the page itself, since a phone hides the sidebar."""
    layout.warnings(lineup.notices)
    if not lineup.picks:
        if labels := labels_of(WITH_POLICIES):
            _experiment_box(labels, "", "missing", lineup.lead_with)
        else:
            nothing_yet(doing)
        st.stop()
    layout.phone_hint("Tap » at the top to choose experiments, and for more settings.")
    with st.sidebar:
        lineup_controls(lineup, wants_untrained)
    if isinstance(lead := lineup.picks[0].experiment, SavedModel):
        layout.small_print(f"{model_report(lead)} {lead.read_as}")
    waiting = [each for each in lineup.picks if not each.policy]
    layout.warnings(
        [f"{each.label} of “{each.experiment.name}” has no policy: it is {each.run.status}." for each in waiting]
    )
    if not lineup.picks[0].policy:
        st.stop()
