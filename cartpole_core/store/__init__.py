"""The store is the truth: jobs write to it, and pages and commands read it. All SQL is in this folder."""

import atexit
import threading
from pathlib import Path

from cartpole_core.home import home
from cartpole_core.store.bests import Bests
from cartpole_core.store.database import Database
from cartpole_core.store.experiments import Experiments
from cartpole_core.store.library import Library
from cartpole_core.store.liveness import Liveness
from cartpole_core.store.presets import Presets
from cartpole_core.store.runs import Runs
from cartpole_core.store.sweeps import Sweeps


class Store:
    def __init__(self, folder: Path) -> None:
        self.database = database = Database(folder)
        self.liveness, self.runs = Liveness(database), Runs(database)
        self.experiments = Experiments(database, self.runs, self.liveness)
        self.library, self.sweeps, self.presets = Library(database, self.liveness), Sweeps(database), Presets(database)
        self.bests = Bests(database)


_stores: dict[Path, Store] = {}
_opening = threading.Lock()


def open_store() -> Store:
    """This process's store for the current home."""
    folder = home()
    with _opening:
        if folder not in _stores:
            _stores[folder] = Store(folder)
        return _stores[folder]


@atexit.register
def _close_stores() -> None:
    """The last connection to close folds SQLite's log into the file, which can then be copied alone."""
    for store in _stores.values():
        store.database.close()
