"""How pages read the store."""

import threading
from functools import lru_cache

from cartpole_core.experiments.kinds import Experiment, History
from cartpole_core.store import Store, open_store
from cartpole_core.store.database import NotFoundError

_MOST_HISTORIES, _MOST_BYTES = 200, 200_000_000  # Each student shows two: an experiment, and the one before it.
_histories: dict[str, History] = {}  # the least recently used first
_caching = threading.Lock()


def history_of(experiment: Experiment) -> History:
    """Read again only when the experiment has changed."""
    history = _histories.get(experiment.id)
    if history is None or history.experiment.revision != experiment.revision:
        history = open_store().experiments.history(experiment.id)
    with _caching:
        is_new = _histories.pop(experiment.id, None) is None
        _histories[experiment.id] = history
        while is_new and len(_histories) > 1 and _is_full():
            del _histories[next(iter(_histories))]
    return history


def _is_full() -> bool:
    held = sum(block.nbytes for each in _histories.values() for block in each.episodes.values())
    return len(_histories) > _MOST_HISTORIES or held > _MOST_BYTES


@lru_cache(maxsize=_MOST_HISTORIES)
def _experiment(store: Store, experiment_id: str, _revision: int) -> Experiment:
    return store.experiments.get(experiment_id)


def find(experiment_id: str | None) -> Experiment | None:
    """The experiment, unless someone has deleted it meanwhile. A page asks many times for each drawing."""
    if not experiment_id:
        return None
    store = open_store()
    revision = store.experiments.revision(experiment_id)
    try:
        experiment = (
            store.experiments.get(experiment_id) if revision is None else _experiment(store, experiment_id, revision)
        )
    except NotFoundError:
        return None
    return None if experiment.deleted else experiment


def is_in_bin(experiment_id: str) -> bool:
    return open_store().experiments.exists(experiment_id) and find(experiment_id) is None


def why_absent(experiment_id: str, wanted: str = "trained experiment") -> str:
    """For an id that a page cannot show."""
    if is_in_bin(experiment_id):
        name = open_store().experiments.get(experiment_id).name
        return f"“{name}” is in the bin. The Compare page can restore it."
    return f"There is no {wanted} {experiment_id[:40]!r} in this library."
