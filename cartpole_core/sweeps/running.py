"""Running a sweep in the background: cell by cell, then the confirmation."""

import json
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import lru_cache

from cartpole_core.agents.contract import Agent
from cartpole_core.agents.registry import get_agent
from cartpole_core.errors import LabError
from cartpole_core.experiments.cells import FINALISTS, Cell, Plan, Stage
from cartpole_core.experiments.kinds import Sweep
from cartpole_core.experiments.recipes import Recipe
from cartpole_core.experiments.records import Status, Update
from cartpole_core.experiments.run import Run
from cartpole_core.experiments.streams import fresh_seeds
from cartpole_core.experiments.versions import current_versions
from cartpole_core.jit import work_clock
from cartpole_core.jobs.continuing import why_not_continued
from cartpole_core.jobs.placed_run import Placer
from cartpole_core.jobs.pool import Pool, shared_pool
from cartpole_core.jobs.setups import checked_again
from cartpole_core.jobs.stored_job import Slot, StoredJob
from cartpole_core.nn.blas import one_blas_thread
from cartpole_core.settings import Values
from cartpole_core.store import Store, open_store
from cartpole_core.sweeps.cluster import Cluster, RemoteRun
from cartpole_core.sweeps.plan import changed

_POLL_SECONDS = 0.02  # for a run on a cluster

Key = tuple[int, int]  # cell and seed


def seeds_of(sweep: Sweep, cell: Cell) -> Sequence[int]:
    plan = sweep.plan
    if cell.error:
        return []
    if cell.stage == "search":
        return plan.seeds
    return fresh_seeds(
        [replace(sweep.recipe, preset=None).to_json(), asdict(plan)], plan.seeds, plan.confirmation_seeds
    )


def _all_failed(cells: list[Cell]) -> bool:
    return bool(cells) and all(cell.failures == len(cell.scores) for cell in cells)


def _next_changes(agent: Agent, sweep: Sweep, cells: list[Cell]) -> list[tuple[Stage, Values]]:
    """What comes after `cells`, which are all complete."""
    plan, recipe = sweep.plan, sweep.recipe
    if len(cells) > plan.cell_count or _all_failed(cells):
        return []
    if len(cells) == plan.cell_count:
        best = {cell.label: cell.changes for cell in sweep.ranked(cells)}
        rivals = [each for each in list(best.values())[:FINALISTS] if changed(agent, recipe, each) != recipe]
        return [("start", {}), *(("finalist", each) for each in rivals)]
    if plan.grid:
        return [("search", each) for each in plan.grid_cells()]
    from cartpole_core.sweeps.search import next_round  # Optuna takes half a second to load.

    return [("search", each) for each in next_round(agent, sweep, cells)]


class SweepJob(StoredJob):
    """All that it has done is in the store, so a new one takes up where any earlier one ended."""

    weight = 0.1

    def __init__(self, store: Store, sweep: Sweep, workers: int, cluster: Cluster | None) -> None:
        super().__init__(store, sweep.id, 2 * cluster.threads if cluster else workers)
        self._sweep, self._recipe, self._cluster = sweep, sweep.recipe, cluster
        self._agent = get_agent(sweep.recipe.agent)
        self._placer = Placer(self._agent, sweep.plan.cell_count * len(sweep.plan.seeds), keep_policies=False)
        self._is_warm = cluster is not None
        self._waiting: deque[Key] = deque()
        self._recipes: dict[int, Recipe] = {}  # by cell, until the next stage
        self._unsaved = 0
        self._is_planning = self._is_complete = self._has_failed = False

    def _next_slot(self) -> Slot | None:
        if not self._waiting:
            return None
        cell, seed = key = self._waiting.popleft()
        if self._cluster:
            return Slot(RemoteRun(self._cluster, self._recipes[cell], seed), key)
        return Slot(self._placer.new_run(self._recipes[cell], seed), key)

    def _has_more(self) -> bool:
        return not self._is_complete

    def _outcome(self) -> Status:
        return "failed" if self._has_failed else "finished"

    def _after_turn(self, slot: Slot, update: Update) -> None:
        if self._cluster:
            slot.wake_at = time.monotonic() + _POLL_SECONDS

    def _is_ready_to_write(self, key: Key, update: Update) -> bool:
        return update.result.status in ("finished", "failed")

    def _write(self, updates: dict[Key, Update]) -> None:
        for (cell, _), update in updates.items():
            self.store.sweeps.add_run(self.id, cell, self._recipes[cell], update)
        self._unsaved -= len(updates)

    def _after_saving(self) -> None:
        if not (self._is_planning or self._unsaved or self._is_complete):
            # On a thread of its own, or the sampler would hold up every other job's saving.
            self._is_planning = True
            threading.Thread(target=self._queue_more, daemon=True).start()

    def _queue_more(self) -> None:
        try:
            cells = self.store.sweeps.cells(self.id)
            self._has_failed = _all_failed(cells)
            runs = list(self._missing_runs(cells)) or list(self._missing_runs(self._add_stage(cells)))
            self._unsaved, self._is_complete = len(runs), not runs
            self._waiting.extend(runs)
        except Exception as error:
            self._problem = error
        self._is_planning = False

    def _missing_runs(self, cells: list[Cell]) -> Iterator[Key]:
        self._recipes = {}
        for cell in cells:
            if seeds := [seed for seed in seeds_of(self._sweep, cell) if seed not in cell.scores]:
                self._recipes[cell.number] = changed(self._agent, self._recipe, cell.changes)
                yield from ((cell.number, seed) for seed in seeds)

    def _add_stage(self, cells: list[Cell]) -> list[Cell]:
        new = []
        for number, (stage, changes) in enumerate(_next_changes(self._agent, self._sweep, cells), len(cells)):
            try:
                changed(self._agent, self._recipe, changes)
                new.append(Cell(number, stage, changes))
            except LabError as error:
                new.append(Cell(number, stage, changes, str(error)))
        self.store.sweeps.add_cells(self.id, new)
        return new

    def end(self) -> None:
        super().end()
        if self._cluster:
            threading.Thread(target=self._cluster.close, daemon=True).start()


def _submit(sweep: Sweep, is_new: bool, scheduler: str | None, pool: Pool | None) -> StoredJob:
    store, pool = open_store(), pool or shared_pool()
    with store.liveness.claiming(sweep.id):
        job = SweepJob(store, sweep, pool.workers, Cluster(scheduler, sweep.recipe.agent) if scheduler else None)
        if is_new:
            store.experiments.add([(sweep, [])])
        else:
            store.liveness.reopen(replace(sweep, status="running", error=None))
    pool.submit(job)
    return job


def start_sweep(
    recipe: Recipe, plan: Plan, name: str | None = None, scheduler: str | None = None, pool: Pool | None = None
) -> StoredJob:
    name = name or f"{recipe.agent} {'grid' if plan.grid else 'search'}: {', '.join(plan.names)}"[:120]
    sweep = Sweep(name, recipe, versions=current_versions(recipe.agent), plan=plan)
    return _submit(sweep, True, scheduler, pool)


def resume_sweep(sweep: Sweep, scheduler: str | None = None, pool: Pool | None = None) -> StoredJob:
    """Goes on without repeating a finished run."""
    if sweep.deleted:
        raise LabError(f"Sweep {sweep.id} is in the bin. Restore it first.")
    if reason := why_not_resumed(sweep):
        raise LabError(reason)
    return _submit(sweep, False, scheduler, pool)


def why_not_resumed(sweep: Sweep) -> str | None:
    reason = why_not_continued(sweep)
    return reason and f"{reason}, so new runs would not be comparable with its own. Start a new sweep; this one stays."


def start_again(sweep: Sweep, scheduler: str | None = None) -> StoredJob:
    """A new sweep of the same plan, with today's code."""
    return start_sweep(checked_again(sweep.recipe), sweep.plan, sweep.name, scheduler)


def estimate_seconds(recipe: Recipe, runs: int, workers: int) -> float:
    """From a moment of one run of the starting settings. Wider networks in the sweep will take longer."""
    return _seconds_a_run(json.dumps(recipe.to_json())) * runs / workers


@lru_cache(maxsize=64)
@one_blas_thread()
def _seconds_a_run(recipe_json: str) -> float:
    recipe = Recipe.from_json(json.loads(recipe_json))
    run, began = Run(recipe, 0, keep_policies=False), work_clock()
    while not run.is_over and work_clock() - began < (0.1 if run.steps > 1000 else 1.5):
        run.advance()
    run.close()
    spent = work_clock() - began
    own = run.whole().result.seconds
    return spent if run.is_over else spent + own * (1 / recipe.share_spent(max(run.steps, 1), run.episodes) - 1)
