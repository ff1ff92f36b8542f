"""Confirming a comparison: its two experiments once more, on a fixed number of fresh seeds.

Only once, since adding seeds until a difference shows would raise the false alarms.
"""

import json
import threading
from collections.abc import Sequence
from dataclasses import replace

from cartpole_core.errors import LabError
from cartpole_core.experiments.kinds import Experiment, Trained
from cartpole_core.experiments.streams import fresh_seeds
from cartpole_core.experiments.versions import changed_versions
from cartpole_core.jobs.continuing import go_on, unfinished_runs, why_not_continued
from cartpole_core.jobs.setups import checked_again
from cartpole_core.jobs.stored_job import StoredJob
from cartpole_core.jobs.training import start
from cartpole_core.store import open_store

CONFIRMATION_SEEDS = 30
_starting = threading.Lock()  # Two visitors may click at once.


def _pair_key(pair: Sequence[Experiment]) -> str:
    return " ".join(sorted(f"{each.id}:{each.recipe.most_steps}" for each in pair))


def confirmation_of(pair: Sequence[Experiment]) -> list[Experiment]:
    return open_store().experiments.confirming(_pair_key(pair))


def is_confirmation(experiment: Experiment) -> bool:
    return isinstance(experiment, Trained) and experiment.confirms is not None


def is_unfinished(experiment: Experiment) -> bool:
    return bool(unfinished_runs(experiment))


def check_confirmable(pair: Sequence[Experiment]) -> None:
    for each in pair:
        if is_confirmation(each):
            raise LabError(f"“{each.name}” is a confirmation already, and a result is confirmed only once.")
        if "agent" in changed_versions(each):
            raise LabError(
                f"The file of {each.recipe.agent} has changed since “{each.name}” was trained, so fresh seeds would "
                "test other code under its name. Train it again, and compare that."
            )
    for each in confirmation_of(pair):
        if each.deleted:
            raise LabError(f"“{each.name}” is in the bin. Restore it to see the confirmation, which runs only once.")
        if is_unfinished(each) and (reason := why_not_continued(each)):
            raise LabError(f"The confirmation cannot be finished. {reason}. Train the two again, and compare those.")


def confirm(pair: Sequence[Experiment]) -> list[StoredJob]:
    """Starts the confirmation, or goes on with what is left of it."""
    with _starting:
        check_confirmable(pair)
        recipes, there = [checked_again(each.recipe) for each in pair], confirmation_of(pair)
        question = sorted(json.dumps(replace(each, preset=None).to_json()) for each in recipes)
        seeds = fresh_seeds(question, {seed for each in pair for seed in each.seeds}, CONFIRMATION_SEEDS)
        jobs, started = [go_on(each.id) for each in there if is_unfinished(each)], [each.recipe for each in there]
        for recipe, each in zip(recipes, pair, strict=True):
            if recipe in started:
                started.remove(recipe)
            else:
                jobs.append(start(recipe, seeds, each.name_with("confirmation"), confirms=_pair_key(pair)))
        return jobs
