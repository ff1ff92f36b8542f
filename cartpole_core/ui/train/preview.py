"""The Train page before there are results: the untrained policy at work."""

import streamlit as st

from cartpole_core.agents.registry import get_agent
from cartpole_core.analysis.replays import Start, scores_of, typical_episode
from cartpole_core.analysis.untrained import coin_episode, first_policy
from cartpole_core.charts.maps import map_meaning
from cartpole_core.experiments.judging import TEST_EPISODES
from cartpole_core.jobs import warm_up
from cartpole_core.jobs.setups import Setup
from cartpole_core.ui.train.curve import curve_panel
from cartpole_core.ui.views.train import TrainView
from cartpole_core.ui.widgets import layout
from cartpole_core.ui.widgets.player import Clip, map_of, player


def preview_panel(setup: Setup) -> None:
    """An agent that does not learn can play at once. For any other, this is where it starts from."""
    recipe, seed, agent = setup.recipe, setup.seeds[0], get_agent(setup.recipe.agent)
    policy = first_policy(recipe, seed) if warm_up.is_ready(agent.key) else None
    if policy is None:
        player([Clip("Before training: random pushes", coin_episode(recipe.task))], "train player")
        return
    episode = typical_episode(policy, recipe, seed)
    label = f"{agent.title}, as set now" if agent.fixed_policy else f"Seed {seed} before training"
    player([Clip(label, episode, view := map_of(policy, episode))], "train player")
    mean = scores_of(policy, recipe.task, Start(seed), recipe.samples).mean()
    layout.small_print(
        f"It scores {mean:.1f} on average over {TEST_EPISODES} test episodes; the pass mark is "
        f"{recipe.task.pass_mark:g}. {map_meaning(view)}"
        + (" Move a slider and it plays again." if agent.fields and agent.fixed_policy else "")
    )


def first_screen(view: TrainView, setup: Setup) -> None:
    with st.container():
        if get_agent(setup.recipe.agent).fixed_policy:
            layout.notice("This agent does not learn, so that only tests it on every seed.", lead="Press Train.")
        else:
            layout.notice(
                f"Watch it learn, by pushing the cart left and right, to {setup.recipe.task.rules.aim}.",
                lead="Press Train.",
            )
        if warm_up.is_running.is_set():
            layout.small_print("Compiling the agents for your processor in the background. You can start now.")
    preview_panel(setup)
    curve_panel(view, None, height=250)
