"""How pages read the store."""

import threading

from cartpole_core.experiments.kinds import Experiment, History
from cartpole_core.store import open_store
from cartpole_core.store.database import NotFoundError

_MOST_HISTORIES, _MOST_BYTES = 80, 200_000_000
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


def find(experiment_id: str | None) -> Experiment | None:
    """The experiment, unless someone has deleted it meanwhile."""
    try:
        experiment = open_store().experiments.get(experiment_id) if experiment_id else None
    except NotFoundError:
        return None
    return None if experiment is None or experiment.deleted else experiment


def is_in_bin(experiment_id: str) -> bool:
    return open_store().experiments.exists(experiment_id) and find(experiment_id) is None


def why_absent(experiment_id: str, wanted: str = "trained experiment") -> str:
    """For an id that a page cannot show."""
    if is_in_bin(experiment_id):
        name = open_store().experiments.get(experiment_id).name
        return f"“{name}” is in the bin. The Compare page can restore it."
    return f"There is no {wanted} {experiment_id[:40]!r} in this library."
