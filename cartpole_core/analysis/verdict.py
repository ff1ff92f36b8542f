"""What an experiment came to, in figures and in words. Pages and commands share the wording."""

import math
from collections.abc import Sequence
from statistics import fmean, median
from typing import NamedTuple

from cartpole_core.experiments.judging import TEST_EPISODES, is_untrained
from cartpole_core.experiments.kinds import Experiment, Imported, Log, SavedModel
from cartpole_core.experiments.records import LIVE, RunResult
from cartpole_core.world.rewards import formula

FIRST_VERSION_COUNTED = "Version 0.1.0 made this, and could keep an untrained policy, or one from past the budget."


class Verdict(NamedTuple):
    """Over the seeds that count: see `RunResult.counted_mean`."""

    seeds: int
    failed: int
    solved: int
    last_passed: int  # seeds whose final policy passes the test
    test_mean: float | None
    last_test_mean: float | None
    greedy_test_mean: float | None
    sampled_test_mean: float | None
    steps_to_solve: float | None  # the median; None if half or more never passed
    luckiest_score: float | None  # of any seed's training episodes
    lucky: int  # seeds with a perfect training episode that are not solved


def mean_of(runs: Sequence[RunResult], name: str = "test_mean") -> float | None:
    """One of the test figures, over the seeds that count. None if they do not have it."""
    figures = [0.0 if run.status == "failed" else getattr(run, name) for run in runs if run.counted_mean is not None]
    is_known = name == "test_mean" or any(getattr(run, name) is not None for run in runs)
    return fmean(figures) if figures and is_known and None not in figures else None


def median_steps_to_solve(runs: Sequence[RunResult]) -> float | None:
    """Unsolved runs count as slowest. Dropping them would flatter an unreliable agent."""
    steps = [math.inf if run.steps_to_solve is None else run.steps_to_solve for run in runs]
    middle = median(steps) if steps else math.inf
    return middle if math.isfinite(middle) else None


def verdict_of(experiment: Experiment) -> Verdict:
    task, runs = experiment.recipe.task, experiment.counted
    return Verdict(
        seeds=len(runs),
        failed=sum(run.status == "failed" for run in runs),
        solved=experiment.solved,
        last_passed=sum((run.last_test_mean or 0) >= task.pass_mark for run in runs),
        test_mean=mean_of(runs),
        last_test_mean=mean_of(runs, "last_test_mean"),
        greedy_test_mean=mean_of(runs, "greedy_test_mean"),
        sampled_test_mean=mean_of(runs, "sampled_test_mean"),
        steps_to_solve=median_steps_to_solve(runs),
        luckiest_score=max((run.luckiest_score for run in runs if run.luckiest_score is not None), default=None),
        lucky=sum(run.luckiest_score == experiment.recipe.practice.best_score and not run.solved for run in runs),
    )


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def headline(experiment: Experiment) -> str:
    runs = experiment.runs
    if experiment.kind == "log":
        return "An imported log has no policy, so it has no verdict"
    if experiment.kind == "model":
        several = f"{experiment.solved:,} of {len(runs):,} saved models solve the task"
        return several if runs[1:] else f"The saved model {'solves' if runs[0].solved else 'does not solve'} the task"
    if experiment.is_live:
        done = sum(run.status not in LIVE for run in runs)
        doing = "Paused" if experiment.status == "paused" else "Training"
        return f"{doing}: {done:,} of {count(len(runs), 'seed')} done"
    if all(run.test_mean is None for run in runs):
        return f"{experiment.status.capitalize()} before any seed was tested"
    ending = "" if experiment.status == "finished" else f" when {experiment.status}"
    return f"{experiment.solved:,} of {count(len(experiment.counted), 'seed')} solved{ending}"


def model_report(model: Experiment) -> str:
    recipe = model.recipe
    return (
        f"{headline(model)} {recipe.task.name}: the mean of {TEST_EPISODES} {recipe.judge} test episodes is "
        f"{as_text(mean_of(model.runs))}, and the pass mark {recipe.task.pass_mark:g}."
    )


def caveats(experiment: Experiment) -> list[str]:
    """What a reader must know of the seeds behind the figures."""
    if experiment.is_live or experiment.kind == "log" or not experiment.counted:
        return []
    unstarted = sum(run.never_started for run in experiment.runs)
    untested = len(experiment.runs) - len(experiment.counted) - unstarted
    failed = sum(run.status == "failed" for run in experiment.runs)
    stride = max(run.episode_stride for run in experiment.runs)
    budget = experiment.recipe.budget
    unearned = sum(run.solved and (is_untrained(run) or (run.kept_step or 0) > budget) for run in experiment.runs)
    sentences = {
        f"{FIRST_VERSION_COUNTED} It did on {count(unearned, 'seed')}.": unearned and experiment.is_by_first_version,
        f"Left out: {count(unstarted, 'seed')} that never started.": unstarted,
        f"Left out: {count(untested, 'seed')} that ended before the test.": untested,
        "A seed that failed counts as not solved, with a test mean of 0.": 0 < failed < len(experiment.counted),
        f"To save space, as few as one training episode in {stride:,} is stored.": stride > 1,
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def other_judge(experiment: Experiment) -> str | None:
    """For policies with chances: what the kept ones score when they are played the other way."""
    verdict = verdict_of(experiment)
    if verdict.sampled_test_mean is None or verdict.greedy_test_mean is None:
        return None
    return (
        f"The kept policies score {verdict.sampled_test_mean:.1f} sampled (each push drawn by its chance) and "
        f"{verdict.greedy_test_mean:.1f} greedy (always the likelier push). "
        f"The verdict is by {experiment.recipe.judge} play."
    )


def solved_means(experiment: Experiment) -> str:
    return (
        f"Solved means a mean of {experiment.recipe.task.pass_mark:g} or more over "
        f"{TEST_EPISODES} test episodes from unseen starts."
    )


def failures(experiment: Experiment) -> list[str]:
    """A sentence for each of the first few different reasons that runs failed."""
    seeds_by_reason: dict[str, list[int]] = {}
    for run in experiment.runs:
        if run.error:
            seeds_by_reason.setdefault(run.error, []).append(run.seed)
    sentences = [
        f"{f'Seed {seeds[0]}' if len(seeds) == 1 else count(len(seeds), 'seed')} failed. {reason}"
        for reason, seeds in seeds_by_reason.items()
    ]
    if len(sentences) > 3:
        others = sum(len(seeds) for seeds in list(seeds_by_reason.values())[2:])
        sentences[2:] = [f"{others:,} more seeds failed."]
    return [*filter(None, [experiment.error]), *sentences]


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    if seconds < 120:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def as_text(value: float | None, digits: int = 1) -> str:
    return "–" if value is None else f"{value:,.{digits}f}"


def retest_report(experiment: Experiment) -> tuple[bool, str] | None:
    """For an imported bundle: whether its policies earn its stored figures, and a sentence."""
    retests = experiment.retests if isinstance(experiment, Imported) else ()
    if false := next((each for each in retests if not each.agrees), None):
        return False, f"Its stored figures are not what its policies earn. Seed {false.seed} {false.problem}."
    if not (tested := [each for each in retests if each.test_mean is not None]):
        return None
    again = fmean(each.test_mean or 0 for each in tested)
    stored = fmean(experiment.run(each.seed).test_mean or 0 for each in tested)
    sentence = f"Tested again on import: {again:.1f}, against the stored {stored:.1f}."
    if unchecked := sum(not each.is_pass_checked for each in tested):
        sentence += f" The steps to solve of {count(unchecked, 'seed')} could not be checked."
    return True, sentence


def summary_of(experiment: Experiment) -> list[str]:
    """What a terminal or a notebook says under the verdict."""
    recipe, retest = experiment.recipe, retest_report(experiment)
    sentences = [
        model_report(experiment) if isinstance(experiment, SavedModel) else None,
        None if recipe.pays_its_score or isinstance(experiment, SavedModel) else f"Reward: {formula(recipe.reward)}.",
        other_judge(experiment),
        *caveats(experiment),
        experiment.read_as if isinstance(experiment, Log | SavedModel) else None,
        retest and retest[1],
    ]
    return [*filter(None, sentences), *failures(experiment)]
