"""Reading a table of numbers as programs write it, and as spreadsheets save it again."""

import csv
import io
import re
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import pandas as pd

from cartpole_core.errors import LabError
from cartpole_core.exchange.tables import LARGEST, Table, check_size, normal, numbered

_SEARCHED_LINES = 100  # for the header
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,'\s]*(e[-+]?\d+)?", re.IGNORECASE)
_FAMILIAR = re.compile(r"^(r|l|t|value|seed)$|step|episode|rew|return|epret|score|time")
_GROUPED = r"[-+]?[1-9]\d{{0,2}}(?:\{0}\d{{3}})+"  # 1,234,567 with the given mark
_EITHER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"  # 1.234 and 1,234 could each be a thousand or one and a bit
_PLAIN_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?", re.IGNORECASE)
_SUMMARY = re.compile(r"(total|sum|average|mean|max|min)\W*", re.IGNORECASE)  # a row under a spreadsheet's table
_PRINTED = re.compile(r"(rew|return|score|episode|step)[^\d,;]{0,20}[:= ]\s*-?\d", re.IGNORECASE)
_PRINTED_BOX = re.compile(r"\| (rollout|time|eval|train)/ +\| +\|\s*")  # Stable-Baselines3's
_IS_PRINTED = (
    "It is printed text, and not a table. Bring the monitor.csv, progress.csv or TensorBoard file of that run, "
    "or write the returns to a CSV or JSON file."
)
_BLANKS = ("", "nan", "na", "n/a", "#n/a", "null", "none")


class _Header(NamedTuple):
    merit: tuple[bool, int]
    line: int
    delimiter: str
    names: list[str]


def _split(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
    while cells and not cells[-1].strip():
        cells.pop()
    return [cell.strip() for cell in cells]


def _has_number(cells: list[str]) -> bool:
    return any(_NUMBER.fullmatch(cell) for cell in cells)


def _is_familiar(cells: list[str]) -> bool:
    return any(_FAMILIAR.search(normal(cell)) for cell in cells)


def _find_header(lines: list[str]) -> _Header:
    """The header is a line of words with numbers under it. Titles and comments have words under them."""
    found = []
    for delimiter in ";,\t|":  # For a single column the first wins, which leaves decimal commas whole.
        rows = [(number, _split(line, delimiter)) for number, line in enumerate(lines)]
        rows = [(number, cells) for number, cells in rows if cells]
        for place, ((number, cells), (_, below)) in enumerate(pairwise(rows)):
            if _has_number(below) and not _has_number(cells):
                above = rows[max(place - 1, 0)][1]
                is_units = len(above) == len(cells) > 1 and _is_familiar(above) and not _is_familiar(cells)
                names = above if is_units else cells
                found.append(_Header((_is_familiar(names), len(names)), number, delimiter, names))
    if found:
        return max(found, key=lambda header: header.merit)
    filled = [line.strip() for line in lines if line.strip()]
    if filled and all(re.fullmatch(r"-?\d+(\.\d*)?(e[-+]\d+)?", line) for line in filled):
        # A bare column of numbers. pandas heads one with a 0, which no episode can score.
        return _Header((False, 1), 0 if lines[0] == "0" else -1, ";", ["return"])
    for delimiter in ";\t,| ":
        rows = [(number, cells) for number, line in enumerate(lines) if (cells := _split(line.strip(), delimiter))]
        if rows and len(rows[0][1]) > 1 and all(map(_PLAIN_NUMBER.fullmatch, rows[0][1])):
            return _Header((False, 1), -1, delimiter, numbered(len(rows[0][1])))
    if any(map(_PRINTED.search, filled)):
        raise LabError(_IS_PRINTED)
    raise LabError("It has no row of column names with numbers under it. Is it an empty log, or not a table?")


class CsvTable(Table):
    row_word = "Line"

    def __init__(self, content: str, title: str = "A table") -> None:
        text = io.StringIO(content, newline=None)
        lines = [text.readline().rstrip("\n") for _ in range(_SEARCHED_LINES)]
        if any(map(_PRINTED_BOX.fullmatch, lines)):
            raise LabError(_IS_PRINTED)
        header = _find_header(lines)
        self.names, self._delimiter = header.names, header.delimiter
        text.seek(0)
        for _ in range(header.line + 1):
            text.readline()
        cells = self._read(text.read(), first_line=header.line + 2)
        super().__init__(title, header.names, cells, "\n".join(lines[: max(header.line, 0)]))

    def _read(self, body: str, first_line: int) -> pd.DataFrame:
        """Rows are labelled by their line in the file."""
        width = len(self.names)
        spare = max(line.count(self._delimiter) for line in body.split("\n", _SEARCHED_LINES)[:_SEARCHED_LINES])
        rows, columns = body.count("\n"), max(width, spare)
        check_size(rows, columns)  # Short rows are filled out, so a small file can take gigabytes.
        try:
            cells = pd.read_csv(
                io.StringIO(body),
                sep=self._delimiter,
                header=None,
                names=range(columns + 2),
                dtype=str,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
        except pd.errors.ParserError as error:
            raise LabError(f"Its rows do not line up under its {width} columns ({str(error).strip()}).") from error
        cells.index += first_line
        overflowing = (cells.iloc[:, width:] != "").any(axis=1)
        if overflowing.any():
            raise LabError(
                f"Line {overflowing.idxmax()} has more cells than the {width} that are named. "
                "If its numbers have decimal commas, save it with semicolons between the cells."
            )
        cells = cells.iloc[:, :width]
        is_header_again = pd.Series(first_line > 1, cells.index)
        for place, name in enumerate(self.names[:2]):
            is_header_again &= cells[place].str.strip().str.lower() == name.lower()
        cells = cells[(cells != "").any(axis=1) & ~is_header_again]
        while len(cells) > 1 and _SUMMARY.fullmatch(cells.iloc[-1, 0]) and not _SUMMARY.fullmatch(cells.iloc[0, 0]):
            cells = cells.iloc[:-1]
        return cells

    def numbers(self, name: str, whole: bool = False) -> pd.Series:
        cells = self.texts(name)
        if self._delimiter == ",":  # As a program wrote it, a column needs none of the care below.
            with suppress(ValueError):
                numbers = cells.mask(cells == "").astype("float64[pyarrow]").astype(float)
                if not (numbers.abs() > LARGEST).any():
                    return numbers
        cells = cells.mask(cells.str.lower().isin(_BLANKS))
        plain = cells.str.replace("[\\s'’\u00a0\u202f]", "", regex=True).str.replace("−", "-")
        point = self._decimal_mark(name, plain, whole)
        grouping = "," if point == "." else "."
        is_grouped = plain.str.contains(grouping, regex=False, na=False)
        if is_grouped.any():
            is_sound = plain.str.fullmatch(_GROUPED.format(grouping) + rf"(?:\{point}\d*)?", na=False)
            plain = plain.mask(is_grouped & is_sound, plain.str.replace(grouping, ""))
            plain = plain.mask(is_grouped & ~is_sound, "?")
        plain = plain.str.replace(point, ".")
        is_bad = ~plain.str.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", na=True)
        numbers = plain.mask(is_bad).astype("float64[pyarrow]").astype(float)
        self._refuse_any(cells, name, is_bad | (numbers.abs() > LARGEST))
        return numbers

    def _decimal_mark(self, name: str, column: pd.Series, whole: bool) -> str:
        """Decided by the numbers that can be read only one way: the column's own, or else the file's."""
        marked = column[column.str.contains("[.,]", na=False)]
        if marked.empty:
            return "."
        if mark := _evident_mark(marked):
            return mark
        example = marked.iloc[0]
        if self._delimiter == "," and "." in example:
            return "."
        if whole:
            return "," if "." in example else "."
        if mark := _evident_mark(self._cells.head(1000).stack().str.strip()):
            return mark
        raise LabError(
            f"Line {marked.index[0]}: {example!r} under {name!r} could be about one or over a thousand. "
            "Save it without thousands separators, or with other than three decimals."
        )


def _evident_mark(cells: pd.Series) -> str | None:
    clear = cells[cells.str.fullmatch(r"[-+]?[\d.,]*[.,]\d*([eE][-+]?\d+)?") & ~cells.str.fullmatch(_EITHER)]
    if clear.empty:
        return None
    example = clear.iloc[0]
    last = "." if example.rfind(".") > example.rfind(",") else ","
    return last if example.count(last) == 1 else {".": ",", ",": "."}[last]
