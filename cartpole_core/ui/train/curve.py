"""The Train page's chart, with its controls and its caption."""

from typing import Any

import streamlit as st

from cartpole_core.agents.registry import BUILT_IN, learns
from cartpole_core.analysis.curves import AXIS_TITLES, DEFAULT_WINDOW, Axis, diagnostic_names, thinning_of
from cartpole_core.analysis.verdict import solved_means
from cartpole_core.analysis.wording import DIAGNOSTICS
from cartpole_core.charts.training import diagnostic_chart, return_chart, reward_chart
from cartpole_core.experiments.judging import VALIDATION_EPISODES
from cartpole_core.experiments.kinds import History
from cartpole_core.ui.views.lineup import Pick
from cartpole_core.ui.views.lookup import history_of
from cartpole_core.ui.views.train import TrainView
from cartpole_core.ui.widgets import layout
from cartpole_core.ui.widgets.controls import menu, menu_value
from cartpole_core.ui.widgets.plot import plot
from cartpole_core.ui.widgets.verdict import WINDOW_HELP, window_titles
from cartpole_core.world.rewards import formula

_SCORE, _REWARD = "score", "reward and score"


def _caption(history: History, shown: str) -> str:
    experiment = history.experiment
    if shown == _REWARD:
        return (
            f"Each step pays {formula(experiment.recipe.reward)}. The agent learns from that, and is judged by its "
            "score. Lines are the median seed's training episodes."
        )
    if not learns(experiment.recipe.agent):
        return f"This agent does not learn, so its curve is flat but for luck. {solved_means(experiment)}"
    if shown != _SCORE:
        meaning = DIAGNOSTICS.get(shown) if experiment.recipe.agent in BUILT_IN else None
        return (
            f"{meaning or 'The agent’s own figure at each checkpoint.'} The line is the median seed. "
            "Click it to replay that moment."
        )
    return (
        "Lines are the median seed. Training episodes (blue) include exploration and older policies, so they "
        f"can sit far below validation (orange): {VALIDATION_EPISODES} episodes of a checkpoint, "
        f"with {experiment.recipe.judge} play. {solved_means(experiment)} Click the curve to replay that moment. "
        + f"Training episodes last up to {experiment.recipe.episode_steps} steps. "
        * bool(experiment.recipe.episode_steps)
        + thinning_of([history])
    )


def curve_panel(view: TrainView, pick: Pick | None, height: int = 330) -> None:
    """With no `pick` there are no results yet, and it shows at most the ghost."""
    history, ghost = pick and pick.history, view.ghost
    recipe = history.experiment.recipe if history else view.setup.recipe
    budget_unit: Axis = "episodes" if recipe.episode_budget else "steps"
    axis = menu_value("x axis", budget_unit)
    names = diagnostic_names(history) if history else []
    if history and not history.experiment.recipe.pays_its_score:
        names.insert(0, _REWARD)
    shown = name if (name := menu_value("curve", _SCORE)) in names else _SCORE
    window = menu_value("window", DEFAULT_WINDOW)
    if history and shown == _REWARD:
        chart = return_chart(history, axis, window)
    elif history and shown != _SCORE:
        chart = diagnostic_chart(history, shown, axis)
    else:
        experiment = history and history.experiment
        before = (history_of(ghost), view.ghost_name(ghost, experiment)) if ghost else (None, "")
        chart = reward_chart(recipe.task, history, axis, window, *before)

    def replay_nearest(click: dict[str, Any]) -> None:
        if pick and pick.policy:
            field = list(AXIS_TITLES).index(axis)
            nearest = min(pick.checkpoints, key=lambda each: abs(each[field] - click["x"]))
            view.watch(pick.player._replace(step=nearest.step))

    subject = (pick and pick.experiment.id, axis, shown)
    plot(chart, "reward chart", "Reward curve", height=height, view=subject, on_click=replay_nearest if pick else None)
    if history:
        with st.container(horizontal=True):
            titles = {name: name.replace("_", " ").capitalize() for name in (_SCORE, *names)}
            menu(
                "Show",
                titles,
                "curve",
                "The score, any reward that differs from it, or one of the agent's own diagnostics.",
            )
            axes = {"steps": "Steps", "episodes": "Episodes"}
            menu(
                "Against",
                axes,
                "x axis",
                "Steps measure experience fairly: a good episode has more of them.",
                budget_unit,
            )
            menu(
                "Smoothing",
                window_titles(),
                "window",
                WINDOW_HELP,
                DEFAULT_WINDOW,
                disabled=shown not in (_SCORE, _REWARD),
            )
        layout.small_print(_caption(history, shown))
