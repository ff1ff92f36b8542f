"""Three questions about two experiments: which solves more often, which holds it, and which learns sooner."""

from collections.abc import Sequence
from typing import NamedTuple

from cartpole_core.agents.registry import learns
from cartpole_core.analysis import statistics
from cartpole_core.analysis.statistics import SIGNIFICANCE
from cartpole_core.experiments.judging import collapses, first_pass, has_passed, next_due, solving_step
from cartpole_core.experiments.kinds import Experiment, History, Imported
from cartpole_core.experiments.recipes import Recipe
from cartpole_core.experiments.records import Checkpoint, RunResult

QUESTIONS = {"solves": "solves more often", "holds": "holds what it learned", "sooner": "learns sooner"}


class Side(NamedTuple):
    """What one experiment brings to the questions."""

    seeds: int
    solved: int
    passed: int
    collapsed: int  # of those that passed validation
    standings: list[tuple[int, float]]  # solved runs by their steps, then the others by their score
    trains_on: bool  # after passing, so that it has something to hold


class Answer(NamedTuple):
    question: str
    p_value: float  # corrected for asking several
    winner: int | None  # 0 or 1, if the difference is significant


def learning_runs(experiment: Experiment) -> tuple[RunResult, ...]:
    """The runs that count. An agent that does not learn only plays, so what it solves it solves from step 0."""
    if learns(experiment.recipe.agent):
        return experiment.counted
    return tuple(run._replace(steps_to_solve=0 if run.solved else None) for run in experiment.counted)


def _steps_given(recipe: Recipe, run: RunResult) -> int:
    """One that ended by itself had its whole budget. A budget in episodes comes to different steps for each seed."""
    return run.steps if run.status not in ("finished", "failed") or recipe.is_spent_by(run) else recipe.most_steps


def common_cut(a: Experiment, b: Experiment) -> int | None:
    """The steps that every seed of both had the chance to use, if any seed went further."""
    runs = [(each.recipe, run) for each in (a, b) for run in each.counted]
    cut = min(min(_steps_given(recipe, run), recipe.budget) for recipe, run in runs)
    both_learn = learns(a.recipe.agent) and learns(b.recipe.agent)
    has_less = any(run.status not in ("finished", "failed") and not recipe.is_spent_by(run) for recipe, run in runs)
    is_unequal = a.recipe.budgets != b.recipe.budgets or has_less
    return cut if both_learn and is_unequal and any(run.steps > cut for _, run in runs) else None


def _comparable(history: History, run: RunResult, cut: int | None) -> list[Checkpoint]:
    checkpoints, recipe = history.checkpoints[run.seed], history.experiment.recipe
    # A run that was cut short has one more checkpoint there, which is one more chance than a longer run has.
    was_cut_short = run.status != "finished" or recipe.is_spent_by(run)
    if cut is not None and was_cut_short and checkpoints[1:] and checkpoints[-1].step < next_due(checkpoints[-2].step):
        checkpoints = checkpoints[:-1]
    if isinstance(history.experiment, Imported):  # Without its policy, a pass is only a claim.
        checkpoints = [each for each in checkpoints if each.has_policy or not has_passed(recipe.task, each)]
    return [each for each in checkpoints if cut is None or each.step <= cut]


def side_of(history: History, cut: int | None = None) -> Side:
    """Under a cut, the test would favour whoever trained past it, so validation up to it stands in."""
    recipe, standings, passed, collapsed = history.experiment.recipe, [], 0, 0
    for run in learning_runs(history.experiment):
        checkpoints = _comparable(history, run, cut)
        passed_at = first_pass(recipe.task, checkpoints)
        passed += passed_at is not None
        collapsed += bool(collapses(recipe.task, checkpoints))
        if cut is None or (run.status == "failed" and run.steps <= cut):
            steps, score = run.steps_to_solve, run.counted_mean or 0
            if steps and isinstance(history.experiment, Imported):
                steps = solving_step(recipe.task, run, checkpoints)
        else:
            steps, score = passed_at, max((each.score for each in checkpoints if each.step), default=0)
        standings.append((1, -score) if steps is None else (0, float(steps)))
    solved = sum(not is_unsolved for is_unsolved, _ in standings)
    return Side(len(standings), solved, passed, collapsed, standings, learns(recipe.agent) and not recipe.until_solved)


def answers(a: Side, b: Side) -> list[Answer]:
    """To the questions that these two can be asked."""
    tests = {"solves": statistics.share_test((a.solved, a.seeds), (b.solved, b.seeds))}
    if all(side.trains_on and side.passed for side in (a, b)):
        tests["holds"] = statistics.share_test(*((side.passed - side.collapsed, side.passed) for side in (a, b)))
    is_sooner = statistics.chance_of_beating(a.standings, b.standings) > 0.5
    tests["sooner"] = statistics.rank_test(a.standings, b.standings), is_sooner
    corrected = statistics.holm([p_value for p_value, _ in tests.values()])
    return [
        Answer(question, p_value, int(not is_first_ahead) if p_value <= SIGNIFICANCE else None)
        for (question, (_, is_first_ahead)), p_value in zip(tests.items(), corrected, strict=True)
    ]


def _chance(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def _finding(answer: Answer, sides: Sequence[Side], names: Sequence[str]) -> str:
    assert answer.winner is not None
    ahead, behind, chance = sides[answer.winner], sides[1 - answer.winner], _chance(answer.p_value)
    winner, other = names[answer.winner], names[1 - answer.winner]
    if answer.question == "solves":
        counts = f"{ahead.solved:,} of {ahead.seeds:,} seeds against {behind.solved:,} of {behind.seeds:,}"
        return f"{winner} solves more often than {other} ({counts}, {chance})."
    if answer.question == "holds":
        counts = (
            f"{ahead.collapsed:,} of {ahead.passed:,} seeds collapsed against {behind.collapsed:,} of {behind.passed:,}"
        )
        return f"{winner} holds what it learned better than {other} ({counts}, {chance})."
    if not (ahead.solved or behind.solved):
        return f"Neither solves it, but {winner} scores higher than {other} ({chance})."
    return f"{winner} learns sooner than {other} ({chance})."


def _listed(questions: Sequence[Answer]) -> str:
    *others, last = (f"which {QUESTIONS[each.question]}" for each in questions)
    return f"{', '.join(others)} or {last}" if others else last


def sentences(found: Sequence[Answer], sides: Sequence[Side], names: Sequence[str], cut: int | None) -> list[str]:
    names, level = [f"“{name}”" for name in names], [each for each in found if each.winner is None]
    said = [_finding(each, sides, names) for each in found if each.winner is not None]
    if not said:
        chance = _chance(min(each.p_value for each in level))
        said = [f"These seeds cannot tell {names[0]} and {names[1]} apart in {_listed(level)} ({chance})."]
    elif level:
        said.append(f"No clear difference showed in {_listed(level)}.")
    if cut is not None:
        said.append(f"That is by validation within {cut:,} steps, the most that every seed was given.")
    return said
