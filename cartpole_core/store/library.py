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
from cartpole_core.visitors import Visitor, current_visitor

_LISTED = ("training", "log", "model", "sweep")
# `RunResult.counted_mean` and `Experiment.is_flagged`, for listing thousands without reading their runs.
_COUNTED_MEAN = "CASE r.status WHEN 'failed' THEN 0.0 ELSE test_mean END"
_IS_FLAGGED = "EXISTS (SELECT 1 FROM json_each(details, '$.retest') WHERE NOT json_extract(value, '$.agrees'))"
_DRAFT_SECONDS = 24 * 3600
_IS_OWN = "(? IS NULL OR id IN (SELECT experiment FROM owners WHERE visitor = ?))"


def _own(everyones: bool = False) -> list[str | None]:
    """The values for `_IS_OWN`."""
    visitor = None if everyones else current_visitor()
    return [visitor.id if visitor else None] * 2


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
    owner: Visitor | None

    @property
    def status_text(self) -> str:
        return "flagged: scores did not hold" if self.is_flagged else self.status


class Library:
    def __init__(self, database: Database, liveness: Liveness) -> None:
        self._database, self._liveness = database, liveness

    def entries(
        self, deleted: bool = False, limit: int = -1, kinds: Collection[str] = _LISTED, everyones: bool = False
    ) -> list[Entry]:
        """The library, or the bin, newest first and without the runs. In a class it is the visitor's own."""
        self._liveness.mark_interrupted()
        with self._database.reading() as db:
            rows = db.execute(
                "SELECT id, e.name, kind, e.status, notes, created, recipe, "
                f"CASE WHEN e.{IS_LIVE} OR kind = 'log' THEN count(seed) ELSE count({_COUNTED_MEAN}) END, "
                f"coalesce(sum(solved), 0), avg({_COUNTED_MEAN}), {_IS_FLAGGED}, visitor, o.name "
                "FROM experiments e LEFT JOIN owners o ON o.experiment = id LEFT JOIN runs r ON r.experiment = id "
                f"WHERE kind IN ({', '.join('?' * len(kinds))}) AND deleted = ? AND {_IS_OWN} "
                "GROUP BY e.rowid ORDER BY e.rowid DESC LIMIT ?",
                (*kinds, deleted, *_own(everyones), limit),
            ).fetchall()
        return [Entry._make((*row[:-2], None if row[-2] is None else Visitor(*row[-2:]))) for row in rows]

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
        """Erases those of these that are in the bin, and are the visitor's own."""
        with self._database.writing() as db:
            rows = [(each, *_own()) for each in experiment_ids]
            db.executemany(f"DELETE FROM experiments WHERE deleted AND id = ? AND {_IS_OWN}", rows)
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
                f"AND (id IN (SELECT value FROM json_each(?)) AND {_IS_OWN} OR created < ?)",
                (json.dumps(list(experiment_ids)), *_own(), time.time() - _DRAFT_SECONDS),
            )
