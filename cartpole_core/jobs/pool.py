"""The background threads: workers that take turns through the jobs, and one that saves."""

import atexit
import math
import threading
import time
from typing import Any

from cartpole_core.cores import CORES, give_way
from cartpole_core.jobs.job import Batch, Job
from cartpole_core.jobs.stored_job import StoredJob
from cartpole_core.limits import MAX_WORKERS
from cartpole_core.settings import Setting

_TICK_SECONDS = 0.03
_EXIT_SECONDS = 0.6

WORKERS = Setting("Workers", "Threads that train.", 1, MAX_WORKERS, name="workers", kind=int, default=CORES)


class Pool:
    def __init__(self, workers: object = None) -> None:
        self.workers = int(WORKERS.default if workers is None else WORKERS.check(workers))
        self._jobs: dict[str, Job] = {}
        self.failures: dict[str, str] = {}  # by id: why a job could not save, so is not in the store
        self._turns = threading.Condition()
        self._saving = threading.Event()
        self._is_closing = False
        # Daemons with an orderly stop at exit: other threads, and executors, hang Ctrl-C.
        self._saver = threading.Thread(target=self._save, daemon=True, name="cartpole-saver")
        self._threads = [
            threading.Thread(target=self._work, daemon=True, name=f"cartpole-worker-{number}")
            for number in range(self.workers)
        ]
        for thread in (self._saver, *self._threads):
            thread.start()
        atexit.register(self.close)

    def give_way_to_pages(self) -> None:
        """With a class of 30, this takes the slowest interactions from 0.7 s to 0.4 s."""
        for thread in self._threads:
            give_way(thread.native_id or 0)

    def submit(self, job: Job) -> None:
        with self._turns:
            job.served = min((other.served for other in self._jobs.values()), default=0.0)
            self._jobs[job.id] = job
            self.failures.pop(job.id, None)
            self._turns.notify_all()
        self._saving.set()

    def finish(self, batch: Batch) -> None:
        """Waits for it. It gets a fair share beside any training."""
        self.submit(batch)
        try:
            batch.wait()
        finally:
            batch.deadline = 0  # After Ctrl-C, it must not run on.

    @property
    def job_count(self) -> int:
        return len(self._jobs)

    def job(self, experiment_id: str) -> StoredJob | None:
        job = self._jobs.get(experiment_id)
        return job if isinstance(job, StoredJob) else None

    def hurry(self, experiment_id: str) -> None:
        """Makes a job read its request now."""
        if job := self.job(experiment_id):
            job.hurry()
            self._saving.set()

    def close(self) -> None:
        """Saves what is there, and marks what is unfinished as interrupted."""
        atexit.unregister(self.close)
        with self._turns:
            self._is_closing = True
            self._turns.notify_all()
        self._saving.set()
        deadline = time.monotonic() + _EXIT_SECONDS
        for thread in (self._saver, *self._threads):
            thread.join(max(deadline - time.monotonic(), 0))

    def _next_turn(self) -> tuple[Job, Any] | None:
        """Waits for a turn of the job that has had least time."""
        while not self._is_closing:
            now, wake_at = time.monotonic(), math.inf
            for job in sorted(self._jobs.values(), key=lambda job: job.served):
                claimed = job.claim(now)
                if not isinstance(claimed, float):
                    # Time spent resting is not saved up, or a job could later shut out the rest.
                    for other in self._jobs.values():
                        other.served = max(other.served, job.served - 0.1)
                    return job, claimed
                wake_at = min(wake_at, claimed)
            self._turns.wait(None if wake_at == math.inf else wake_at - now)
        return None

    def _work(self) -> None:
        while True:
            with self._turns:
                claimed = self._next_turn()
            if claimed is None:
                return
            job, turn = claimed
            began = time.monotonic()
            outcome = job.work(turn)
            with self._turns:
                job.served += min(time.monotonic() - began, 0.1) / job.weight
                if is_on := self._jobs.get(job.id) is job:
                    job.release(turn, outcome)
                self._turns.notify()
                if job.is_idle:
                    self._saving.set()
            if not is_on:
                job.abandon(turn)

    def _save(self) -> None:
        is_closing = False
        while not is_closing:
            self._saving.wait(_TICK_SECONDS if self._jobs else None)
            self._saving.clear()
            is_closing = self._is_closing
            for job in list(self._jobs.values()):
                self._save_one(job, is_closing)

    def _save_one(self, job: Job, is_closing: bool) -> None:
        is_over = job.keep_up(self._turns, is_closing)
        with self._turns:
            if is_over:
                del self._jobs[job.id]
            self._turns.notify_all()
        if is_over:
            if job.error:
                self.failures[job.id] = str(job.error)
            job.end()


_shared: list[Pool] = []
_starting = threading.Lock()


def shared_pool() -> Pool:
    """The process's pool. A module holds it, since "Clear cache" would orphan a cached resource."""
    with _starting:
        if not _shared:
            _shared.append(Pool())
        return _shared[0]
