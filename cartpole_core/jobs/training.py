"""Starting, pausing and stopping experiments."""

import math
import time
from bisect import bisect
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from cartpole_core.agents.registry import get_agent
from cartpole_core.experiments.judging import CHECKPOINT_STEPS
from cartpole_core.experiments.kinds import Experiment, Trained
from cartpole_core.experiments.recipes import Recipe
from cartpole_core.experiments.records import LIVE, RunResult, Status, Update
from cartpole_core.experiments.versions import current_versions
from cartpole_core.jobs.placed_run import Placer
from cartpole_core.jobs.pool import Pool, shared_pool
from cartpole_core.jobs.setups import default_name
from cartpole_core.jobs.stored_job import Slot, StoredJob
from cartpole_core.store import Store, open_store
from cartpole_core.store.liveness import Request
from cartpole_core.visitors import may_change

MOST_LIVE = 20
MOST_PROCESSES = 10  # for an agent of the user's own, which may load PyTorch in each


def watching_pause(checkpoints: int) -> float:
    """Shrinks as checkpoints add up: 10 take about 3 s, and 30 about 5 s."""
    return 2.8 / (checkpoints + 4)


class Training(StoredJob):
    """The runs of a new experiment. `budgets` holds those that differ from the recipe's, by seed."""

    def __init__(
        self, store: Store, experiment: Experiment, watch: bool, budgets: Mapping[int, int] | None = None
    ) -> None:
        self._placer = Placer(get_agent(experiment.recipe.agent), len(experiment.runs))
        most_live = MOST_PROCESSES if self._placer.agent.is_yours else MOST_LIVE
        super().__init__(store, experiment.id, most_live)
        self.watch = watch
        self._recipe, self._budgets = experiment.recipe, budgets or {}
        self._waiting = deque(experiment.seeds)
        # Only the first wave is paced, or 200 seeds would take a minute.
        self._paced = dict.fromkeys(experiment.seeds[:most_live], 0)  # checkpoints seen
        self._all_failed = True
        # By seed, for runs that are recomputed: the steps that were stored, and how many of them are done again.
        self.to_repeat: dict[int, int] = {}
        self.repeated: dict[int, int] = {}

    def _next_slot(self) -> Slot | None:
        if not self._waiting:
            return None
        seed = self._waiting.popleft()
        recipe = replace(self._recipe, budget=self._budgets.get(seed, self._recipe.budget))
        return Slot(self._placer.new_run(recipe, seed), seed)

    def _has_more(self) -> bool:
        return bool(self._waiting)

    def _is_paced(self, slot: Slot) -> bool:
        return self.watch and slot.key in self._paced

    def _most_checkpoints(self, slot: Slot) -> float:
        """One for each pause that has gone by, so that a busy pool does not slow the pace twice over."""
        if not self._is_paced(slot):
            return math.inf
        late = time.monotonic() - max(slot.wake_at, self._last_paused) if slot.wake_at else 0
        return 1 + late // watching_pause(self._paced[slot.key])

    def _after_turn(self, slot: Slot, update: Update) -> None:
        if slot.run.is_over and update.result.status != "failed":
            self._all_failed = False
        if slot.key in self._paced and update.checkpoints:
            self._paced[slot.key] = len(update.checkpoints) + (0 if update.replaces else self._paced[slot.key])
            if self._is_paced(slot):
                slot.wake_at = time.monotonic() + watching_pause(self._paced[slot.key])

    def _write(self, updates: dict[int, Update]) -> None:
        self.store.runs.write(self.id, updates.values())

    def _outcome(self) -> Status:
        return "failed" if self._all_failed else "finished"


def start(
    recipe: Recipe,
    seeds: Sequence[int],
    name: str | None = None,
    *,
    watch: bool = False,
    is_draft: bool = False,
    confirms: str | None = None,
    budgets: Mapping[int, int] | None = None,
    pool: Pool | None = None,
) -> StoredJob:
    """Stores a new experiment and trains it in the background."""
    store, runs = open_store(), tuple(RunResult(seed) for seed in seeds)
    versions = current_versions(recipe.agent)
    experiment = Trained(
        name or default_name(recipe), recipe, runs, "running", versions, is_draft=is_draft, confirms=confirms
    )
    with store.liveness.claiming(experiment.id):
        job = Training(store, experiment, watch, budgets)
        store.experiments.add([(experiment, [])])
    (pool or shared_pool()).submit(job)
    return job


def ask(experiment_id: str, request: Request) -> None:
    """Pauses, unpauses or stops a live experiment or sweep, whichever process runs it."""
    open_store().liveness.request(experiment_id, request)
    shared_pool().hurry(experiment_id)


def stop_all(experiments: Iterable[Experiment]) -> None:
    for each in experiments:
        ask(each.id, "stop")


def set_pace(experiment_id: str, watch: bool) -> None:
    job = shared_pool().job(experiment_id)
    if isinstance(job, Training) and may_change(open_store().experiments.get(experiment_id).owner):
        job.watch = watch


class Headway(NamedTuple):
    share_done: float
    steps: int
    steps_a_second: float | None
    seconds_left: float | None
    # While stored steps are recomputed, which shows in no curve: how many are done, and how many there are.
    catching_up: tuple[int, int] | None = None


def _expected_steps(recipe: Recipe, runs: Sequence[RunResult]) -> float:
    """Of a whole run. A budget in episodes is reckoned at their mean length so far."""
    episodes = sum(run.episodes for run in runs)
    if not (recipe.episode_budget and episodes):
        return recipe.most_steps
    return min(recipe.budget, recipe.episode_budget * sum(run.steps for run in runs) / episodes)


def progress_of(experiment: Experiment) -> Headway:
    """An estimate from the runs' own time, this job's share of the workers, and any pacing."""
    runs, recipe, pool = experiment.runs, experiment.recipe, shared_pool()
    steps, seconds = sum(run.steps for run in runs), sum(run.seconds for run in runs)
    budget = _expected_steps(recipe, runs)
    going = [budget * min(recipe.share_spent(run.steps, run.episodes), 1) for run in runs if run.status in LIVE]
    steps_left = budget * len(going) - sum(going)
    job, catching_up, to_repeat, waits = pool.job(experiment.id), None, 0, 0.0
    if isinstance(job, Training):
        repeated, to_repeat = sum(job.repeated.values()), sum(job.to_repeat.values())
        catching_up = (repeated, to_repeat) if repeated < to_repeat else None
        steps_left += to_repeat - repeated
    share = 1 - steps_left / (budget * len(runs) + to_repeat)
    if not (steps and seconds and going) or experiment.status == "paused":
        return Headway(share, steps, None, None, catching_up)
    speed = steps / seconds * min(pool.workers / max(pool.job_count, 1), len(going))
    if isinstance(job, Training) and job.watch:
        to_come = range(bisect(CHECKPOINT_STEPS, max(going)), bisect(CHECKPOINT_STEPS, budget))
        waits = sum(map(watching_pause, to_come))
    return Headway(share, steps, speed, steps_left / speed + waits, catching_up)
