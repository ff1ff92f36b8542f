"""Turning each format of log into a table. What the columns mean is for `logs` to say."""

import csv
import io
import json
import math
import re
import warnings
from collections.abc import Iterator, Mapping
from typing import IO, Any

import charset_normalizer
import numpy as np

from cartpole_core.errors import LabError
from cartpole_core.exchange.archives import open_archive
from cartpole_core.exchange.columns import RETURN
from cartpole_core.exchange.csv_in import CsvTable
from cartpole_core.exchange.tables import Series, Table, check_size, normal, numbered

EVENT_COLUMNS = ("Wall time", "Step", "Value")
_STARTS_AS_JSON = re.compile(r'\s*(\{\s*["\'}]|\[\s*([-\d\[{\]]|NaN|null|np\.))')
_WRAPPING = re.compile(r"^(```|//|#).*", re.MULTILINE)  # a fence or a comment
_NUMPY_NUMBER = re.compile(r"np\.\w+\(([^()]*)\)")  # as NumPy 2 prints one inside a list


def _flattened(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and value and all(map(str.isdecimal, value)):  # as pandas writes a column
            yield prefix + key, list(value.values())
        elif isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}/")
        else:
            yield prefix + key, value


def _columns_of_array(array: np.ndarray) -> dict[str, Any]:
    """The longer side is taken for time."""
    array = np.atleast_1d(array.squeeze())
    if array.ndim > 2:
        raise LabError(f"It is an array of the shape {array.shape}, such as a Q-table, and a log has one or two sides.")
    columns = array[None] if array.ndim == 1 else array.T if len(array) >= array.shape[1] else array
    check_size(*columns.shape[::-1])
    return dict(zip(numbered(len(columns)), columns, strict=True))


def _columns_of_json(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        columns: dict[str, Any] = {}
        for name, each in _flattened(value):
            if isinstance(each, list) and each and isinstance(each[0], dict | list):
                columns |= {f"{name}/{inner}": column for inner, column in _columns_of_json(each).items()}
            elif isinstance(each, list):
                columns[name] = each
        return columns or _columns_of_json([value])
    if value and all(isinstance(each, dict) for each in value):
        records = [{name: cell for name, cell in _flattened(each) if not isinstance(cell, list)} for each in value]
        names = dict.fromkeys(name for record in records for name in record)
        check_size(len(records), len(names))
        runs = {  # Each record may be a whole run.
            f"{name}/{number}": cell
            for number, each in enumerate(value, 1)
            for name, cell in each.items()
            if isinstance(cell, list) and RETURN.search(normal(name))
        }
        return runs or {name: [record.get(name) for record in records] for name in names}
    if value and all(isinstance(each, list) and each for each in value):
        if len({len(each) for each in value}) > 1:  # Runs of different lengths
            return dict(zip(numbered(len(value)), value, strict=True))
        if len(value[0]) == 3 and isinstance(value[0][0], float) and value[0][0] > 1e9:  # TensorBoard's download
            return dict(zip(EVENT_COLUMNS, zip(*value, strict=True), strict=True))
        return _columns_of_array(np.array(value, object))
    return {"return": value}


def _json_table(text: str) -> Table:
    """One value, or several in a row, as in JSON Lines."""
    text, values, end = _NUMPY_NUMBER.sub(r"\1", text), [], 0
    decoder, space = json.JSONDecoder(), re.compile(r"\s*")
    try:
        while (end := space.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            value, end = decoder.raw_decode(text, end)
            values.append(value)
    except json.JSONDecodeError as error:
        raise LabError(f"It is not valid JSON. Line {error.lineno}, column {error.colno}: {error.msg}.") from error
    return Series("JSON", _columns_of_json(values[0] if len(values) == 1 else values))


def text_table(data: bytes) -> Table:
    decoded = charset_normalizer.from_bytes(data).best()
    if decoded is None:
        raise LabError("It is neither text, nor any kind of log or model that the lab reads.")
    bare = _WRAPPING.sub("", text := str(decoded))
    return _json_table(bare) if _STARTS_AS_JSON.match(bare) else CsvTable(text)


def _read_array(stream: IO[bytes]) -> np.ndarray:
    """Its size is checked before any of it is read."""
    is_first_version = np.lib.format.read_magic(stream) == (1, 0)
    shape, _, kind = (np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0)(
        stream
    )
    if kind.hasobject:
        raise LabError("It holds pickled objects, which can run code, and so are not read. Save an array of numbers.")
    check_size(longest := max(shape, default=1), math.prod(shape) // max(longest, 1) * math.ceil(kind.itemsize / 8))
    stream.seek(0)
    return np.lib.format.read_array(stream, allow_pickle=False)


def arrays_in(data: bytes) -> dict[str, np.ndarray]:
    archive = open_archive(data)
    check_size(0, len(archive.namelist()))
    return {name.removesuffix(".npy"): _read_array(archive.open(name)) for name in archive.namelist()}


def array_table(data: bytes) -> Table:
    array = _read_array(io.BytesIO(data))
    fields = {name: array[name].ravel() for name in array.dtype.names or ()}
    return Series("A NumPy array", fields or _columns_of_array(array))


def arrays_table(arrays: Mapping[str, np.ndarray]) -> Table:
    columns: dict[str, Any] = {}
    for name, array in arrays.items():
        if array.size > 1 and array.squeeze().ndim <= 2:
            found = _columns_of_array(array)
            columns |= {name if len(found) == 1 else f"{name}/{inner}": column for inner, column in found.items()}
    return Series("NumPy arrays", {"return": columns["arr_0"]} if list(columns) == ["arr_0"] else columns)


def sheets_in(data: bytes) -> dict[str, str]:
    """By name, each sheet of a workbook as CSV, so that titles and blank rows are found as they are there."""
    import openpyxl

    open_archive(data)
    sheets = {}
    with warnings.catch_warnings(action="ignore"):  # of styles and extensions, which are not read
        for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # What a file says of its size may be wrong either way.
            writer, widest = csv.writer(text := io.StringIO()), 0
            for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
                check_size(number, widest := max(widest, len(row)))
                writer.writerow(row)
            sheets[sheet.title] = text.getvalue()
    return sheets
