"""The part of the set-up that is not the agent's: the task, its physics, the reward, and how it is practised."""

from dataclasses import replace

import streamlit as st

from cartpole_core.agents.registry import learns
from cartpole_core.analysis.stress import USUAL_RANGES
from cartpole_core.analysis.wording import practice_in_words, task_in_words
from cartpole_core.exchange.links import PHYSICS, RANDOMISE, REWARD, SET
from cartpole_core.experiments.recipes import Recipe
from cartpole_core.settings import fields, plain
from cartpole_core.ui.session import session
from cartpole_core.ui.views.train import BUDGETS
from cartpole_core.ui.widgets import layout
from cartpole_core.ui.widgets.controls import bound, choice
from cartpole_core.ui.widgets.setup_controls import changer, is_free, setup_control
from cartpole_core.ui.widgets.slider import range_sliders
from cartpole_core.world.practice import EPISODE_STEPS
from cartpole_core.world.rewards import REWARD_PRESETS, Reward, formula
from cartpole_core.world.task import TASKS, VARIABLE_PHYSICS, Physics, Task

_TASK_TITLES = {"v1": "v1: balance", "v0": "v0: balance, short", "park": "Park the cart", "swing-up": "Swing it up"}
_PRESET_TITLES = {"sutton-barto": "Sutton and Barto's", "alive-only": "Alive only", "goal-only": "Goal only"}


def _task_box(task: Task) -> None:
    titles = {name: _TASK_TITLES.get(name, name) for name in TASKS}
    choose = changer("task", ("preset", SET, *BUDGETS, REWARD, f"{PHYSICS}target", "episode_steps"))
    choice("Task", titles, task.name, "setup task", choose, help="Each has its own reward, and its own agent settings.")
    layout.small_print(f"The aim is to {task.rules.aim}. It passes at {task.pass_mark:g} steps of {task.max_steps}.")


def _physics_controls(recipe: Recipe) -> None:
    task, declared = recipe.task, dict(fields(Physics))
    target, limit = declared.pop("target"), task.physics.track_limit
    if task.rules.parks:
        setup_control(replace(target, low=max(-limit, target.low), high=min(limit, target.high)), task.target, PHYSICS)
    for name, setting in declared.items():
        setup_control(setting, getattr(task.physics, name), PHYSICS)
    if task.changed_physics:
        st.button("Standard physics", on_click=changer("task", (PHYSICS,)), args=(task.name,))


def _reward_controls(recipe: Recipe) -> None:
    presets = {"The task's own": recipe.task.reward} | {
        _PRESET_TITLES[key]: each for key, each in REWARD_PRESETS.items()
    }
    title = next((title for title, each in presets.items() if each == recipe.reward), "Your own")

    def choose(chosen: str) -> None:
        session().train.change_all(
            {REWARD + name: weight for name, weight in plain(presets.get(chosen, recipe.reward)).items()}
        )

    if all(is_free(REWARD + name) for name in Reward._fields):
        help = "What the agent is paid, and learns from. It changes no score."
        choice("Reward", {each: each for each in (*presets, title)}, title, "setup reward", choose, help=help)
    layout.notice(formula(recipe.reward), lead="Each step pays")
    for name, setting in fields(Reward).items():
        setup_control(setting, getattr(recipe.reward, name), REWARD, getattr(recipe.task.reward, name))


def _first_range(task: Task, name: str) -> tuple[float, float]:
    """Half to twice the task's own value or, where that is 0, a little of it."""
    setting, value = fields(Physics)[name], getattr(task.physics, name)
    return max(value / 2, setting.low), min(2 * value or setting.kind(USUAL_RANGES[name][1] / 4), setting.high)


def _practice_controls(recipe: Recipe) -> None:
    view, drawn = session().train, {name: (low, high) for name, low, high in recipe.randomise}

    def choose(names: list[str]) -> None:
        view.change_all(
            {RANDOMISE + name: drawn.get(name) or _first_range(recipe.task, name) for name in names}, (RANDOMISE,)
        )

    if free := [name for name in VARIABLE_PHYSICS if is_free(RANDOMISE + name)]:
        st.multiselect(
            "Randomise",
            free,
            format_func=lambda name: fields(Physics)[name].label,
            placeholder="Nothing",
            select_all=False,
            help="Drawn afresh for each training episode. Validation and test keep the task's own physics.",
            **bound("setup randomise", [name for name in drawn if name in free], choose),
        )
    for name in (each for each in drawn if each in free):
        usual = _first_range(recipe.task, name)
        range_sliders(fields(Physics)[name], drawn[name], usual, f"setup range {name}", changer(RANDOMISE + name))
    setup_control(EPISODE_STEPS, recipe.practice.max_steps, usual=recipe.task.max_steps)


def task_form(recipe: Recipe) -> None:
    """Only the open tab is built."""
    tabs = {
        "Physics": is_free(PHYSICS) and _physics_controls,
        "Reward": is_free(REWARD) and _reward_controls,
        "Practice": learns(recipe.agent) and (is_free(RANDOMISE) or is_free("episode_steps")) and _practice_controls,
    }
    if panels := {title: panel for title, panel in tabs.items() if panel}:
        with st.expander("Task, reward and physics", key="physics", on_change="rerun") as folded:
            if folded.open:
                if is_free("task"):
                    _task_box(recipe.task)
                opened = st.tabs(list(panels), key=f"task tabs {list(panels)}", on_change="rerun")
                for tab, panel in zip(opened, panels.values(), strict=True):
                    if tab.open:
                        with tab:
                            panel(recipe)
    if changes := ", ".join(filter(None, [task_in_words(recipe.task), practice_in_words(recipe)])):
        layout.small_print(changes)
