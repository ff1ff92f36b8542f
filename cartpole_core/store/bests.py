"""The best result so far on each challenge."""

import json
from typing import NamedTuple

from cartpole_core.store.database import Database


class Best(NamedTuple):
    figure: float
    link: dict[str, str]  # the set-up that earned it


class Bests:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, challenge: str) -> Best | None:
        with self._database.reading() as db:
            row = db.execute("SELECT figure, link FROM bests WHERE challenge = ?", (challenge,)).fetchone()
        return row and Best(row[0], json.loads(row[1]))

    def offer(self, challenge: str, result: Best, sign: int) -> None:
        """Keeps it if it is better. `sign` is -1 where lower is better."""
        with self._database.writing() as db:
            db.execute(
                "INSERT INTO bests VALUES (?, ?, ?) ON CONFLICT (challenge) DO UPDATE "
                "SET figure = excluded.figure, link = excluded.link WHERE ? * (excluded.figure - figure) > 0",
                (challenge, result.figure, json.dumps(result.link), sign),
            )
