"""Turning what a user asks for, presets included, into a checked recipe."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from cartpole_core.agents.contract import Agent, Preset
from cartpole_core.agents.registry import get_agent
from cartpole_core.errors import LabError, unknown
from cartpole_core.experiments.recipes import (
    BUDGET,
    EPISODE_BUDGET,
    GREEDY,
    JUDGE,
    SAMPLED,
    UNTIL_SOLVED,
    Recipe,
    differences,
    in_words,
)
from cartpole_core.home import home
from cartpole_core.limits import MAX_STEPS
from cartpole_core.settings import Values, build, check_all, plain
from cartpole_core.store import open_store
from cartpole_core.world.practice import EPISODE_STEPS, checked_ranges, checked_reward
from cartpole_core.world.task import Task

DEFAULT_PRESET = "default"


class Setup(NamedTuple):
    recipe: Recipe
    seeds: Sequence[int]


def _saved(agent: Agent) -> dict[str, tuple[Values, int, int | None]]:
    return open_store().presets.of(agent.key) if home().is_dir() else {}  # Listing the agents should create nothing.


def presets_of(agent: Agent) -> list[str]:
    return [*agent.presets, *_saved(agent)]


def preset_of(agent: Agent, name: str | None, task: str = "v1") -> Preset:
    """A preset, with its budget filled in."""
    if name in (None, DEFAULT_PRESET):
        return Preset("Our own settings.", *agent.task_defaults.get(task, (agent.settings(), agent.budget)))
    if name in agent.presets:
        return agent.presets[name]._replace(budget=agent.presets[name].budget or agent.budget)
    if name not in (saved := _saved(agent)):
        raise unknown(f"{agent.key} preset", name, [DEFAULT_PRESET, *agent.presets, *saved])
    settings, *budgets = saved[name]
    return Preset("Saved from a sweep.", build(agent.settings, settings), *budgets)


def save_preset(agent: Agent, name: str, recipe: Recipe) -> None:
    """A name is never reused, since links and experiments refer to it."""
    if not re.fullmatch(r"\w[\w .-]{0,39}", name):
        raise LabError("A preset's name is up to 40 letters, digits, spaces, dots and dashes.")
    if name in (DEFAULT_PRESET, *agent.presets) or not open_store().presets.add(name, recipe):
        raise LabError(f"{agent.key} already has a preset called {name}. Choose another name.")


def can_be_sampled(agent: Agent) -> bool:
    """What a user's agent learns shows only when it runs."""
    return agent.learns_chances or agent.is_yours


def _checked_judge(agent: Agent, judge: object) -> str:
    usual = SAMPLED if agent.learns_chances else GREEDY
    checked = usual if judge is None else str(JUDGE.check(judge))
    if checked == SAMPLED and not can_be_sampled(agent):
        raise LabError(f"{agent.key} learns no chances to sample from, so its judge must be greedy.")
    return checked


def _checked_budgets(start: Preset, steps: object, episodes: object) -> tuple[int, int | None]:
    """Giving either sets aside both of the preset's."""
    if steps is None and episodes is None:
        steps, episodes = start.budget, start.episode_budget
    most_steps = MAX_STEPS if steps is None else int(BUDGET.check(steps))
    return most_steps, None if episodes is None else int(EPISODE_BUDGET.check(episodes))


def make_recipe(
    agent: str,
    preset: str | None = None,
    settings: Mapping[str, object] | None = None,
    task: str = "v1",
    physics: Mapping[str, object] | None = None,
    steps: object = None,
    until_solved: object = False,
    judge: object = None,
    reward: Mapping[str, object] | str | None = None,
    randomise: Mapping[str, object] | None = None,
    episode_steps: object = None,
    episodes: object = None,
) -> Recipe:
    learner = get_agent(agent)
    if learner.problem:
        raise LabError(learner.problem)
    judged = Task.checked(task, physics)
    if learner.fixed_policy and randomise:
        raise LabError(f"{agent} does not train, so there is nothing to randomise. A stress map varies its physics.")
    if learner.fixed_policy and episodes is not None:
        raise LabError(f"{agent} does not train, so it takes no budget in episodes.")
    start = preset_of(learner, preset, task)
    budget, episode_budget = _checked_budgets(start, steps, episodes)
    length = judged.max_steps if episode_steps is None else int(EPISODE_STEPS.check(episode_steps))
    return Recipe(
        agent,
        check_all(learner.fields, {**plain(start.settings), **(settings or {})}, f"{agent} setting"),
        judged,
        budget,
        bool(UNTIL_SOLVED.check(until_solved)),
        None if preset == DEFAULT_PRESET else preset,
        _checked_judge(learner, judge),
        checked_reward(judged, reward),
        checked_ranges(randomise),
        None if length == judged.max_steps else length,
        episode_budget,
    )


def checked_again(recipe: Recipe) -> Recipe:
    """A stored recipe as today's agent takes it."""
    physics = plain(recipe.task.physics)
    again = make_recipe(
        recipe.agent, None, recipe.settings, recipe.task.name, physics, recipe.budget, judge=recipe.judge
    )
    is_known = recipe.preset in get_agent(recipe.agent).presets
    return replace(recipe, settings=again.settings, preset=recipe.preset if is_known else None)


def choices_in(recipe: Recipe) -> dict[str, Any]:
    """The arguments of `train` that are not at their defaults. Its agent or its preset may be gone."""
    for preset in (recipe.preset, None):
        with suppress(LabError):
            return differences(replace(recipe, preset=preset), make_recipe(recipe.agent, preset, task=recipe.task.name))
    return differences(recipe, Recipe(recipe.agent))


def default_name(recipe: Recipe) -> str:
    choices = {
        name: value for name, value in choices_in(recipe).items() if name not in ("steps", "episodes", "until_solved")
    }
    words, most = in_words(choices), 3 + len(choices.keys() & {"preset", "task"})
    return " ".join([recipe.agent, *words[:most], *["…"] * (len(words) > most)])
