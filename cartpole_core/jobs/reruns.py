"""Checking an experiment by running it again on the same seeds."""

from cartpole_core.errors import LabError
from cartpole_core.experiments.journal import is_continued_by
from cartpole_core.experiments.kinds import Experiment, require_training
from cartpole_core.experiments.records import Update
from cartpole_core.experiments.versions import changed_versions
from cartpole_core.jobs.setups import checked_again
from cartpole_core.jobs.stored_job import StoredJob
from cartpole_core.jobs.training import start
from cartpole_core.store import open_store


def start_check(experiment: Experiment) -> StoredJob:
    """Reruns an experiment as a draft, each seed no further than it went."""
    require_training(experiment)
    if experiment.is_live:
        raise LabError("It is still training. Check it when it has ended.")
    budgets = {run.seed: max(run.steps, 1) for run in experiment.runs if run.was_cut_off}
    return start(checked_again(experiment.recipe), experiment.seeds, is_draft=True, budgets=budgets)


def _matches(old: Update, new: Update) -> bool:
    stored = old.result
    has_a_verdict = stored.status in ("finished", "failed") or stored.solved or stored.test_mean is not None
    if not has_a_verdict:
        return stored.steps_to_solve is None and is_continued_by(old, new)
    again = new.result._replace(seconds=stored.seconds, error=new.result.error and stored.error)
    if stored.was_cut_off:
        again = again._replace(status=stored.status)
    if stored.sampled_test_mean is None:  # Format 1 did not record it.
        again = again._replace(sampled_test_mean=None)
    steps = [[each.step for each in run.checkpoints] for run in (old, new)]
    return stored == again and steps[0] == steps[1] and is_continued_by(old, new)


def check_result(original: Experiment, rerun: Experiment) -> tuple[bool, str]:
    """Whether it all came out the same, and a sentence that says so."""
    store, seeds = open_store(), len(original.runs)
    differing = [
        seed
        for seed in original.seeds
        if not _matches(*(store.runs.whole(each.id, seed) for each in (original, rerun)))
    ]
    if not differing:
        same = "every episode, policy, validation score and test score is the same"
        return True, f"It matched: {same}, on {seeds:,} of {seeds:,} seeds."
    changed = changed_versions(original)
    cause = f"These have changed since: {', '.join(changed)}." if changed else "The versions are the same."
    if original.is_by_first_version:
        cause = "It is from version 0.1.0, whose checkpoints fall at other steps, so only that version can check it."
    return False, f"It did not match on {len(differing):,} of {seeds:,} seeds, first on seed {differing[0]}. {cause}"
