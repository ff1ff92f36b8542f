"""What every kind of log is turned into: named columns, with rows labelled as the file numbers them."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cartpole_core.errors import LabError
from cartpole_core.limits import MAX_CELLS, MAX_COLUMNS, MAX_ROWS

LARGEST = 1e15


def normal(name: str) -> str:
    """A column's name without the differences that saving and retyping make."""
    return re.sub(r"[\s_]+", "_", name.strip().lower())


def check_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        raise LabError(f"It is past the limit of {MAX_ROWS:,} rows or {MAX_COLUMNS:,} columns.")
    if rows * columns > MAX_CELLS:
        raise LabError(
            f"Its {rows:,} rows of {columns:,} columns are past the limit of {MAX_CELLS:,} cells. "
            "Keep only the columns of returns and steps."
        )


def numbered(count: int) -> list[str]:
    """Names for columns that have none."""
    return ["return"] if count == 1 else [str(number) for number in range(1, count + 1)]


class Table:
    row_word = "Row"

    def __init__(self, title: str, names: list[str], cells: pd.DataFrame, preamble: str = "") -> None:
        """The columns of `cells` are numbered from 0. `preamble` is any text above the names."""
        self.title, self.names, self._cells, self.preamble = title, names, cells, preamble
        self.has_names = len(names) == 1 or names != numbered(len(names))
        self._places: dict[str, list[int]] = {}
        for place, name in enumerate(names):
            self._places.setdefault(normal(name), []).append(place)

    def beside(self, name: str) -> "Table":
        """The part of it whose rows go with those of one column."""
        return self

    def find(self, *candidates: str) -> str | None:
        """The first of these normal names that the table has, as the file spells it."""
        return next((self.names[self._places[name][-1]] for name in candidates if name in self._places), None)

    def cells(self, name: str) -> pd.Series:
        places = self._places[normal(name)]
        if not all(self._cells[place].equals(self._cells[places[0]]) for place in places[1:]):
            raise LabError(f"It has {len(places)} columns called {name!r}. Rename or remove all but one.")
        return self._cells[places[0]]

    def texts(self, name: str) -> pd.Series:
        return self.cells(name).astype(str).fillna("").str.strip()

    def numbers(self, name: str, whole: bool = False) -> pd.Series:
        """With NaN for an empty cell. `whole` says that the column should hold no fractions."""
        cells = self.cells(name)
        numbers = pd.to_numeric(cells, errors="coerce").astype(float)
        self._refuse_any(cells, name, (numbers.isna() & cells.notna()) | (numbers.abs() > LARGEST))
        return numbers

    def _refuse_any(self, cells: pd.Series, name: str, is_bad: pd.Series) -> None:
        if is_bad.any():
            row = is_bad.idxmax()
            raise LabError(f"{self.row_word} {row}: {str(cells[row])[:40]!r} under {name!r} is not a usable number.")

    def require_filled(self, column: pd.Series, name: str) -> np.ndarray:
        if column.isna().any():
            raise LabError(
                f"{self.row_word} {column.isna().idxmax()} has nothing under {name!r}. "
                f"Fill it in, or delete the {self.row_word.lower()}."
            )
        return column.to_numpy()


class Series(Table):
    """Named series, which need not be of one length."""

    def __init__(self, title: str, columns: Mapping[str, Any]) -> None:
        check_size(max(map(len, columns.values()), default=0), len(columns))
        cells = pd.DataFrame({place: pd.Series(column) for place, column in enumerate(columns.values())})
        cells.index += 1
        super().__init__(title, list(columns), cells)
        self._columns = columns

    def beside(self, name: str) -> Table:
        alike = {other: each for other, each in self._columns.items() if len(each) == len(self._columns[name])}
        return self if len(alike) == len(self._columns) else Series(self.title, alike)
