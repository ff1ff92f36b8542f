"""The library as people use it: listing, naming, the bin and drafts."""

import json
import time
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from cartpole_core.errors import LabError
from cartpole_core.experiments.kinds import Experiment, checked_text
from cartpole_core.limits import MAX_NOTES_LENGTH
from cartpole_core.store.database import Database
from cartpole_core.store.liveness import IS_LIVE, Liveness

_LISTED = ("training", "log", "model", "sweep")
# `RunResult.counted_mean` and `Experiment.is_flagged`, for listing thousands without reading their runs.
_COUNTED_MEAN = "CASE r.status WHEN 'failed' THEN 0.0 ELSE test_mean END"
_IS_FLAGGED = "EXISTS (SELECT 1 FROM json_each(details, '$.retest') WHERE NOT json_extract(value, '$.agrees'))"
_DRAFT_SECONDS = 24 * 3600


class EditConflictError(LabError):
    def __init__(self, column: str, theirs: str) -> None:
        super().__init__(f"Not saved: someone else has changed the {column} meanwhile, to “{theirs}”.")
        self.theirs: dict[str, Any] = {column: theirs}


class Entry(NamedTuple):
    """One row of the library."""

    id: str
    name: str
    kind: str
    status: str
    notes: str
    created: float
    recipe: str  # as JSON: many entries share one, so it is parsed by whoever needs it
    seeds: int  # of a live experiment or a log, all; else those that count
    solved: int
    test_mean: float | None
    is_flagged: bool

    @property
    def status_text(self) -> str:
        return "flagged: scores did not hold" if self.is_flagged else self.status


class Library:
    def __init__(self, database: Database, liveness: Liveness) -> None:
        self._database, self._liveness = database, liveness

    def entries(self, deleted: bool = False, limit: int = -1, kinds: Collection[str] = _LISTED) -> list[Entry]:
        """The library, or the bin, newest first and without the runs."""
        self._liveness.mark_interrupted()
        with self._database.reading() as db:
            rows = db.execute(
                "SELECT id, name, kind, e.status, notes, created, recipe, "
                f"CASE WHEN e.{IS_LIVE} OR kind = 'log' THEN count(seed) ELSE count({_COUNTED_MEAN}) END, "
                f"coalesce(sum(solved), 0), avg({_COUNTED_MEAN}), {_IS_FLAGGED} "
                "FROM experiments e LEFT JOIN runs r ON experiment = id "
                f"WHERE kind IN ({', '.join('?' * len(kinds))}) AND deleted = ? "
                "GROUP BY e.rowid ORDER BY e.rowid DESC LIMIT ?",
                (*kinds, deleted, limit),
            ).fetchall()
        return list(map(Entry._make, rows))

    def edit(self, seen: Experiment, name: str, notes: str) -> None:
        """Saves what differs from `seen`, unless someone else has changed that since."""
        if not name.strip():
            raise LabError("The name is empty. Type one.")
        edits = {"name": checked_text(name), "notes": checked_text(notes, "notes", MAX_NOTES_LENGTH)}
        with self._database.writing() as db:
            for column, text in edits.items():
                if text != (before := getattr(seen, column)):
                    found = db.execute(f"SELECT {column} FROM experiments WHERE id = ?", (seen.id,)).fetchone()
                    if found and found[0] not in (before, text):
                        raise EditConflictError(column, found[0])
                    self._database.change(seen.id, f"{column} = ?", text)

    def keep_draft(self, experiment_id: str) -> None:
        self._database.change(experiment_id, "kind = CASE kind WHEN 'draft' THEN 'training' ELSE kind END")

    def set_deleted(self, experiment_ids: Iterable[str], deleted: bool) -> None:
        """Moves experiments to the bin, which stops them, or back. All of them, or none."""
        with self._database.writing():
            for each in experiment_ids:
                self._database.change(each, "deleted = ?", deleted)

    def erase(self, experiment_ids: Iterable[str]) -> None:
        """Erases those of these that are in the bin."""
        with self._database.writing() as db:
            db.executemany("DELETE FROM experiments WHERE deleted AND id = ?", zip(experiment_ids))
            original = "json_extract(details, '$.backs_up')"
            db.execute(
                f"DELETE FROM experiments WHERE kind = 'backup' AND {original} NOT IN (SELECT id FROM experiments)"
            )
        self._database.shrink()

    def drop_drafts(self, experiment_ids: Iterable[str]) -> None:
        """Erases those of these that are still drafts, and any draft that was left for a day."""
        with self._database.writing() as db:
            db.execute(
                "DELETE FROM experiments WHERE kind = 'draft' "
                "AND (id IN (SELECT value FROM json_each(?)) OR created < ?)",
                (json.dumps(list(experiment_ids)), time.time() - _DRAFT_SECONDS),
            )
