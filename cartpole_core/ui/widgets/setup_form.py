"""The set-up that Train will run. Its controls change the Train view, on the Tune page too."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import streamlit as st

from cartpole_core.agents.registry import agent_keys, agent_title, get_agent
from cartpole_core.analysis.wording import task_in_words
from cartpole_core.exchange.links import PHYSICS, SET
from cartpole_core.experiments.kinds import Experiment
from cartpole_core.experiments.recipes import BUDGET, FIRST_SEED, JUDGE, SEEDS, UNTIL_SOLVED
from cartpole_core.jobs.setups import DEFAULT_PRESET, Setup, can_be_sampled, preset_of, presets_of
from cartpole_core.settings import Setting, Value, fields, plain
from cartpole_core.ui.session import session
from cartpole_core.ui.views.train import problem_with
from cartpole_core.ui.widgets.controls import choice, control
from cartpole_core.ui.widgets.layout import heading, notice, small_print
from cartpole_core.world.task import TASKS, Physics


def open_in_train(setup: Setup, experiment: Experiment | None = None) -> None:
    session().train.open(setup, experiment)
    st.switch_page("pages/train.py")


def _setter(name: str, resets: tuple[str, ...] = ()) -> Callable[[Any], None]:
    return partial(session().train.change, name, resets=resets)


def _control(setting: Setting, value: Value, prefix: str = "", usual: Value | None = None, owner: str = "") -> None:
    name = prefix + setting.name
    control(setting, value, f"setup {owner} {name}", _setter(name), usual)


def _agent_box(key: str) -> None:
    titles, choose = (
        {each: agent_title(each) for each in agent_keys()},
        _setter("agent", ("preset", SET, "steps", "judge")),
    )
    choice("Agent", titles, key, "setup agent", choose, help="A way to learn, from the simplest to the most modern.")


def stop_if_agent_is_broken() -> None:
    """A mistake in a student's file keeps their agent chosen, and says where the mistake is."""
    key = session().train.link.get("agent", "")
    if problem := problem_with(key):
        with st.sidebar:
            _agent_box(key)
        heading(key, "This agent's file cannot be read.")
        notice(problem, "error")
        st.button("Read the file again", icon=":material/refresh:", type="primary")
        st.stop()


def _agent_choice(setup: Setup) -> None:
    recipe, agent = setup.recipe, get_agent(setup.recipe.agent)
    _agent_box(agent.key)
    if presets := presets_of(agent):
        choice(
            "Preset",
            {each: each for each in (DEFAULT_PRESET, *presets)},
            recipe.preset or DEFAULT_PRESET,
            f"setup {agent.key} preset",
            _setter("preset", (SET, "steps")),
            help="A named set of values for the settings below. Choosing one resets them.",
        )
    if recipe.preset:
        small_print(preset_of(agent, recipe.preset).summary)


def _agent_controls(setup: Setup, settings: Mapping[str, Setting]) -> None:
    recipe, agent = setup.recipe, get_agent(setup.recipe.agent)
    usual = plain(preset_of(agent, recipe.preset).settings)
    idle = agent.idle_among(recipe.settings)
    for name, setting in settings.items():
        _control(setting, recipe.settings[name], SET, usual[name], recipe.agent)
        with st.empty():  # so that the controls below keep their places
            if name in idle:
                small_print(idle[name])


def _task_controls(setup: Setup) -> None:
    task = setup.recipe.task
    titles = {name: f"{name}: {rules.max_steps} steps" for name, rules in TASKS.items()}
    help = "Gymnasium's two versions of CartPole differ only in length and pass mark."
    choice("Task", titles, task.name, "setup task", _setter("task"), help=help)
    small_print(f"The pass mark is {task.pass_mark:g}.")
    for name, setting in fields(Physics).items():
        _control(setting, getattr(task.physics, name), PHYSICS)
    if task.changed_physics:
        st.button("Standard physics", on_click=_setter("task", (PHYSICS,)), args=(task.name,))


def setup_form(setup: Setup, pace_control: Callable[[], None] | None = None) -> None:
    """Folded parts are built only when open, which keeps each rerun short."""
    recipe, agent = setup.recipe, get_agent(setup.recipe.agent)
    _agent_choice(setup)
    _agent_controls(setup, {name: each for name, each in agent.fields.items() if each.main})
    _control(SEEDS, len(setup.seeds))
    if agent.fixed_policy is None:
        _control(BUDGET, recipe.budget, usual=preset_of(agent, recipe.preset).budget)

    if pace_control:
        pace_control()
    with st.expander("Advanced", key="advanced", on_change="rerun") as advanced:
        if advanced.open:
            if agent.fixed_policy is None:
                _control(UNTIL_SOLVED, recipe.until_solved)
            if can_be_sampled(agent):
                _control(JUDGE, recipe.judge)
            _agent_controls(setup, {name: each for name, each in agent.fields.items() if not each.main})
            _control(FIRST_SEED, setup.seeds[0])
    with st.expander("Task and physics", key="physics", on_change="rerun") as physics:
        if physics.open:
            _task_controls(setup)
    if changes := task_in_words(recipe.task):
        small_print(changes)
