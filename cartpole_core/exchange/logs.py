"""Recognising other tools' training logs, and reading the curves in them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, get_args

import numpy as np
import pandas as pd

from cartpole_core.errors import LabError, QuestionError
from cartpole_core.exchange import log_formats
from cartpole_core.exchange.archives import explaining_damage
from cartpole_core.exchange.columns import (
    EXTREME,
    KNOWN_LOGS,
    OTHER_METRIC,
    POINT_COLUMN,
    RETURN,
    ROW_KIND,
    RUN_NUMBER,
    SPREAD,
    point_named,
)
from cartpole_core.exchange.csv_in import CsvTable
from cartpole_core.exchange.formats import Format
from cartpole_core.exchange.steps import NO_COLUMN, Placing, Rows
from cartpole_core.exchange.tables import LARGEST, Series, Table, normal, numbered
from cartpole_core.experiments.kinds import Point
from cartpole_core.limits import MAX_COMPARED, MAX_SEEDS

EVERY_COLUMN = "all"  # as the column, where they are only numbered: each is a seed

_SAID_OF: dict[Point, str] = {
    "episode": "",
    "average": " The values are already averages, so they are not smoothed again.",
    "evaluation": " The values are evaluation scores, so they are not smoothed.",
}


class Curve(NamedTuple):
    """One run's points. A monitor's steps and times are per episode, since workers are merged."""

    returns: np.ndarray
    steps: np.ndarray
    seconds: np.ndarray | None
    read_as: str
    point: Point = "episode"
    has_steps: bool = True  # without them, `steps` holds the numbers of episodes
    group: str = ""  # curves of one file with the same group are seeds of one experiment
    name: str = ""
    seed: int | None = None
    monitor_start: float | None = None  # set only for a monitor; NaN if the file does not say


class _Source(NamedTuple):
    """What a kind of file says about the curve in one of its columns."""

    title: str
    metric: str  # the name that says what the values are
    x_columns: list[str]
    step_column: str | None
    counts_calls: bool = False
    is_sparse: bool = False  # A row is blank wherever only another run or metric has a point.


class NoReturnsError(QuestionError):
    """Nothing here is called a return. Among several sheets or runs, that one is passed over."""


def read_log(
    kind: Format, file_name: str, parts: Sequence[bytes], column: str | None, step_column: str | None = None
) -> list[Curve]:
    """Only one run's event files come in several parts."""
    with explaining_damage(kind.value):
        if kind is Format.EVENTS:
            return _events(parts, column, step_column)
        if kind is Format.WORKBOOK:
            sheets = log_formats.sheets_in(parts[0])
        elif kind is Format.ARRAYS:
            arrays = log_formats.arrays_in(parts[0])
            if {"timesteps", "results"} <= arrays.keys() and column in (None, "results"):
                return [_evaluations(arrays)]
            table = log_formats.arrays_table(arrays)
        else:
            table = (log_formats.array_table if kind is Format.ARRAY else log_formats.text_table)(parts[0])
    if kind is Format.WORKBOOK:
        return _workbook(sheets, file_name, column, step_column)
    return _curves_in(table, file_name, column, step_column)


def those_with_returns(readers: Iterable[Callable[[], list[Curve]]]) -> list[list[Curve]]:
    """For each, its curves or none. If none has any, the first one's question is asked."""
    found, questions = [], []
    for read in readers:
        try:
            found.append(read())
        except NoReturnsError as question:
            found.append([])
            questions.append(question)
    if not any(found):
        raise max(questions, key=lambda each: len(each.choices), default=LabError("It is empty."))
    return found


def _workbook(sheets: Mapping[str, str], file_name: str, column: str | None, step_column: str | None) -> list[Curve]:
    def read(name: str) -> list[Curve]:
        curves = _curves_in(CsvTable(sheets[name], f"The sheet {name!r}"), file_name, column, step_column)
        title = f"{file_name} {name}" * (len(filled) > 1)
        return [curve._replace(group=f"{name} {curve.group}", name=curve.name or title) for curve in curves]

    filled = [name for name, text in sheets.items() if re.search(r"(^|,)-?\d[\d.]*\r?(,|$)", text, re.MULTILINE)]
    return [curve for curves in those_with_returns(partial(read, name) for name in filled) for curve in curves]


def _events(parts: Sequence[bytes], column: str | None, step_column: str | None) -> list[Curve]:
    from cartpole_core.exchange.events import scalars_in

    scalars = scalars_in(parts)
    spelled = {normal(tag): tag for tag in scalars}
    if column and normal(column) not in spelled:
        raise NoReturnsError(f"It has no tag {column!r}.", list(scalars))
    usual = (spelled.get(prefix + name) for _, name, _ in KNOWN_LOGS for prefix in ("", "ray/tune/"))
    tag = spelled[normal(column)] if column else next(filter(None, usual), None) or _only_return(list(scalars), "tag")
    _, step, _ = log_formats.EVENT_COLUMNS
    table = Series("TensorBoard's events", dict(zip(("Wall time", step, tag), scalars[tag].T, strict=True)))
    return _curves(table, tag, _Source(table.title, tag, [step], step_column and _spelled_steps(table, step_column)))


def _curves_in(table: Table, file_name: str, column: str | None, step_column: str | None) -> list[Curve]:
    chosen = column and table.find(normal(column))
    if all(table.find(name) for name in "rlt") and (not column or chosen == table.find("r")):
        return [_monitor(table)]
    steps = _spelled_steps(table, step_column) if step_column else None
    if any(normal(name).endswith("_min") and " - " in name for name in table.names):
        return _weights_and_biases(table, column, steps)
    if (seeds := _numbered_returns(table)) and not chosen:
        if column != EVERY_COLUMN:
            reason = f"Its columns are only numbered. One is the returns or, with {EVERY_COLUMN}, each is a seed."
            raise QuestionError(reason, [*seeds[:28], EVERY_COLUMN])
        others = [name for name in table.names if name not in seeds]
        source = partial(_Source, table.title, x_columns=others, step_column=steps, is_sparse=True)
        return [_curves(table, name, source(name))[0]._replace(seed=seed) for seed, name in enumerate(seeds)]
    if isinstance(table, Series) and table.names == numbered(1) and not chosen:
        name = normal(file_name)
        if (OTHER_METRIC.search(name) and not RETURN.search(name)) or point_named(name) != "episode":
            raise QuestionError("Its name says that these are not the returns of training episodes.", table.names)
    if column and not chosen:
        raise NoReturnsError(f"It has no column {column!r}.", table.names)
    if table.find("wall_time") and (step := table.find("step")) and (value := table.find("value")):
        tag = re.split(r"(?:^|[-_])tag[-_]", normal(file_name))[-1]
        if not chosen and OTHER_METRIC.search(normal(file_name)) and not RETURN.search(tag):
            raise QuestionError("Its name says that its values are not returns.", [value])
        return _curves(table, chosen or value, _Source("TensorBoard's download", tag, [step], steps))
    for title, usual_name, steps_name in KNOWN_LOGS:
        if (step := table.find(steps_name)) and (usual := table.find(usual_name)):
            return _curves(table, chosen or usual, _Source(title, chosen or usual, [], steps or step, is_sparse=True))
    name = chosen or _only_return(table.names)
    return _curves(table, name, _Source(table.title, name, [each for each in table.names if each != name], steps))


def _numbered_returns(table: Table) -> list[str]:
    """The columns of an array with two sides, if it has no name or is the only one that is called a return."""
    if not table.has_names:
        return table.names
    likely = [name for name in table.names if RETURN.search(normal(name))]
    return (
        likely if len({re.sub(r"/\d+$", "", name) for name in likely}) == 1 < len(likely) and "/" in likely[0] else []
    )


def _spelled_steps(table: Table, step_column: str) -> str:
    if normal(step_column) == NO_COLUMN:
        return NO_COLUMN
    if spelled := table.find(normal(step_column)):
        return spelled
    raise QuestionError(f"It has no column {step_column!r}.", [*table.names, NO_COLUMN], "step_column")


def _only_return(names: list[str], noun: str = "column") -> str:
    likely = [name for name in names if RETURN.search(normal(name)) and not SPREAD.search(name.lower())]
    typical = [name for name in likely if not EXTREME.search(normal(name))]
    if len(found := typical or likely) == 1:
        return found[0]
    if found:
        raise QuestionError(f"Several {noun}s could be the return.", likely)
    if not any(names):
        raise NoReturnsError("It holds no series of numbers.", [])
    raise NoReturnsError(f"No {noun} is called a return, a reward or a score.", list(filter(None, names)))


def _evaluations(arrays: Mapping[str, np.ndarray]) -> Curve:
    steps, results = (arrays[name].astype(float) for name in ("timesteps", "results"))
    results = results[:, None] if results.ndim == 1 else results
    if results.ndim != 2 or steps.shape != results.shape[:1] or not results.size:
        raise ValueError("it needs a row of results for each of its timesteps")
    if not all((np.abs(array) < LARGEST).all() for array in (steps, results)):
        raise ValueError("it holds a NaN or an infinite number")
    order = np.argsort(steps, kind="stable")
    read_as = f"Stable-Baselines3's evaluations: each point is the mean of {results.shape[1]} episodes."
    return Curve(results.mean(axis=1)[order], steps[order], None, read_as, "evaluation")


def _monitor(table: Table) -> Curve:
    returns, lengths, seconds = (table.require_filled(table.numbers(name, whole=name == "l"), name) for name in "rlt")
    if (lengths < 0).any():
        raise LabError("An episode's length under 'l' is negative.")
    start = re.search(r"t_start\D{1,10}([0-9]+(?:[.,][0-9]+)?)", table.preamble, re.IGNORECASE)
    read_as = "Stable-Baselines3's monitor.csv: one point an episode."
    return Curve(
        returns, lengths, seconds, read_as, monitor_start=float(start[1].replace(",", ".")) if start else np.nan
    )


def _weights_and_biases(table: Table, column: str | None, step_column: str | None) -> list[Curve]:
    """The first column is the chart's x axis. The others are called RUN - METRIC, with a __MIN and a __MAX each."""
    x_axis, *others = table.names
    metrics = {
        name: name.rpartition(" - ")[2]
        for name in others
        if " - " in name and not name.lower().endswith(("__min", "__max", " - _step"))
    }
    choices = list(dict.fromkeys(metrics.values()))
    wanted = normal(column or _only_return(choices))
    names = [name for name, metric in metrics.items() if wanted in (normal(metric), normal(name))]
    if not names:
        raise QuestionError(f"It has no column {column!r}.", choices)
    source = _Source(
        "Weights & Biases' CSV", metrics[names[0]], [x_axis], step_column, counts_calls=True, is_sparse=True
    )
    return [
        curve._replace(group=name, name=name.rpartition(" - ")[0])
        for name in [name for name in names if table.numbers(name).notna().any()] or names
        for curve in _curves(table, name, source)
    ]


def _curves(table: Table, name: str, source: _Source) -> list[Curve]:
    """The curves under the column `name`: one, or one for each seed and experiment that the rows name."""
    table = table.beside(name)
    if source.step_column not in (None, NO_COLUMN, *table.names):
        raise LabError(f"{name!r} and {source.step_column!r} are not of one length, so they do not go together.")
    values = table.numbers(name)
    rows = pd.DataFrame({"return": values}).dropna()
    if rows.empty:
        raise LabError(f"There is no number under {name!r}.")
    for role in ("experiment", "name"):
        rows[role] = table.texts(role)[rows.index] if table.find("experiment") and table.find(role) else ""
    kinds = [table.texts(each)[rows.index] for each in table.names if ROW_KIND.search(normal(each))]
    if (kinds := [each for each in kinds if 1 < each.nunique() <= MAX_COMPARED]) and not table.find("experiment"):
        rows["experiment"] = rows["name"] = kinds[0].str.cat(kinds[1:], sep=" ") if kinds[1:] else kinds[0]
    seed_column = _seed_column(table)
    rows["seed"] = _seeds(table, seed_column, rows.index) if seed_column else 0
    clock = table.find("wall_time", "time/time_elapsed", "seconds")
    rows["seconds"] = table.numbers(clock)[rows.index] if clock else np.nan
    source = source._replace(
        x_columns=[each for each in source.x_columns if each and each != seed_column and table.find(normal(each))]
    )
    passed_over = "" if source.is_sparse else _passed_over(table, values, name)

    curves = []
    for group, experiment in rows.groupby("experiment", sort=False):
        placing = _placing(table, experiment, source)
        read_as = f"{source.title}: {name!r} against {placing.against}.{_SAID_OF[placing.point]}{passed_over}"
        title = experiment["name"].iloc[0].removeprefix("'")
        for _, run in experiment.loc[placing.x.index].assign(x=placing.x).groupby("seed"):
            returns, x, seconds = (run[role].to_numpy() for role in ("return", "x", "seconds"))
            if table.find("wall_time"):
                seconds = seconds - seconds.min()
            seed = int(run["seed"].iloc[0]) if seed_column else None
            known = None if np.isnan(seconds).any() else seconds
            curves.append(Curve(returns, x, known, read_as, placing.point, placing.has_steps, str(group), title, seed))
    return curves


def _placing(table: Table, experiment: pd.DataFrame, source: _Source) -> Placing:
    rows, lines = Rows(table, experiment["return"], experiment["seed"], source.x_columns), experiment.index
    if not table.find(POINT_COLUMN):
        return rows.place(point_named(normal(source.metric)), source.step_column, source.counts_calls)
    # Our own CSV says what it holds, so nothing is inferred.
    said = table.texts(POINT_COLUMN)[lines].str.lower().unique()
    if len(said) > 1 or said[0] not in get_args(Point):
        raise LabError(f"An experiment's {POINT_COLUMN!r} must be one of {', '.join(get_args(Point))} in every row.")
    step = table.find("step")
    return rows.as_stated(said[0], step if step and table.numbers(step, whole=True)[lines].notna().any() else None)


def _seed_column(table: Table) -> str | None:
    """People also call each episode a run or a trial, but then no number comes twice."""
    if seed := table.find("seed"):
        return seed
    for name in table.names:
        if RUN_NUMBER.search(normal(name)):
            cells = table.texts(name)
            if cells[cells.str.fullmatch(r"\d+([.,]0*)?")].duplicated().any():
                return name
    return None


def _seeds(table: Table, name: str, lines: pd.Index) -> np.ndarray:
    seeds = table.require_filled(table.numbers(name, whole=True)[lines], name)
    if len(np.unique(seeds)) > MAX_SEEDS or (seeds < 0).any() or (seeds % 1).any():
        raise LabError(f"The column {name!r} must hold up to {MAX_SEEDS:,} different whole numbers from 0 up.")
    return seeds


def _passed_over(table: Table, values: pd.Series, name: str) -> str:
    lines = values.index[values.isna()]
    if lines.empty:
        return ""
    more = f", with {len(lines) - 1:,} more like it" if len(lines) > 1 else ""
    return f" {table.row_word} {lines[0]} has nothing under {name!r} and was passed over{more}."
