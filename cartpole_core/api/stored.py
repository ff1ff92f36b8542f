"""The API's functions on the library, and on files."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from cartpole_core.api.arguments import Named, checked, id_of
from cartpole_core.api.results import Library, Result, policy_at, result_of
from cartpole_core.errors import LabError
from cartpole_core.policies.forms import Policy, from_bytes
from cartpole_core.store import open_store


@checked
def load(experiment: Named) -> Result:
    """An experiment as it stands now."""
    return result_of(open_store().experiments.get(id_of(experiment)))


@checked
def library() -> Library:
    """Every experiment, newest first."""
    return Library(map(result_of, open_store().experiments.all()))


@checked
def delete(*experiments: Named, erase: bool = False) -> None:
    """Moves experiments to the bin, which stops them, or erases them for good. All of them, or none."""
    store, ids = open_store(), [load(each).id for each in experiments]
    store.library.set_deleted(ids, True)
    if erase:
        store.library.erase(ids)


@checked
def empty_bin() -> int:
    """Erases all that is in the bin, and returns how many that was."""
    ids = [entry.id for entry in open_store().library.entries(deleted=True)]
    open_store().library.erase(ids)
    return len(ids)


@checked
def episodes(experiment: Named) -> dict[int, np.ndarray]:
    """By seed, every stored training episode: arrays with the fields `step`, `return`, `seconds` and `score`."""
    found = load(experiment)
    return {seed: open_store().runs.episodes(found.id, seed) for seed in found.seeds}


@checked
def policy(experiment: Named, seed: int | None = None, *, step: int | None = None) -> Policy:
    """One seed's policy, by default the first's: the kept one, or that of the checkpoint at `step`."""
    return from_bytes(policy_at(load(experiment), seed, step))


@checked
def export(
    experiments: Named | Sequence[Named], path: str | PathLike[str], seed: int | None = None, **style: object
) -> None:
    """Writes a .csv, .gif, .html, .onnx or .zip file, or a figure as .svg, .png or .pdf.

    A figure takes the options `curve`, `against`, `smoothing`, `band` and `log`.
    """
    from cartpole_core.exchange.exporting import export_file

    several: Any = experiments if isinstance(experiments, list | tuple) else [experiments]
    if not several:
        raise LabError("There is nothing to export: the list of experiments is empty.")
    export_file([load(each) for each in several], Path(path).expanduser(), seed, **style)


@checked
def import_files(
    *paths: str | PathLike[str],
    as_seeds: bool = False,
    column: str | None = None,
    step_column: str | None = None,
    name: str | None = None,
    activation: str | None = None,
    network: str | None = None,
    judge: str | None = None,
    task: str | None = None,
) -> Library:
    """Imports bundles, saved models and other tools' logs: all of them, or none."""
    from cartpole_core.exchange import importing

    if not paths:
        raise LabError("There is nothing to import. Give a file's path.")
    files = importing.read_files([Path(path) for path in paths])
    options = importing.Options(as_seeds, name, column, step_column, activation, network, judge, task)
    return Library(map(result_of, importing.import_files(files, options)))
