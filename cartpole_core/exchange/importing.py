"""Importing files: all of them, or none."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath
from typing import NamedTuple

import numpy as np

from cartpole_core.errors import LabError, QuestionError, unknown
from cartpole_core.exchange.formats import MODELS, Format, format_of
from cartpole_core.exchange.logs import Curve, read_log, those_with_returns
from cartpole_core.exchange.monitors import FileCurve, is_worker, merged, runs_of
from cartpole_core.experiments.kinds import Arrival, Experiment, Log
from cartpole_core.experiments.recipes import GREEDY, JUDGE, SAMPLED, Recipe
from cartpole_core.experiments.records import EPISODE, RunResult, Update
from cartpole_core.limits import MAX_FILE_BYTES, MAX_FILES, MAX_NAME_LENGTH, MAX_SEEDS, MAX_UNPACKED_BYTES
from cartpole_core.policies.forms import ACTIVATIONS
from cartpole_core.store import open_store
from cartpole_core.world.task import Task

_IN_A_FOLDER = ("*tfevents*", "*monitor.csv", "progress.csv", "progress.txt")  # the first of these that it has


class File(NamedTuple):
    path: PurePath
    data: bytes
    is_from_folder: bool = False  # Then the event files beside it are of the same run.


class Options(NamedTuple):
    as_seeds: bool = False
    name: str | None = None
    # For logs
    column: str | None = None
    step_column: str | None = None
    # For models
    activation: str | None = None
    network: str | None = None
    judge: str | None = None
    task: str | None = None


def _check_sizes(sizes: Sequence[tuple[PurePath, int]]) -> None:
    for path, size in sizes:
        if size > MAX_FILE_BYTES:
            raise LabError(f"{path.name} is {size / 1e6:,.0f} MB, and the limit is {MAX_FILE_BYTES / 1e6:.0f} MB.")
    if len(sizes) > MAX_FILES or sum(size for _, size in sizes) > MAX_UNPACKED_BYTES:
        raise LabError(f"One import takes up to {MAX_FILES} files, of {MAX_UNPACKED_BYTES / 1e6:.0f} MB in all.")


def _logs_in(folder: Path) -> list[Path]:
    for pattern in _IN_A_FOLDER:
        if found := sorted(path for path in folder.rglob(pattern) if path.is_file()):
            return found
    raise LabError(f"The folder {folder.name} holds no TensorBoard, monitor or progress files. Name the files in it.")


def expanded(paths: Sequence[Path]) -> Iterator[Path]:
    """Windows' shells leave ~ and * to the program."""
    for path in map(Path.expanduser, paths):
        yield from [path] if path.exists() else sorted(map(Path, glob.glob(str(path)))) or [path]  # noqa: PTH207


def read_files(paths: Sequence[Path]) -> list[File]:
    try:
        found: dict[Path, bool] = {}
        for path in (path.absolute() for path in expanded(paths)):
            found |= dict.fromkeys(_logs_in(path), True) if path.is_dir() else {path: False}
        _check_sizes([(path, path.stat().st_size) for path in found])
        files = []
        for path, is_from_folder in found.items():
            with path.open("rb") as stream:  # A pipe has no size to check beforehand.
                files.append(File(path, stream.read(MAX_FILE_BYTES + 1), is_from_folder))
    except OSError as error:
        raise LabError(f"Cannot read {error.filename}: {error.strerror}.") from error
    return [file for file in files if file.data or not file.is_from_folder]


@contextmanager
def _naming(path: PurePath) -> Iterator[None]:
    try:
        yield
    except LabError as error:
        error.args = (f"Cannot import {path.name}. {error}",)
        if isinstance(error, QuestionError):
            error.reason = f"{path.name}: {error.reason}"
        raise


def _folder_curves(files: Sequence[File], options: Options) -> list[FileCurve]:
    """A folder's event files are one run. TensorBoard also keeps folders that hold other figures alone."""

    def read(folder: PurePath) -> list[Curve]:
        with _naming(folder):
            parts = [file.data for file in files if file.path.parent == folder]
            curves = read_log(Format.EVENTS, folder.name, parts, options.column, options.step_column)
            return [curve._replace(name=folder.name) for curve in curves]

    folders = list(dict.fromkeys(file.path.parent for file in files))
    found = those_with_returns(partial(read, folder) for folder in folders) if folders else []
    return [(folder, curve) for folder, curves in zip(folders, found, strict=True) for curve in curves]


def _models(files: Sequence[tuple[File, Format]], options: Options) -> list[Arrival]:
    from cartpole_core.exchange.models.chains import Wishes  # These need the kernels; logs do not.
    from cartpole_core.exchange.models.reading import read_model
    from cartpole_core.exchange.retesting import tested_model

    if options.activation not in (None, *ACTIVATIONS):
        raise unknown("activation", options.activation, ACTIVATIONS)
    task, judge = Task.checked(options.task or "v1"), str(JUDGE.check(options.judge or GREEDY))
    read = []
    for file, kind in files:
        with _naming(file.path):
            wishes = Wishes(options.activation, options.network, judge == SAMPLED)
            read.append((file.path.name, *read_model(kind, file.data, wishes)))
    arrivals = []
    for group in [read] if options.as_seeds else [[each] for each in read]:
        names, policies, readings = zip(*group, strict=True)
        name = _name_of_seeds(names[0], len(names))
        read_as = " ".join(list(dict.fromkeys(readings))[:3])
        arrivals.append(tested_model(name, task, judge, read_as, dict(enumerate(policies))))
    return arrivals


def import_files(files: Sequence[File], options: Options = Options()) -> list[Experiment]:  # noqa: B008 (a tuple)
    """Each run or model is an experiment or, with `as_seeds`, a seed of one."""
    _check_sizes([(file.path, len(file.data)) for file in files])
    arrivals: list[Arrival] = []
    logs: list[FileCurve] = []
    models, events = [], []
    for file in files:
        with _naming(file.path):
            if (kind := format_of(file.path, file.data)) is Format.BUNDLE:
                from cartpole_core.exchange.bundle import read_bundle

                arrivals += read_bundle(file.data)
            elif kind in MODELS:
                models.append((file, kind))
            elif kind is Format.EVENTS and file.is_from_folder:
                events.append(file)
            else:
                curves = read_log(kind, file.path.name, [file.data], options.column, options.step_column)
                logs += [(file.path, curve) for curve in curves]
    logs += _folder_curves(events, options)
    if models:
        arrivals += _models(models, options)
    elif options.judge or options.task:
        raise LabError("A judge and a task are for testing a saved model, and none of these files is one.")
    if options.as_seeds and logs:
        runs = _runs(logs)
        if len(runs) == 1:  # Seeds trained side by side look like one run's workers, and the user knows better.
            runs = [[log] for log in logs]
        seeds = [merged([curve for _, curve in run])._replace(seed=None) for run in runs]
        arrivals.append(_log(_name_of_seeds(_name_of(runs[0]), len(runs)), seeds))
    else:
        arrivals += _experiments(_runs(logs))
    if options.name:
        arrivals = [(replace(experiment, name=options.name), updates) for experiment, updates in arrivals]
    store = open_store()
    return [store.experiments.get(experiment_id) for experiment_id in store.experiments.add(arrivals)]


def _runs(logs: Sequence[FileCurve]) -> list[list[FileCurve]]:
    """Each run's logs, in the order that they were given."""
    places = {id(log): place for place, log in enumerate(logs)}
    runs = runs_of(list(filter(is_worker, logs))) + [[log] for log in logs if not is_worker(log)]
    return sorted(runs, key=lambda run: places[id(run[0])])


def _name_of_seeds(first: str, count: int) -> str:
    return first[: MAX_NAME_LENGTH - 20] + f" and {count - 1} more" * (count > 1)


def _name_of(run: Sequence[FileCurve]) -> str:
    path, curve = run[0]
    if is_worker(run[0]):
        return f"{path.parent.name} {path.name if len(run) == 1 else 'monitor files'}".strip()
    return curve.name or path.name


def _experiments(runs: Sequence[Sequence[FileCurve]]) -> Iterator[Arrival]:
    """The seeds that one file numbers stay together."""
    groups: dict[object, list[Sequence[FileCurve]]] = {}
    for place, run in enumerate(runs):
        path, curve = run[0]
        groups.setdefault(place if curve.seed is None else (id(path), curve.group), []).append(run)
    for group in groups.values():
        yield _log(_name_of(group[0]), [merged([curve for _, curve in run]) for run in group])


def _log(name: str, curves: Sequence[Curve]) -> Arrival:
    if len(curves) > MAX_SEEDS:
        raise LabError(f"That is {len(curves):,} seeds, and the limit is {MAX_SEEDS:,}.")
    kinds = {f"{curve.point}s by {'step' if curve.has_steps else 'number of episode'}" for curve in curves}
    if len(kinds) > 1:
        raise LabError(f"These hold {' and '.join(sorted(kinds))}, so they cannot be seeds of one experiment.")
    updates = []
    for place, curve in enumerate(curves):
        episodes = np.zeros(len(curve.returns), EPISODE)
        episodes["step"] = curve.steps.round()
        episodes["return"] = episodes["score"] = curve.returns  # A log has only the one figure.
        episodes["seconds"] = 0 if curve.seconds is None else np.maximum.accumulate(curve.seconds)
        last = episodes[-1]
        seed = place if curve.seed is None else curve.seed
        steps = int(last["step"]) if curve.has_steps else 0
        result = RunResult(seed, "finished", steps, len(episodes), float(last["seconds"]))
        best = float(curve.returns.max())
        updates.append(Update(result._replace(best_return=best, luckiest_score=best), [episodes]))
    read_as = " ".join(list(dict.fromkeys(curve.read_as for curve in curves))[:3])
    log = Log(
        name[:MAX_NAME_LENGTH],
        Recipe("imported"),
        tuple(update.result for update in updates),
        "finished",
        read_as=read_as,
        point=curves[0].point,
        has_steps=curves[0].has_steps,
        has_seconds=all(curve.seconds is not None for curve in curves),
    )
    return log, updates
