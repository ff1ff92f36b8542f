"""Resuming an experiment, or training it longer, without ever replacing a stored result by a different one."""

from collections.abc import Sequence
from dataclasses import replace

from cartpole_core.errors import LabError
from cartpole_core.experiments.journal import is_continued_by
from cartpole_core.experiments.kinds import Experiment, Trained, require_training
from cartpole_core.experiments.recipes import BUDGET, EPISODE_BUDGET, Recipe
from cartpole_core.experiments.records import RunResult, Update
from cartpole_core.experiments.versions import changed_versions
from cartpole_core.jobs.pool import Pool, shared_pool
from cartpole_core.jobs.setups import checked_again
from cartpole_core.jobs.stored_job import Slot, StoredJob
from cartpole_core.jobs.training import Training, start
from cartpole_core.store import Store, open_store


def unfinished_runs(experiment: Experiment, longer: Recipe | None = None) -> list[RunResult]:
    """The runs that its budget, or a `longer` one, would take further. One that ended by itself would do so again."""
    recipe, longer = experiment.recipe, longer or experiment.recipe
    return [
        run
        for run in experiment.runs
        if run.was_cut_off or (run.status == "finished" and recipe.is_spent_by(run) and not longer.is_spent_by(run))
    ]


def why_not_continued(experiment: Experiment) -> str | None:
    """Why going on would not extend the same results, if it would not."""
    if experiment.is_flagged:
        return "Its stored scores did not hold when tested"
    if changed := changed_versions(experiment):
        what = "The agent's file has" if changed == ["agent"] else "The code or the machine has"
        return f"{what} changed since it ran"
    return None


def lengthened(recipe: Recipe, steps: object = None, episodes: object = None) -> Recipe:
    """With larger budgets, in the units that it has."""
    budgets = recipe.budgets
    for setting, wanted in ((BUDGET, steps), (EPISODE_BUDGET, episodes)):
        if wanted is None:
            continue
        if setting.name not in budgets:
            raise LabError(f"Its budget is {recipe.budget_in_words}, so give more of those, and not {setting.name}.")
        if (amount := int(setting.check(wanted))) < budgets[setting.name]:
            raise LabError(f"{setting.name} must be at least the present budget, {budgets[setting.name]:,}.")
        budgets[setting.name] = amount
    return replace(recipe, budget=budgets.get("steps", recipe.budget), episode_budget=budgets.get("episodes"))


def go_on(
    experiment_id: str, steps: object = None, episodes: object = None, *, watch: bool = False, pool: Pool | None = None
) -> StoredJob:
    """Resumes a stopped experiment, or with `steps` or `episodes` trains it to that larger budget.

    Where the curve would not be the same one, it becomes a new experiment.
    """
    store = open_store()
    experiment = require_training(store.experiments.get(experiment_id))
    if experiment.deleted:
        raise LabError(f"Experiment {experiment_id} is in the bin. Restore it first.")
    recipe = lengthened(experiment.recipe, steps, episodes)
    if why_not_continued(experiment):
        return start(checked_again(recipe), experiment.seeds, experiment.name, watch=watch, pool=pool)

    with store.liveness.claiming(experiment_id):
        experiment = require_training(store.experiments.get(experiment_id))
        runs = unfinished_runs(experiment, recipe)
        if not runs:
            raise LabError("Every run has reached its end, so there is nothing to go on with.")
        job = Continuation(store, experiment, runs, recipe, watch)
        queued = tuple(run._replace(status="queued") for run in runs)
        reopened = Trained(experiment.name, recipe, queued, id=experiment_id, confirms=experiment.confirms)
        store.liveness.reopen(reopened)  # An import's retest is of the results that it came with, so it goes.
    (pool or shared_pool()).submit(job)
    return job


class Continuation(Training):
    """Recomputes stored runs from step 0 to take them further. Each must first come out as it is stored."""

    def __init__(
        self, store: Store, before: Experiment, runs: Sequence[RunResult], recipe: Recipe, watch: bool
    ) -> None:
        super().__init__(store, replace(before, recipe=recipe, runs=tuple(runs)), watch)
        self._before, self._has_written = before, False
        self._all_failed = len(runs) == len(before.runs)
        self._to_overtake = {run.seed: run.steps for run in runs if run.steps}
        self.to_repeat, self.repeated = dict(self._to_overtake), dict.fromkeys(self._to_overtake, 0)
        self._first_wave = set(self._paced)
        self._recomputed: dict[int, Update] = {}  # by seed, until it has overtaken

    def _is_paced(self, slot: Slot) -> bool:
        return slot.key not in self._to_overtake and super()._is_paced(slot)

    def _after_turn(self, slot: Slot, update: Update) -> None:
        super()._after_turn(slot, update)
        if not (stored_steps := self._to_overtake.get(seed := slot.key)):
            return
        result = update.result
        self._recomputed.setdefault(seed, Update(result)).extend(update)
        self.repeated[seed] = stored_steps if slot.run.is_over else min(result.steps, stored_steps)
        if result.steps > stored_steps or result.status in ("finished", "failed"):
            if problem := self._problem_with(self._recomputed.pop(seed)):
                self._problem = self._problem or LabError(
                    f"The stored results stay as they were: seed {seed} {problem}"
                )
            else:
                del self._to_overtake[seed]

    def _problem_with(self, new: Update) -> str | None:
        try:
            old = self.store.runs.whole(self.id, new.result.seed)
        except LabError as error:
            return f"could not be read. {error}"
        if new.result.error and new.result.steps <= old.result.steps:
            return f"failed while it was recomputed. {new.result.error}"
        if new.result.steps >= old.result.steps and is_continued_by(old, new):
            return None
        return (
            "came out differently when it was recomputed, so it cannot be extended. "
            "Does the agent take all its randomness from rng? Train it afresh with the budget that you want."
        )

    def _is_ready_to_write(self, key: int, update: Update) -> bool:
        # One seed can match by luck, so all that began together wait for one another.
        is_trusted = not self._problem and not any(seed in self._to_overtake for seed in self._first_wave)
        return is_trusted and key not in self._to_overtake

    def _write(self, updates: dict[int, Update]) -> None:
        if updates and not self._has_written and (before := self._before).counted:
            name = before.name_with("earlier results")
            backup = Trained(
                name, before.recipe, before.runs, before.status, before.versions, backs_up=self.id, owner=before.owner
            )
            runs = (replace(self.store.runs.whole(self.id, run.seed), result=run) for run in before.runs)
            self.store.experiments.add([(backup, runs)])
        super()._write(updates)
        self._has_written |= bool(updates)

    def _give_up(self) -> None:
        if self._has_written:
            super()._give_up()
        else:
            self.store.liveness.reopen(self._before)
