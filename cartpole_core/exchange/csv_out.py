"""Tables as CSV."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from cartpole_core.exchange.columns import POINT_COLUMN
from cartpole_core.experiments.kinds import Experiment, has_steps, point_of
from cartpole_core.store import Store


def as_text_cell(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) or text[:1] in ("\t", "\r") else text


def _write(names: Sequence[str], tables: Sequence[pa.Table]) -> bytes:
    file = io.BytesIO()
    file.write(",".join(names).encode() + b"\n")
    for table in tables:
        pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False))
    return file.getvalue()


def table_csv(columns: Mapping[str, Any]) -> bytes:
    def safe(column: Any) -> Any:
        if isinstance(column, np.ndarray):
            return column
        return [as_text_cell(cell) if isinstance(cell, str) else cell for cell in column]

    return _write(list(columns), [pa.table({name: safe(column) for name, column in columns.items()})])


def episodes_csv(store: Store, experiments: Sequence[Experiment], seed: int | None = None) -> bytes:
    """Every episode. With several experiments, two more columns say whose each row is; with a log, one says what."""
    names, tables = ["seed", "episode", "step", "return"], []
    if has_scores := not all(each.recipe.pays_its_score for each in experiments):
        names.append("score")
    if len(experiments) > 1:
        names += ["experiment", "name"]
    has_logs = any(each.kind == "log" for each in experiments)
    if has_logs:
        names.append(POINT_COLUMN)
    for experiment in experiments:
        for run in experiment.runs if seed is None else [experiment.run(seed)]:
            count = len(episodes := store.runs.episodes(experiment.id, run.seed))
            columns = [
                np.full(count, run.seed),
                1 + np.arange(count) * run.episode_stride,
                episodes["step"].copy(),
                *(episodes[name].copy() for name in ("return", "score")[: 1 + has_scores]),
            ]
            if not has_steps(experiment):
                columns[1:3] = columns[2], pa.nulls(count, pa.int64())
            if len(experiments) > 1:
                columns += [pa.repeat(experiment.id, count), pa.repeat(as_text_cell(experiment.name), count)]
            if has_logs:
                columns.append(pa.repeat(point_of(experiment), count))
            tables.append(pa.table(columns, names))
    return _write(names, tables)
