"""The Play page's parts."""

import streamlit as st

from cartpole_core.analysis.wording import task_in_words
from cartpole_core.experiments.kinds import WITH_POLICIES
from cartpole_core.server.frames import scenery_of
from cartpole_core.ui.views.lineup import Player
from cartpole_core.ui.views.play import HAND_RULE, PlayView
from cartpole_core.ui.widgets import layout
from cartpole_core.ui.widgets.controls import choice
from cartpole_core.ui.widgets.lineup import seed_box
from cartpole_core.ui.widgets.pickers import labels_of
from cartpole_core.ui.widgets.player import Clip, player, screen_component
from cartpole_core.ui.widgets.plot import on_event
from cartpole_core.world.task import Task

PACES = {
    0: "One step a press",
    2: "2 steps a second",
    4: "4 steps a second",
    8: "8 steps a second",
    16: "16 steps a second",
}


def opponent_controls(view: PlayView) -> None:
    opponent, pick = view.opponent, view.match.pick
    labels = {"": HAND_RULE} | labels_of(WITH_POLICIES, opponent and opponent.experiment)
    if pick and pick.experiment.id not in labels:
        labels[pick.experiment.id] = f"{pick.experiment.name} (deleted)"
    choice(
        "Play against",
        labels,
        pick.experiment.id if pick else "",
        "opponent",
        lambda chosen: view.choose(Player(chosen) if chosen else None),
        help="Any experiment's policy. You play on that experiment's task.",
    )
    with st.container():
        if pick and view.lineup.picks:
            seed_box(view.lineup.picks[0], "play", view.choose)


def game_panel(view: PlayView, pace: int, hint: bool) -> None:
    match, key = view.match, "game screen"
    data = {
        "address": match.moves_address,
        "pace": pace,
        "hint": hint,
        "agent_score": match.episode.score,
        "scenery": scenery_of(match.game.task),
    }
    again = on_event(key, "again", lambda _: view.new_game())
    screen_component("game")(key=key, data=data, on_over_change=on_event(key, "over", None), on_again_change=again)
    layout.small_print(f"Your opponent: {view.opponent_name}. {task_in_words(match.game.task) or 'Standard physics'}.")


def result_panel(view: PlayView) -> None:
    game, episode = view.match.game, view.match.episode
    if game.score == episode.score:
        outcome = "A draw."
    else:
        outcome = "You win!" if game.score > episode.score else "The agent wins."
    scores = f"You scored {game.score}, and it scored {episode.score} from the same start. Here is how it played."
    layout.notice(scores, "good" if game.score >= episode.score else "info", lead=outcome)
    player([Clip(view.opponent_name, episode)], "opponent player")


def instructions(task: Task) -> str:
    limit = f"{task.physics.angle_limit:g}°"
    advice = f"Push towards the side that the pole is falling to. You lose if it leans past {limit} or"
    if task.rules.swings:
        advice = f"Rock the cart until the pole swings up. Each step within {limit} of upright scores. You lose if"
    parking = " Only steps in the green bay score: to get there, first tip the pole that way." * task.rules.parks
    return f"Every step is a push: there is no standing still. {advice} the cart passes a red mark.{parking}"
