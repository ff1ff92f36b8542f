"""Is my implementation right? First its functions on worked cases, and then its curve among ours."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy  # It loads `stats`, which takes half a second, only when that is used.

from cartpole_core.agents.contract import Agent
from cartpole_core.agents.registry import BUILT_IN, agent_keys, get_agent
from cartpole_core.agents.yours.exercises import EXERCISES, Exercise
from cartpole_core.agents.yours.loader import agent_from
from cartpole_core.analysis.curves import GRID_POINTS, training_lines
from cartpole_core.course.worked_cases import Marked, mark_functions
from cartpole_core.errors import LabError
from cartpole_core.experiments.kinds import History
from cartpole_core.experiments.recipes import Recipe
from cartpole_core.experiments.streams import fresh_seeds
from cartpole_core.jobs.setups import make_recipe
from cartpole_core.jobs.stored_job import StoredJob
from cartpole_core.jobs.training import start
from cartpole_core.store import open_store

YOUR_SEEDS, OUR_SEEDS = 10, 100
FALSE_ALARMS = 0.01  # the most that a right solution fails by luck, shared between the stretches
_STRETCHES = {"the whole run": slice(None), "the last third": slice(2 * GRID_POINTS // 3, None)}


class Check(NamedTuple):
    key: str
    source: bytes  # its file, as it was checked
    marked: Marked
    jobs: list[StoredJob]  # drafts of yours and of ours, unless a function is wrong


class Finding(NamedTuple):
    passed: bool
    sentences: list[str]


def agents_from(twin: str) -> list[str]:
    """The user's own that say they are this algorithm."""
    return [key for key in agent_keys() if get_agent(key).twin == twin]


def recipes_for(agent: Agent, exercise: Exercise) -> tuple[Recipe, Recipe]:
    """Yours and ours, both with the textbook file's own settings and budget, whatever yours has now."""
    solution, ours = agent_from(Path(exercise.module), exercise.solution.encode()), BUILT_IN[exercise.agent]
    defaults = {name: setting.default for name, setting in solution.fields.items()}
    yours, alike = ({name: defaults[name] for name in defaults if name in each.fields} for each in (agent, ours))
    return (
        make_recipe(agent.key, settings=yours, steps=solution.budget),
        make_recipe(ours.key, settings=alike | exercise.settings, steps=solution.budget),
    )


def begin_check(key: str) -> Check:
    agent = get_agent(key)
    if not agent.is_yours:
        raise LabError(f"{key} is a built-in agent, and only one of your own can be checked.")
    if agent.problem:
        raise LabError(agent.problem)
    if agent.twin is None:
        raise LabError(
            f"{key}.py does not say which algorithm it is. "
            f'Give it a line such as FROM = "dqn", with one of {", ".join(EXERCISES)}.'
        )
    exercise = EXERCISES[agent.twin]
    if (marked := mark_functions(agent, exercise)).mistakes:
        return Check(key, agent.source, marked, [])
    # The seeds follow from the file, so asking twice is no second chance.
    seeds = fresh_seeds(hashlib.sha256(agent.source).hexdigest(), [], YOUR_SEEDS + OUR_SEEDS)
    yours, ours = recipes_for(agent, exercise)
    setups = (yours, seeds[:YOUR_SEEDS], key), (ours, seeds[YOUR_SEEDS:], f"Our {ours.agent}")
    check = Check(key, agent.source, marked, [])
    try:
        for setup in setups:
            check.jobs.append(start(*setup, is_draft=True))
    except LabError:
        drop(check)
        raise
    return check


def drop(check: Check) -> None:
    open_store().library.drop_drafts([job.id for job in check.jobs])


def levels(history: History) -> dict[str, np.ndarray]:
    """Each seed's mean training score over each stretch. Unlike checkpoints, episodes do not depend on chunks."""
    grid = np.linspace(0, history.experiment.recipe.budget, GRID_POINTS)
    lines = training_lines(history, "steps", 1)
    curves = np.array([np.interp(grid, x, y) if len(x) else 0 * grid for x, y, _ in lines])
    return {name: curves[:, stretch].mean(axis=1) for name, stretch in _STRETCHES.items()}


def _among_ours(yours: History, ours: History) -> tuple[bool, str]:
    if failed := [run for run in yours.experiment.runs if run.error]:
        return False, f"Training failed on {len(failed)} of {YOUR_SEEDS} seeds. {failed[0].error}"
    mine, theirs = levels(yours), levels(ours)
    p_values = {name: scipy.stats.mannwhitneyu(mine[name], theirs[name]).pvalue for name in _STRETCHES}
    odd = min(p_values, key=p_values.__getitem__)
    passed = bool(p_values[odd] > FALSE_ALARMS / len(_STRETCHES))
    stretch = next(iter(_STRETCHES)) if passed else odd
    level, usual = np.median(mine[stretch]), np.median(theirs[stretch])
    percentile = scipy.stats.percentileofscore(theirs[stretch], level, "mean")
    figures = (
        f"Over {stretch} of {ours.experiment.recipe.budget:,} steps, the median of its {YOUR_SEEDS} seeds scores "
        f"{level:.0f} in training, which is percentile {percentile:.0f} "
        f"of our {OUR_SEEDS} on the same recipe, whose median is {usual:.0f}."
    )
    if passed:
        return True, f"{figures} That is within what luck gives."
    way = "lower" if level < usual else "higher"
    return False, f"{figures} That is {way} than luck explains. Look for a difference in learn, or in what it calls."


def finding_of(check: Check) -> Finding:
    """Once its jobs have ended."""
    right, missing, mistakes = check.marked
    said = [*mistakes.values()]
    if right:
        said.append(f"Right on every worked case: {', '.join(right)}.")
    if missing:
        said.append(f"Not in the file, and so not tried: {', '.join(missing)}.")
    passed = False
    if check.jobs:
        yours, ours = (open_store().experiments.history(job.id) for job in check.jobs)
        if ours.experiment.status != "finished" or any(run.was_cut_off for run in yours.experiment.runs):
            raise LabError("The check was stopped before its end. Start it again.")
        passed, sentence = _among_ours(yours, ours)
        said.append(sentence)
    return Finding(passed, [f"{check.key} {'passes' if passed else 'does not pass'}.", *said])
