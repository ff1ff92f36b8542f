"""Results as text for a terminal."""

import json
import re
from collections.abc import Sequence

from cartpole_core.analysis.verdict import as_text, headline, summary_of, verdict_of
from cartpole_core.experiments.cells import OBJECTIVES
from cartpole_core.experiments.kinds import Experiment, SavedModel, Sweep
from cartpole_core.experiments.records import RunResult
from cartpole_core.program import program
from cartpole_core.store import open_store
from cartpole_core.sweeps.outcome import confirmation_table, idle_sentences, objective_text, outcome_of

_MOST_ROWS = 30
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def say(text: str = "") -> None:
    """An imported name must not steer the terminal."""
    print(_CONTROL.sub(" ", text))


def print_json(document: object) -> None:
    print(json.dumps(document))


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def _verdict_cells(run: RunResult) -> list[str]:
    solved = "yes" if run.solved else "no"
    return [solved, as_text(run.steps_to_solve, 0), as_text(run.test_mean), as_text(run.last_test_mean)]


def print_experiment(experiment: Experiment) -> None:
    say(f"{experiment.id}  {experiment.name}")
    if isinstance(experiment, Sweep):
        _print_sweep(experiment)
        return
    if not isinstance(experiment, SavedModel):
        _print_runs(experiment)
    for sentence in summary_of(experiment):
        say(sentence)


def _print_runs(experiment: Experiment) -> None:
    rows = [
        [str(run.seed), run.status, f"{run.steps:,}", f"{run.episodes:,}", f"{run.seconds:.3f}", *_verdict_cells(run)]
        for run in experiment.runs[:_MOST_ROWS]
    ]
    header = ["seed", "status", "steps", "episodes", "seconds", "solved", "steps to solve", "test mean", "final policy"]
    shown = 5 if experiment.kind == "log" else len(header)
    print_table(header[:shown], [row[:shown] for row in rows])
    if len(experiment.runs) > _MOST_ROWS:
        say(f"... and {len(experiment.runs) - _MOST_ROWS:,} more seeds, which --json lists.")
    verdict = verdict_of(experiment)
    judge, has_test = experiment.recipe.judge, verdict.seeds > verdict.failed
    scores = f" Test mean {as_text(verdict.test_mean)} ({judge}); final policy {as_text(verdict.last_test_mean)}."
    say(f"{headline(experiment)}.{scores if has_test else ''}")


def print_notes(experiment: Experiment) -> None:
    from cartpole_core.analysis.notes import notes_on
    from cartpole_core.analysis.wording import why_it_cannot

    if experiment.solved < len(experiment.runs) and (reason := why_it_cannot(experiment.recipe)):
        say(reason)
    for note in notes_on(open_store().experiments.history(experiment.id)):
        flags = f" (--set {note.tries})" if note.tries else ""
        say(f"{note.statement} {note.evidence} {note.advice}{flags}")


def _print_sweep(sweep: Sweep) -> None:
    cells, objective = open_store().sweeps.cells(sweep.id), sweep.plan.objective
    rows = [
        [
            cell.label,
            objective_text(objective, sweep.mean_of(cell)),
            cell.error or (f"{cell.failures} failed" if cell.failures else ""),
        ]
        for cell in cells
        if cell.stage == "search"
    ]
    print_table(["Settings", OBJECTIVES[objective].title, ""], rows)
    if failed := next((cell for cell in cells if cell.failures), None):
        say(
            next(
                f"The first failure: {run.error}"
                for run, _ in open_store().sweeps.runs_in(sweep.id, failed.number)
                if run.error
            )
        )
    for sentence in idle_sentences(sweep, cells):
        say(sentence)
    say()
    if outcome := outcome_of(sweep, cells):
        print_table(*confirmation_table(sweep, cells, outcome))
        say(outcome.sentence)
    else:
        advice = "" if sweep.is_live or sweep.status == "failed" else f" To go on: {program()} resume {sweep.id}"
        say(f"The sweep is {sweep.status}. {sweep.error or ''}".strip() + advice)
