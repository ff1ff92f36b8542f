"""The SQLite file: where it is, its transactions, and what its faults mean."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from cartpole_core.errors import LabError
from cartpole_core.program import program
from cartpole_core.store.migrations import FORMAT_VERSION, MIGRATIONS
from cartpole_core.visitors import current_visitor

_APPLICATION_ID = 0x43504C42  # "CPLB"
_BUSY_SECONDS = 30
_OLDEST_SQLITE = (3, 24)  # for ON CONFLICT
_CAN_SHRINK = "PRAGMA auto_vacuum = INCREMENTAL"  # It takes effect on a new file, or at a VACUUM.


class StoreError(LabError):
    """The store cannot be read or written."""


class NotFoundError(LabError):
    def __init__(self, experiment_id: str) -> None:
        super().__init__(
            f"There is no experiment {experiment_id[:40]!r}.", f"`{program()} list` shows those there are."
        )


class Database:
    """Lends connections to any thread. A transaction begun inside another is part of it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / "lab.sqlite"
        self._idle: list[sqlite3.Connection] = []
        self._thread = threading.local()
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise StoreError(f"This Python has SQLite {sqlite3.sqlite_version}, and the lab needs 3.24 or newer.")
        with self.explained():
            (folder / "locks").mkdir(parents=True, exist_ok=True)
            with self.reading() as db:
                is_current = self._version(db) == FORMAT_VERSION
            if not is_current:
                self._migrate()

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns a fault of the disk or the file into a sentence."""
        try:
            yield
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except (sqlite3.DatabaseError, OSError) as error:
            raise StoreError(self._explanation(error)) from error

    def _damage(self, sign: str) -> str:
        return (
            f"The store {self.path} is damaged ({sign}), and has been left as it is. Restore "
            "it from a backup, or move it away to start an empty library."
        )

    def _explanation(self, error: Exception) -> str:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            return self._damage(str(error))
        if code == sqlite3.SQLITE_BUSY:
            return f"Another program has locked the store {self.path}. Close it and try again."
        return (
            f"Cannot use the store in {self.folder} ({getattr(error, 'strerror', None) or error}). "
            "Check that the disk is not full and that the folder is writable, or set "
            "CARTPOLE_LAB_HOME to another folder."
        )

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(self.path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        db.execute("PRAGMA foreign_keys = ON")
        db.execute("PRAGMA synchronous = NORMAL")  # In WAL mode, a kill loses no commit.
        db.execute("PRAGMA journal_size_limit = 4000000")  # or the log stays as large as it ever was
        return db

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        with self.explained():
            try:
                db = self._idle.pop()
            except IndexError:
                db = self._connect()
            try:
                yield db
            finally:
                self._idle.append(db)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        if db := getattr(self._thread, "db", None):
            yield db
            return
        with self._connection() as db, db:
            db.execute(begin)
            self._thread.db = db
            try:
                yield db
            finally:
                self._thread.db = None

    def shrink(self) -> None:
        """Gives the space of what was erased back to the disk."""
        with self._connection() as db:
            can_shrink = db.execute("PRAGMA auto_vacuum").fetchone()[0]
            db.executescript("PRAGMA incremental_vacuum" if can_shrink else f"{_CAN_SHRINK}; VACUUM")
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def reading(self) -> AbstractContextManager[sqlite3.Connection]:
        return self._transaction("BEGIN")

    def writing(self) -> AbstractContextManager[sqlite3.Connection]:
        return self._transaction("BEGIN IMMEDIATE")

    def change(self, experiment_id: str, assignments: str, *values: object) -> None:
        """Sets columns of one experiment, and marks it as changed. In a class, only its owner may."""
        with self.writing() as db:
            if visitor := current_visitor():
                query = "SELECT visitor, owners.name FROM experiments LEFT JOIN owners ON experiment = id WHERE id = ?"
                if (owner := db.execute(query, (experiment_id,)).fetchone()) and owner[0] != visitor.id:
                    raise LabError(f"That is {owner[1] or 'the teacher'}'s, so you can view it and not change it.")
            query = f"UPDATE experiments SET {assignments}, revision = revision + 1 WHERE id = ?"
            if not db.execute(query, (*values, experiment_id)).rowcount:
                raise NotFoundError(experiment_id)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _version(self, db: sqlite3.Connection) -> int:
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise StoreError(
                f"The store {self.path} is from a newer CartPole Lab (format {version}; this one "
                f"reads up to {FORMAT_VERSION}). Upgrade CartPole Lab to open it."
            )
        is_ours = db.execute("PRAGMA application_id").fetchone()[0] == _APPLICATION_ID
        if not is_ours and db.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise StoreError(self._damage("it is another program's database"))
        return version

    def _migrate(self) -> None:
        from filelock import FileLock

        # SQLite does not wait its turn to switch to WAL, so processes that start together must.
        with FileLock(self.folder / "locks" / "migration"):
            self._idle[0].execute(_CAN_SHRINK)
            self._idle[0].execute("PRAGMA journal_mode = WAL")
            with self.writing() as db:
                for migration in MIGRATIONS[self._version(db) :]:
                    migration(db)
                db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
