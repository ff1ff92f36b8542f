"""The set-up that Train will run. Its controls change the Train view, on the Tune page too."""

from collections.abc import Callable, Mapping

import streamlit as st

from cartpole_core.agents.registry import agent_keys, agent_title, get_agent, learns
from cartpole_core.exchange.links import RANDOMISE, SET
from cartpole_core.experiments.kinds import Experiment
from cartpole_core.experiments.recipes import BUDGET, EPISODE_BUDGET, FIRST_SEED, JUDGE, SEEDS, UNTIL_SOLVED, Recipe
from cartpole_core.jobs.setups import DEFAULT_PRESET, Setup, can_be_sampled, make_recipe, preset_of, presets_of
from cartpole_core.settings import Setting, plain
from cartpole_core.ui.session import session
from cartpole_core.ui.views.train import BUDGETS, problem_with
from cartpole_core.ui.widgets.controls import choice
from cartpole_core.ui.widgets.layout import heading, notice, small_print
from cartpole_core.ui.widgets.setup_controls import changer, is_free, setup_control
from cartpole_core.ui.widgets.task_form import task_form


def open_in_train(setup: Setup, experiment: Experiment | None = None) -> None:
    session().train.open(setup, experiment)
    st.switch_page("pages/train.py")


def _agent_box(key: str) -> None:
    def choose(agent: str) -> None:
        no_training = () if learns(agent) else (RANDOMISE, "episode_steps")
        session().train.change("agent", agent, ("preset", SET, *BUDGETS, "judge", *no_training))

    titles = {each: agent_title(each) for each in agent_keys() if learns(each) or not session().train.challenge}
    help = "A way to learn, from the simplest to the most modern."
    choice("Agent", titles, key, "setup agent", choose, help=help, disabled=not is_free("agent"))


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
    if is_free("preset") and (presets := presets_of(agent)):
        choice(
            "Preset",
            {each: each for each in (DEFAULT_PRESET, *presets)},
            recipe.preset or DEFAULT_PRESET,
            f"setup {agent.key} preset",
            changer("preset", (SET, *BUDGETS)),
            help="A named set of values for the settings below. Choosing one resets them.",
        )
    if recipe.preset:
        small_print(preset_of(agent, recipe.preset).summary)


def _agent_controls(setup: Setup, settings: Mapping[str, Setting]) -> None:
    recipe, agent = setup.recipe, get_agent(setup.recipe.agent)
    usual = plain(preset_of(agent, recipe.preset, recipe.task.name).settings)
    idle = agent.idle_among(recipe.settings)
    for name, setting in settings.items():
        setup_control(setting, recipe.settings[name], SET, usual[name], recipe.agent)
        with st.empty():  # so that the controls below keep their places
            if name in idle and is_free(SET + name):
                small_print(idle[name])


def _usual_budgets(recipe: Recipe) -> dict[str, int]:
    agents, presets = (make_recipe(recipe.agent, each, task=recipe.task.name).budgets for each in (None, recipe.preset))
    return {"episodes": int(EPISODE_BUDGET.default)} | agents | presets


def _budget_controls(recipe: Recipe) -> None:
    for setting in (BUDGET, EPISODE_BUDGET):
        if setting.name in recipe.budgets:
            setup_control(setting, recipe.budgets[setting.name], usual=_usual_budgets(recipe)[setting.name])


def _budget_unit(recipe: Recipe) -> None:
    def count_in(unit: str) -> None:
        session().train.change(unit, _usual_budgets(recipe)[unit], BUDGETS)

    help = "Tutorials count episodes. Steps are fairer, since an agent that balances gets longer episodes."
    unit = "episodes" if recipe.episode_budget else "steps"
    choice("Count the budget in", {each: each for each in BUDGETS}, unit, "setup budget unit", count_in, help=help)


def setup_form(setup: Setup, pace_control: Callable[[], None] | None = None) -> None:
    """Folded parts are built only when open, which keeps each rerun short."""
    recipe, agent = setup.recipe, get_agent(setup.recipe.agent)
    _agent_choice(setup)
    _agent_controls(setup, {name: each for name, each in agent.fields.items() if each.main})
    setup_control(SEEDS, len(setup.seeds))
    if agent.fixed_policy is None:
        _budget_controls(recipe)

    if pace_control:
        pace_control()
    if is_free(SET) or is_free("judge"):
        _advanced(setup)
    task_form(recipe)


def _advanced(setup: Setup) -> None:
    recipe, agent = setup.recipe, get_agent(setup.recipe.agent)
    with st.expander("Advanced", key="advanced", on_change="rerun") as advanced:
        if advanced.open:
            if agent.fixed_policy is None:
                setup_control(UNTIL_SOLVED, recipe.until_solved)
                if not session().train.challenge:
                    _budget_unit(recipe)
            if can_be_sampled(agent):
                setup_control(JUDGE, recipe.judge)
            _agent_controls(setup, {name: each for name, each in agent.fields.items() if not each.main})
            setup_control(FIRST_SEED, setup.seeds[0])
