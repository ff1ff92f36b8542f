"""The rules of a verdict: when checkpoints fall, which pass, which is kept, and what is solved or collapsed."""

from bisect import bisect_right
from collections.abc import Sequence

from cartpole_core.experiments.records import Checkpoint, RunResult
from cartpole_core.limits import MAX_STEPS
from cartpole_core.world.task import Task

VALIDATION_EPISODES = 50
TEST_EPISODES = 100


def _checkpoint_steps() -> list[int]:
    """Doubling, then every 500 steps, then 15% apart. It ignores the budget."""
    steps = [0, 1, 32, 64, 125, 250, 500]
    while steps[-1] < 2 * MAX_STEPS:
        steps.append(steps[-1] + max(500, round(0.15 * steps[-1])))
    return steps


CHECKPOINT_STEPS = _checkpoint_steps()


def next_due(step: int) -> int:
    """The step from which a checkpoint is due, after one at `step`."""
    return CHECKPOINT_STEPS[bisect_right(CHECKPOINT_STEPS, step)]


def validation_mark(task: Task) -> float:
    return task.rules.validation_mark


def has_passed(task: Task, checkpoint: Checkpoint) -> bool:
    """Step 0 cannot pass: now and then an untrained network balances, but it has learned nothing."""
    return checkpoint.step > 0 and checkpoint.score >= validation_mark(task)


def first_pass(task: Task, checkpoints: Sequence[Checkpoint]) -> int | None:
    return next((each.step for each in checkpoints if has_passed(task, each)), None)


def best_checkpoint(checkpoints: Sequence[Checkpoint]) -> Checkpoint:
    """The one to keep: the latest on ties, and step 0 only if there is no other."""
    return max(checkpoints, key=lambda each: (each.step > 0, each.score, each.step))


def is_untrained(run: RunResult) -> bool:
    """It set out to learn, and ended before its first update."""
    return run.kept_step == 0 < run.steps


def is_solved(task: Task, run: RunResult) -> bool:
    return (run.test_mean or 0) >= task.pass_mark and not is_untrained(run)


def solving_step(task: Task, run: RunResult, checkpoints: Sequence[Checkpoint]) -> int | None:
    """For a solved run: its first checkpoint that passed validation or, if none did, the kept one."""
    return (first_pass(task, checkpoints) or run.kept_step) if run.solved else None


def collapses(task: Task, checkpoints: Sequence[Checkpoint]) -> list[Checkpoint]:
    """The checkpoints that fell below half the validation mark, after one had passed it."""
    passed_at = first_pass(task, checkpoints)
    later = [] if passed_at is None else [each for each in checkpoints if each.step > passed_at]
    return [each for each in later if each.score < validation_mark(task) / 2]
