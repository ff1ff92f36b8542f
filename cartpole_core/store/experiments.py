"""Experiments of every kind, to and from their rows."""

import json
import math
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from cartpole_core.errors import LabError
from cartpole_core.experiments.kinds import Arrival, Experiment, History, checked_text, new_id, with_details
from cartpole_core.experiments.recipes import Recipe
from cartpole_core.experiments.records import RunResult, Update
from cartpole_core.limits import MAX_NOTES_LENGTH, MAX_VISITOR_BYTES
from cartpole_core.store.database import Database, NotFoundError
from cartpole_core.store.liveness import IS_LIVE, Liveness
from cartpole_core.store.runs import RUN_COLUMNS, Runs, run_from
from cartpole_core.visitors import Visitor, current_visitor

_COLUMNS = ("id", "name", "kind", "status", "recipe", "versions", "details", "notes", "error", "created", "revision")
_MOST_CURVE_EPISODES = 2_000_000  # over all of an experiment's seeds: 56 MB
_SIZES = {"policies": "length(policy)", "episodes": "length(block)", "sweep_runs": "length(curve) + length(result)"}


class Experiments:
    def __init__(self, database: Database, runs: Runs, liveness: Liveness) -> None:
        self._database, self._runs, self._liveness = database, runs, liveness

    def get(self, experiment_id: str) -> Experiment:
        self._liveness.mark_interrupted(checked_text(experiment_id, "id"))
        return self._get(experiment_id)

    def revision(self, experiment_id: str) -> int | None:
        """In one query. None if only `get` can tell: it is absent, or runs in another process, which may have died."""
        with self._database.reading() as db:
            query = f"SELECT revision FROM experiments WHERE id = ? AND (? OR NOT {IS_LIVE})"
            row = db.execute(
                query, (checked_text(experiment_id, "id"), self._liveness.is_ours(experiment_id))
            ).fetchone()
        return row and row[0]

    def all(self) -> list[Experiment]:
        """The library with every run, newest first."""
        self._liveness.mark_interrupted()
        return self._select("kind NOT IN ('draft', 'backup') AND NOT deleted")

    def confirming(self, comparison: str) -> list[Experiment]:
        """Oldest first, and those in the bin too."""
        self._liveness.mark_interrupted()
        return self._select("json_extract(details, '$.confirms') = ?", comparison)[::-1]

    def history(self, experiment_id: str) -> History:
        """Of a great many episodes it reads only every nth, which is plenty for a curve."""
        self._liveness.mark_interrupted(experiment_id)
        with self._database.reading():
            experiment = self._get(experiment_id)
            stored = sum(run.episodes / run.episode_stride for run in experiment.runs)
            every = max(math.ceil(stored / _MOST_CURVE_EPISODES), 1)
            episodes = {seed: self._runs.episodes(experiment_id, seed, every) for seed in experiment.seeds}
            checkpoints = self._runs.checkpoints(experiment_id, experiment.seeds)
        strides = {run.seed: every * run.episode_stride for run in experiment.runs if every * run.episode_stride > 1}
        return History(experiment, episodes, checkpoints, strides)

    def exists(self, experiment_id: str) -> bool:
        with self._database.reading() as db:
            return bool(db.execute("SELECT 1 FROM experiments WHERE id = ?", (experiment_id,)).fetchone())

    def add(self, arrivals: Iterable[Arrival]) -> list[str]:
        """Stores all of them, or none. Returns their ids: one that is taken gives way to a new one."""
        ids = []
        with self._database.writing() as db:
            for new, updates in arrivals:
                ids.append(new_id() if self.exists(new.id) else new.id)
                texts = map(json.dumps, (new.recipe.to_json(), new.versions, new.details()))
                name, notes = checked_text(new.name), checked_text(new.notes, "notes", MAX_NOTES_LENGTH)
                revision = time.time_ns()  # An id can come back after it is erased, and caches go by both.
                db.execute(
                    f"INSERT INTO experiments ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))})",
                    (ids[-1], name, new.kind, new.status, *texts, notes, new.error, new.created, revision),
                )
                if owner := current_visitor() or new.owner:
                    db.execute("INSERT INTO owners VALUES (?, ?, ?)", (ids[-1], *owner))
                self._runs.write(ids[-1], updates or map(Update, new.runs))
            if ids and current_visitor():
                self.require_room(ids[0])
        return ids

    def require_room(self, experiment_id: str) -> None:
        """For whoever owns it, if anyone does."""
        theirs = "SELECT experiment FROM owners WHERE visitor = (SELECT visitor FROM owners WHERE experiment = ?)"
        with self._database.reading() as db:
            used = sum(
                db.execute(
                    f"SELECT total({size}) FROM {table} WHERE experiment IN ({theirs})", (experiment_id,)
                ).fetchone()[0]
                for table, size in _SIZES.items()
            )
        if used > MAX_VISITOR_BYTES:
            raise LabError(
                f"Your experiments take up the {MAX_VISITOR_BYTES / 1e6:.0f} MB that each student has. "
                "Delete some on the Compare page, and empty your bin."
            )

    def _get(self, experiment_id: str) -> Experiment:
        if not (found := self._select("id = ?", checked_text(experiment_id, "id"))):
            raise NotFoundError(experiment_id)
        return found[0]

    def _select(self, condition: str, *values: object) -> list[Experiment]:
        chosen, runs = f"FROM experiments WHERE {condition}", defaultdict(list)
        with self._database.reading() as db:
            query = f"SELECT experiment, {RUN_COLUMNS} FROM runs WHERE experiment IN (SELECT id {chosen})"
            for row in db.execute(f"{query} ORDER BY experiment, seed", values):
                runs[row[0]].append(run_from(row[1:]))
            owner = ", ".join(f"(SELECT {part} FROM owners WHERE experiment = id)" for part in ("visitor", "name"))
            query = f"SELECT {', '.join(_COLUMNS)}, {owner}, deleted, rowid {chosen} ORDER BY rowid DESC"
            rows = db.execute(query, values)
            return [_experiment(row, runs[row[0]]) for row in rows]


def _experiment(row: Sequence[Any], runs: list[RunResult]) -> Experiment:
    common: dict[str, Any] = dict(zip(_COLUMNS, row, strict=False), deleted=bool(row[-2]), number=row[-1])
    common["owner"] = None if row[-4] is None else Visitor(*row[-4:-2])
    if common["status"] == "paused":
        runs = [run._replace(status="paused") if run.status == "running" else run for run in runs]
    common |= {"recipe": Recipe.from_json(json.loads(common["recipe"])), "versions": json.loads(common["versions"])}
    return with_details(common.pop("kind"), json.loads(common.pop("details")), runs=tuple(runs), **common)
