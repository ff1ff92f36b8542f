"""One experiment's results: the verdict, the curve and the replay. They redraw while it trains."""

import streamlit as st

from cartpole_core.agents.registry import learns
from cartpole_core.analysis.replays import typical_episode
from cartpole_core.analysis.verdict import as_text, count, duration, failures, headline, verdict_of
from cartpole_core.charts.maps import map_meaning
from cartpole_core.experiments.kinds import Experiment, History
from cartpole_core.jit import is_compiling
from cartpole_core.jobs import training, warm_up
from cartpole_core.jobs.pool import shared_pool
from cartpole_core.policies.forms import has_values
from cartpole_core.ui.train.curve import curve_panel
from cartpole_core.ui.train.preview import preview_panel
from cartpole_core.ui.views.lineup import Pick, pick_of
from cartpole_core.ui.views.train import TrainView
from cartpole_core.ui.widgets import layout
from cartpole_core.ui.widgets.controls import menu, menu_value
from cartpole_core.ui.widgets.lineup import checkpoint_box, seed_box
from cartpole_core.ui.widgets.player import MAP_KINDS, Clip, map_of, player
from cartpole_core.ui.widgets.verdict import fine_print, notes_panel, retest_notice

_MOST_LISTED = 3


def _speed_cards(experiment: Experiment) -> list[tuple[str, str, str]]:
    share, steps, speed, seconds_left, catching_up = training.progress_of(experiment)
    first = ("Progress", f"{share:.0%}", f"{steps:,} steps over all seeds")
    if catching_up:
        done, stored = catching_up
        first = ("Catching up", f"{done / stored:.0%}", f"repeating {stored:,} steps; then the curve goes on")
    return [
        first,
        ("Steps a second", as_text(speed, 0), "while computing"),
        ("Time left", duration(seconds_left), "if every seed uses its whole budget"),
    ]


def _verdict_cards(experiment: Experiment) -> list[tuple[str, str, str]]:
    verdict = verdict_of(experiment)
    of_seeds = f"of {count(verdict.seeds, 'seed')} pass"
    if not learns(experiment.recipe.agent):
        return [
            ("Test mean", as_text(verdict.test_mean), f"{verdict.solved:,} {of_seeds}"),
            ("Luckiest episode", as_text(verdict.luckiest_score, 0), "one episode is not a test"),
        ]
    steps_remark = "median seed" if verdict.steps_to_solve is not None else "half or more were not solved"
    return [
        ("Test mean, kept (best) policy", as_text(verdict.test_mean), f"{verdict.solved:,} {of_seeds}"),
        ("Test mean, final policy", as_text(verdict.last_test_mean), f"{verdict.last_passed:,} {of_seeds}"),
        ("Steps to solve", as_text(verdict.steps_to_solve, 0), steps_remark),
        (
            "Luckiest training episode",
            as_text(verdict.luckiest_score, 0),
            f"{count(verdict.lucky, 'seed')} hit the top, yet failed the test"
            if verdict.lucky
            else "one episode is not a test",
        ),
    ]


def _verdict_panel(experiment: Experiment, earlier: list[str]) -> None:
    title = f"{experiment.name} (draft)" if experiment.kind == "draft" else experiment.name
    listed = ", ".join(earlier[:_MOST_LISTED]) + " and more" * (len(earlier) > _MOST_LISTED)
    layout.heading(headline(experiment), title, level=2, mark=f"From the earlier settings: {listed}" if earlier else "")
    if experiment.is_live:
        layout.cards(_speed_cards(experiment))
        is_waiting = is_compiling() or not warm_up.is_ready(experiment.recipe.agent)  # in a side process, perhaps
        if is_waiting and not any(run.steps for run in experiment.runs):
            layout.notice("Compiling this agent for your processor. It takes a few seconds, once.")
    elif any(run.test_mean is not None for run in experiment.runs):
        layout.cards(_verdict_cards(experiment))
        fine_print(experiment)
    retest_notice(experiment)
    if experiment.status == "interrupted" and not experiment.error:
        layout.notice("The program ended while this was training. Its curve is kept; Resume finishes it.", "warning")
    for sentence in dict.fromkeys(filter(None, [shared_pool().failures.get(experiment.id), *failures(experiment)])):
        layout.notice(sentence, "error")


def _replay_panel(view: TrainView, pick: Pick) -> None:
    experiment = pick.experiment
    if not pick.policy:
        layout.notice("This seed has no checkpoint to replay" + (" yet." if experiment.is_live else "."))
    else:
        episode = typical_episode(pick.policy, experiment.recipe, pick.run.seed)
        is_ready = warm_up.is_ready(experiment.recipe.agent)
        drawn = map_of(pick.policy, episode, value=menu_value("train map", False)) if is_ready else None
        # While it trains, a newer checkpoint waits for the episode on screen to end.
        player([Clip(pick.label, episode, drawn)], "train player", choice=(pick.player, experiment.is_live))
    with st.container(horizontal=True, wrap=False):
        seed_box(pick, "train", view.watch)
        checkpoint_box(pick, "train", view.watch)
    if pick.policy:
        if drawn and has_values(drawn.policy):
            menu(
                "Map",
                MAP_KINDS,
                "train map",
                "What the policy does in each state, or the return that it expects there.",
            )
        meaning = map_meaning(drawn) if drawn else ""
        layout.small_print(f"A typical test episode of that checkpoint, with {experiment.recipe.judge} play. {meaning}")


def results_panel(view: TrainView, history: History) -> None:
    experiment, pick = history.experiment, view.player and pick_of(view.player)
    earlier = view.earlier_settings(experiment)
    with st.container():
        _verdict_panel(experiment, earlier)
        notes_panel(history)
    curve, replay = st.columns([7, 5], gap="medium")
    with curve:
        curve_panel(view, pick)
    with replay:
        if earlier and not learns(experiment.recipe.agent):
            preview_panel(view.setup)
        elif pick:
            _replay_panel(view, pick)
