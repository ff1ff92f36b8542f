"""What a sweep found: its winner, and whether that held on fresh seeds."""

from typing import Any, NamedTuple

from cartpole_core.analysis.verdict import FIRST_VERSION_COUNTED, as_text, mean_of, median_steps_to_solve
from cartpole_core.experiments.cells import OBJECTIVES, Cell
from cartpole_core.experiments.kinds import Sweep
from cartpole_core.experiments.records import RunResult
from cartpole_core.store import open_store


class Outcome(NamedTuple):
    winner: Cell
    holds: bool
    p_value: float | None
    sentence: str
    finalists: list[Cell]  # with the starting settings, the best first
    results: dict[int, list[RunResult]]


def objective_text(objective: str, value: float | None) -> str:
    if objective == "pass-share" and value is not None:
        return f"{value:.0%}"
    return as_text(value, 0 if objective == "steps-to-pass" else 1)


def outcome_of(sweep: Sweep, cells: list[Cell]) -> Outcome | None:
    if sweep.status != "finished":
        return None
    from cartpole_core.analysis.statistics import SIGNIFICANCE, chance_of_beating, rank_test  # slow to load

    objective, budget = sweep.plan.objective, sweep.recipe.most_steps
    finalists = sweep.ranked(cell for cell in cells if cell.stage != "search")
    winner, start = finalists[0], next(cell for cell in finalists if cell.stage == "start")
    results, seeds = open_store().sweeps.results(sweep.id, start.number), f"On {len(start.scores)} fresh seeds"
    if winner is start:
        sentence = f"{seeds}, nothing that the sweep found did better than the starting settings."
        return Outcome(winner, False, None, sentence, finalists, results)
    best_first = [[-OBJECTIVES[objective].sign * v for v in cell.values(objective, budget)] for cell in (winner, start)]
    # The winner is the best of several, so the p-value is multiplied by their number (Bonferroni).
    p_value = min(rank_test(*best_first) * (len(finalists) - 1), 1.0)
    holds = p_value <= SIGNIFICANCE and chance_of_beating(*best_first) > 0.5
    finding = "beats" if holds else "cannot be told from"
    sentence = f"{seeds}, the winner ({winner.label}) {finding} the starting settings (p = {p_value:.2g})."
    if sweep.is_by_first_version and any((each.passed_at or 0) > budget for each in winner.scores.values()):
        sentence += f" {FIRST_VERSION_COUNTED} It did for the winner, so run the sweep again."
    return Outcome(winner, holds, p_value, sentence, finalists, results)


def idle_sentences(sweep: Sweep, cells: list[Cell]) -> list[str]:
    """Why some cells came out the same: a setting that was varied where it cannot act."""
    from cartpole_core.agents.registry import BUILT_IN  # slow to load

    agent, starting, found = BUILT_IN.get(sweep.recipe.agent), sweep.recipe.settings, dict[str, str]()
    for cell in cells:
        if agent and not cell.error:
            idle = agent.idle_among({name: cell.changes.get(name, value) for name, value in starting.items()})
            found |= {name: reason for name, reason in idle.items() if name in cell.changes}
    return [f"In some cells {name} makes no difference. {reason}" for name, reason in found.items()]


def confirmation_table(sweep: Sweep, cells: list[Cell], outcome: Outcome) -> tuple[list[str], list[list[str]]]:
    objective, rows = sweep.plan.objective, []
    for cell in outcome.finalists:
        runs = outcome.results[cell.number]
        searched = next((each for each in cells if each.stage == "search" and each.changes == cell.changes), None)
        rows.append(
            [
                cell.label,
                objective_text(objective, sweep.mean_of(searched) if searched else None),
                objective_text(objective, sweep.mean_of(cell)),
                f"{sum(run.solved for run in runs)} of {len(runs)}",
                as_text(mean_of(runs)),
                as_text(median_steps_to_solve(runs), 0),
            ]
        )
    return ["Settings", "Objective in the sweep", "On fresh seeds", "Solved", "Test mean", "Steps to solve"], rows


def sweep_document(sweep: Sweep) -> dict[str, Any]:
    cells, results = open_store().sweeps.cells(sweep.id), open_store().sweeps.results(sweep.id)
    outcome = outcome_of(sweep, cells)

    def describe(cell: Cell) -> dict[str, Any]:
        return {
            "values": cell.changes,
            "objective": sweep.mean_of(cell),
            "error": cell.error or next((run.error for run in results[cell.number] if run.error), None),
            "runs": [run._asdict() for run in results[cell.number]],
        }

    return sweep.document() | {
        "cells": [describe(cell) for cell in cells if cell.stage == "search"],
        "confirmation": [describe(cell) | {"stage": cell.stage} for cell in cells if cell.stage != "search"],
        "winner": outcome and {"values": outcome.winner.changes, "holds": outcome.holds, "p_value": outcome.p_value},
        "sentence": outcome and outcome.sentence,
    }


def sweep_columns(sweep: Sweep) -> dict[str, list[Any]]:
    """A row for each run, and one for each invalid cell. Only confirmation rows show the test."""
    names = sweep.plan.names
    starting = sweep.recipe.task.physics._asdict() | sweep.recipe.reward._asdict() | sweep.recipe.settings
    results = open_store().sweeps.results(sweep.id)
    rows: list[list[Any]] = []
    for cell in open_store().sweeps.cells(sweep.id):
        values = [cell.changes.get(name, starting[name]) for name in names]
        if cell.error:
            rows.append([cell.number, cell.stage, *[None] * len(names), None, "invalid", *[None] * 7, cell.error])
        for run in results[cell.number][: len(cell.scores)]:
            test = (None, None) if cell.stage == "search" else (run.solved, run.test_mean)
            figures = (run.steps, run.seconds, *cell.scores[run.seed][:3], *test, run.error)
            rows.append([cell.number, cell.stage, *values, run.seed, run.status, *figures])
    header = ["cell", "stage", *(f"set.{name}" for name in names), "seed", "status", "steps", "seconds"]
    header += ["steps_to_pass", "best_score", "area", "solved", "test_mean", "error"]
    return {name: [row[place] for row in rows] for place, name in enumerate(header)}
