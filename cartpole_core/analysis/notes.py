"""Notes on an experiment: what went wrong, the evidence, and the setting to try.

`benchmarks/notes.py` measures each on healthy runs and on runs broken on purpose.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from cartpole_core.agents.registry import BUILT_IN
from cartpole_core.analysis.replays import Start
from cartpole_core.analysis.verdict import count
from cartpole_core.analysis.wording import settings_of, value_text, why_it_cannot
from cartpole_core.experiments.judging import best_checkpoint, collapses, is_untrained
from cartpole_core.experiments.kinds import History
from cartpole_core.experiments.recipes import Recipe
from cartpole_core.experiments.records import RunResult
from cartpole_core.jobs.setups import preset_of
from cartpole_core.policies.forms import from_bytes
from cartpole_core.policies.rollout import Rollout
from cartpole_core.settings import Setting, Value, plain, show
from cartpole_core.store import open_store
from cartpole_core.world.task import OFF_TRACK, Task

_SHARE_OF_SEEDS = 0.3  # One odd seed in ten is luck, not a finding.
_MOST_SEEDS = 30  # Enough to judge by.
_RATES = ("learning_rate", "actor_rate", "noise", "extra_spread")


class Note(NamedTuple):
    key: str
    statement: str
    evidence: str
    advice: str  # in the words of the sliders
    tries: str = ""  # the same as NAME=VALUE, for a command


# Two figures that show the symptom in one run, or None if the run does not have it.
Sign = tuple[float, float] | None


def _collapsed_for_good(history: History, run: RunResult) -> Sign:
    checkpoints = history.checkpoints[run.seed]
    is_still_down = checkpoints[-1] in collapses(history.experiment.recipe.task, checkpoints)
    return (best_checkpoint(checkpoints).score, checkpoints[-1].score) if is_still_down else None


def _judges_disagree(history: History, run: RunResult) -> Sign:
    greedy, sampled, task = run.greedy_test_mean, run.sampled_test_mean, history.experiment.recipe.task
    if greedy is None or sampled is None:
        return None
    only_one_passes = min(greedy, sampled) < task.pass_mark <= max(greedy, sampled)
    return (greedy, sampled) if only_one_passes or abs(greedy - sampled) > task.best_score / 4 else None


def _untrained(history: History, run: RunResult) -> Sign:
    return (run.steps, run.test_mean or 0) if is_untrained(run) else None


def _mean_score(history: History, run: RunResult, start: float, stop: float, field: str = "score") -> float:
    """Of the episodes that ended between two shares of the run's steps."""
    episodes = history.episodes[run.seed]
    first, last = np.searchsorted(episodes["step"], [start * run.steps, stop * run.steps], "right")
    return float(episodes[field][first:last].mean()) if last > first else np.nan


def _never_improved(history: History, run: RunResult) -> Sign:
    early, late = _mean_score(history, run, 0, 0.1), _mean_score(history, run, 0.75, 1)
    is_poor = max(late, run.last_test_mean or 0) < 0.3 * history.experiment.recipe.task.best_score
    return (early, late) if is_poor and not run.solved and late <= 1.2 * early else None


def _reward_misleads(history: History, run: RunResult) -> Sign:
    recipe = history.experiment.recipe
    if recipe.pays_its_score or run.solved:
        return None
    (first, last), (early, late) = (
        (_mean_score(history, run, 0, 0.05, field), _mean_score(history, run, 0.75, 1, field))
        for field in ("return", "score")
    )
    has_climbed = last - first > 0.25 * max(abs(first), abs(last))
    return (first, last) if has_climbed and late - early < 0.1 * recipe.practice.best_score else None


def _overvalued(history: History, run: RunResult) -> Sign:
    discount = history.experiment.recipe.settings.get("discount")
    if not isinstance(discount, float) or discount >= 1:
        return None
    highest = max(each.diagnostics.get("mean_value", 0) for each in history.checkpoints[run.seed])
    practice = history.experiment.recipe.practice
    most = practice.best_reward / (1 - discount) + max(practice.reward.fall, 0)
    return (highest, most) if highest > most + 0.15 * max(most, *map(abs, practice.reward)) else None


def _still_improving(history: History, run: RunResult) -> Sign:
    if run.solved or not history.experiment.recipe.is_spent_by(run):
        return None
    early, middle, late = (_mean_score(history, run, k / 3, (k + 1) / 3) for k in range(3))
    return (middle, late) if late > 1.2 * max(early, middle) else None


@lru_cache(maxsize=256)
def _failures(policy: bytes, task: Task, sample: bool, seed: int) -> tuple[int, int]:
    """How many test episodes left the track, and how many failed at all."""
    start = Start(seed)
    rollout = Rollout(from_bytes(policy), task, start.stream, start.episodes, sample)
    rollout.advance(task.max_steps)
    ends = rollout.fleet.state.T[rollout.fleet.failed_at > 0]
    return sum(task.ending(state) == OFF_TRACK for state in ends), len(ends)


def _drifts(history: History, run: RunResult) -> Sign:
    if run.solved or history.experiment.recipe.task.rules.swings:
        return None
    policy = open_store().runs.kept_policy(history.experiment, run.seed)
    recipe = history.experiment.recipe
    off_track, failed = _failures(policy, recipe.task, recipe.samples, run.seed)
    return (off_track, failed) if off_track > failed / 2 else None


# Given a setting and its value: the values to try in its place.
Remedy = Callable[[Setting, Any], list[Value]]


def _scaled(*factors: float) -> Remedy:
    """Within the setting's range, so that no advice asks for what a slider cannot give."""

    def remedy(setting: Setting, value: Any) -> list[Value]:
        wanted = (min(max(float(f"{value * factor:.2g}"), setting.low), setting.high) for factor in factors)
        return [setting.kind(each) for each in wanted] if setting.is_number else []

    return remedy


def _higher(setting: Setting, value: Any) -> list[Value]:
    """A discount's room is in its distance from 1, and a weight of 0 or less cannot be doubled."""
    if setting.name == "discount":
        return [min(round(1 - (1 - value) / 3, 4), setting.high)]
    return _scaled(2 if setting.kind is int else 3)(setting, value if value > 0 else 0.1)


def _switched_on(setting: Setting, _: Any) -> list[Value]:
    return [True] if setting.kind is bool else []


class _Check(NamedTuple):
    sign: Callable[[History, RunResult], Sign]
    statement: str
    evidence: str
    advice: str = ""
    remedies: dict[str, Remedy] | None = None  # by setting: the advice names the first that can still be changed so


def _what_to_try(check: _Check, recipe: Recipe) -> tuple[str, str]:
    declared = settings_of(recipe.agent)
    for name, remedy in (check.remedies or {}).items():
        if name in declared and name in recipe.settings and declared[name].allows(now := recipe.settings[name]):
            setting = declared[name]
            if values := [each for each in remedy(setting, now) if each != now and setting.allows(each)]:
                choices = " or ".join(map(value_text, values))
                return (
                    f"Try “{setting.label}” {'' if setting.kind is bool else 'at '}{choices}.",
                    f"{name}={show(values[0])}",
                )
    return "", ""


_LOWER_RATE = dict.fromkeys(_RATES, _scaled(1 / 3))
CHECKS = {
    "untrained": _Check(
        _untrained,
        "The budget ended before its first update.",
        "{:,.0f} steps were too few, and the untrained policy scored {:.0f}, which cannot count as solved",
        "Give it more steps, or a smaller batch.",
    ),
    "judges-disagree": _Check(
        _judges_disagree,
        "Greedy and sampled play disagree.",
        "the kept policy scores {:.0f} taking the likelier push, and {:.0f} drawing each push by its chance",
        "A faint preference can make a good greedy rule, by luck or early in learning. Training plays by the chances.",
    ),
    "collapsed": _Check(
        _collapsed_for_good,
        "It collapsed, and ended that way.",
        "validation fell from {:.0f} to {:.0f} by the end",
        "The kept checkpoint is unharmed.",
        _LOWER_RATE,
    ),
    "reward-misleads": _Check(
        _reward_misleads,
        "Its reward climbed, but its score did not.",
        "an episode's return went from {:,.1f} to {:,.1f}, with next to no gain in score",
        "It has learned what you paid for. Watch the replay to see what that is, and change the reward.",
    ),
    "never-improved": _Check(
        _never_improved,
        "It never improved.",
        "training scores went from {:.0f} to {:.0f}",
        remedies=dict.fromkeys(_RATES, _scaled(10, 0.1)),
    ),
    "overvalued": _Check(
        _overvalued,
        "Its values exceed what the discount allows.",
        "they reached {:,.0f}, where {:,.0f} is the most possible",
        remedies={"use_target": _switched_on, "double_q": _switched_on, **_LOWER_RATE},
    ),
    "still-improving": _Check(
        _still_improving,
        "It was still improving when the budget ended.",
        "training scores rose from {:.0f} to {:.0f} in the last third",
        "Try Train longer.",
    ),
    "drifts": _Check(
        _drifts,
        "Most failures are drift off the track.",
        "the pole was still up in {:.0f} of {:.0f} failed test episodes",
        "It must heed where the cart is going.",
        dict.fromkeys(("position_cost", "velocity", "velocity_bins", "full_episodes", "discount"), _higher),
    ),
}


def _idle_notes(recipe: Recipe) -> Iterator[Note]:
    """On settings that were changed to no purpose."""
    if agent := BUILT_IN.get(recipe.agent):
        preset = agent.presets.get(recipe.preset or "")
        usual = plain(preset.settings if preset else preset_of(agent, None, recipe.task.name).settings)
        for name, reason in agent.idle_among(recipe.settings).items():
            if recipe.settings[name] != usual[name]:
                yield Note("idle", f"“{agent.fields[name].label}” makes no difference around this value.", reason, "")


def notes_on(history: History) -> Iterator[Note]:
    experiment = history.experiment
    runs = [run for run in experiment.runs if run.status == "finished" and run.test_mean is not None]
    runs = runs[:_MOST_SEEDS]
    if experiment.is_live or not runs:
        return
    yield from _idle_notes(experiment.recipe)
    learns = any(len(history.checkpoints[run.seed]) > 1 for run in runs)
    # A symptom's usual advice would mislead where the cause is known.
    is_explained = why_it_cannot(experiment.recipe) is not None
    for key, check in CHECKS.items():
        if not learns and key not in ("untrained", "judges-disagree", "drifts"):
            continue
        if is_explained and key in ("reward-misleads", "never-improved", "still-improving", "drifts"):
            continue
        signs = [sign for run in runs if (sign := check.sign(history, run))]
        if len(signs) >= _SHARE_OF_SEEDS * len(runs):
            is_explained |= key == "reward-misleads"
            typical = check.evidence.format(*map(median, zip(*signs, strict=True)))
            suggestion, tries = _what_to_try(check, experiment.recipe)
            evidence = f"In {len(signs)} of {count(len(runs), 'seed')}; typically {typical}."
            yield Note(key, check.statement, evidence, f"{check.advice} {suggestion}".strip(), tries)
