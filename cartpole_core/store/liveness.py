"""Who is training what, and what is asked of them.

A job holds a file lock, which the system frees however its process ends.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from cartpole_core.errors import LabError
from cartpole_core.experiments.kinds import Experiment
from cartpole_core.experiments.records import LIVE, Status
from cartpole_core.store.database import Database, StoreError

Request = Literal["run", "pause", "stop"]
IS_LIVE = "status IN ('running', 'paused')"


class _Claim:
    def __init__(self, folder: Path, experiment_id: str) -> None:
        from filelock import FileLock  # `list` and `show` seldom need it, and it takes 40 ms.

        self._path = folder / "locks" / experiment_id
        self._lock = FileLock(self._path, thread_local=False)

    def take(self, patience: float = 0) -> bool:
        try:
            self._lock.acquire(timeout=patience)
        except TimeoutError:
            return False
        return True

    def release(self) -> None:
        with suppress(OSError):  # Windows cannot remove an open file.
            self._path.unlink()
        self._lock.release()


def _settle_backup(db: sqlite3.Connection, experiment_id: str) -> None:
    """If training further has cost a verdict, the earlier results join the library. Otherwise they are let go."""
    query = "SELECT id FROM experiments WHERE kind = 'backup' AND json_extract(details, '$.backs_up') = ?"
    tested = "SELECT seed FROM runs WHERE experiment = ? AND test_mean IS NOT NULL"
    for (backup,) in db.execute(query, (experiment_id,)).fetchall():
        if db.execute(f"{tested} EXCEPT {tested}", (backup, experiment_id)).fetchone():
            db.execute("UPDATE experiments SET kind = 'training', details = '{}' WHERE id = ?", (backup,))
            said = f" Its earlier results are kept in the library, as {backup}."
            db.execute(
                "UPDATE experiments SET error = trim(ifnull(error, '') || ?) WHERE id = ?", (said, experiment_id)
            )
        else:
            db.execute("DELETE FROM experiments WHERE id = ?", (backup,))


class Liveness:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._claims: dict[str, _Claim] = {}

    @contextmanager
    def claiming(self, experiment_id: str) -> Iterator[None]:
        """Marks this process as the one that trains an experiment, until `release` or a fault in the block."""
        claim = _Claim(self._database.folder, experiment_id)
        with self._database.explained():
            if not claim.take(patience=0.5):  # A reader may hold it for a moment.
                raise LabError(f"Experiment {experiment_id} is still running. Stop it first.")
        self._claims[experiment_id] = claim
        try:
            yield
        except BaseException:
            self.release(experiment_id)
            raise

    def is_ours(self, experiment_id: str) -> bool:
        return experiment_id in self._claims

    def release(self, experiment_id: str) -> None:
        self._claims.pop(experiment_id).release()

    def mark_interrupted(self, about_to_read: str = "") -> None:
        """An experiment that reads as running, with no process behind it, was killed. One of ours needs no look."""
        if self.is_ours(about_to_read):
            return
        with self._database.reading() as db:
            live = db.execute(f"SELECT id FROM experiments WHERE {IS_LIVE}").fetchall()
        for experiment_id in {row[0] for row in live} - set(self._claims):
            claim = _Claim(self._database.folder, experiment_id)
            with suppress(StoreError, OSError):  # A full disk must not stop anyone reading.
                if claim.take():
                    try:
                        self.set_status(experiment_id, "interrupted")
                    finally:
                        claim.release()

    def set_status(self, experiment_id: str, status: Status, error: str | None = None) -> None:
        """Of a live experiment. If that ends it, its unfinished runs end with it."""
        with self._database.writing() as db:
            query = f"UPDATE experiments SET status = ?, error = ?, revision = revision + 1 WHERE id = ? AND {IS_LIVE}"
            if db.execute(query, (status, error, experiment_id)).rowcount and status not in LIVE:
                db.execute(
                    "UPDATE runs SET status = ? WHERE experiment = ? AND status IN ('queued', 'running')",
                    ("stopped" if status == "stopped" else "interrupted", experiment_id),
                )
                _settle_backup(db, experiment_id)

    def reopen(self, experiment: Experiment) -> None:
        """Sets an experiment's recipe, details and statuses to these, to queue runs again or to undo that."""
        texts = map(json.dumps, (experiment.recipe.to_json(), experiment.details()))
        with self._database.writing() as db:
            assignments = "recipe = ?, details = ?, status = ?, error = ?, request = 'run'"
            self._database.change(experiment.id, assignments, *texts, experiment.status, experiment.error)
            rows = [(run.status, experiment.id, run.seed) for run in experiment.runs]
            db.executemany("UPDATE runs SET status = ? WHERE experiment = ? AND seed = ?", rows)

    def request(self, experiment_id: str, request: Request) -> None:
        """Asks a job, in any process, to pause, go on or stop. A stop cannot be taken back."""
        self._database.change(experiment_id, "request = CASE request WHEN 'stop' THEN request ELSE ? END", request)

    def requested(self, experiment_id: str) -> Request:
        with self._database.reading() as db:
            query = "SELECT request FROM experiments WHERE id = ? AND NOT deleted"
            found = db.execute(query, (experiment_id,)).fetchone()
        return found[0] if found else "stop"
