"""Working out how far into training each row of a log is. A column called step often counts something else."""

from contextlib import suppress
from typing import NamedTuple

import pandas as pd

from cartpole_core.errors import LabError, QuestionError
from cartpole_core.exchange.columns import EPISODE_NUMBER, LENGTH, NOT_STEPS, STEPS
from cartpole_core.exchange.tables import Table, normal
from cartpole_core.experiments.kinds import Point

NO_COLUMN = "none"  # as the step column, it says that the file has no steps
_LONGEST_EPISODE = 1000
_SLACK = 1.25  # Averages and rows logged as an episode starts run a little ahead of the steps.
_OPENING_ROWS = 10
_UNIX_TIME = 1e9
_MOST_CALLS = 4  # of a logger, where it is called equally often in every episode


class Placing(NamedTuple):
    x: pd.Series  # by line: the step or, without `has_steps`, the episode's number
    has_steps: bool
    point: Point
    against: str  # how x was found, in words


class Rows:
    """One experiment's rows of a table. `seeds` says whose each is, and x is sought in `columns`."""

    def __init__(self, table: Table, returns: pd.Series, seeds: pd.Series, columns: list[str]) -> None:
        self._table, self.returns, self._seeds, self._columns = table, returns, seeds, columns
        self._episode = next((name for name in columns if EPISODE_NUMBER.search(normal(name))), None)
        if self._episode:
            numbers = self._column(self._episode)
            is_repeated = pd.concat([seeds, numbers], axis=1).duplicated()
            if is_repeated.any():
                raise LabError(
                    f"{table.row_word} {is_repeated.idxmax()} repeats an episode's number. "
                    "For several runs, add a column called seed."
                )
            self.returns = returns[numbers.sort_values(kind="stable").index]
            self._seeds = seeds[self.returns.index]

    def place(self, point: Point, step_column: str | None, counts_calls: bool = False) -> Placing:
        """`step_column` is believed. `counts_calls` is for a logger that numbers its own calls."""
        if step_column and step_column != NO_COLUMN:
            if point == "episode" and self._is_length(step_column):
                return self._without_steps(point, step_column, None)
            return self._by_steps(point, step_column)
        named = [name for name in self._columns if self._is_named_steps(name)]
        length = next((name for name in self._columns if LENGTH.search(normal(name))), None)
        if point == "episode" and (lengths := list(filter(self._is_length, named))):
            length, named = length or lengths[0], [name for name in named if name not in lengths]
        if found := None if step_column else self._find_steps(named):
            return self._by_steps(point, found)
        if not named:
            return self._without_steps(point, length, None)
        counter = named[0]
        self._forward(counter)
        if point == "evaluation" and not step_column:  # Its episodes are played apart, so they prove nothing.
            reason = f"{counter!r} rises so slowly that it may count episodes. If it does, the step column is none."
            raise QuestionError(reason, [counter, NO_COLUMN], "step_column")
        placing = self._without_steps(point if length else self._given_fractions(point), length, counter, counts_calls)
        why = "" if step_column else f". {counter!r} is too small to be steps, since a step pays at most 1"
        return placing._replace(against=placing.against + why)

    def as_stated(self, point: Point, step_column: str | None) -> Placing:
        if step_column:
            return Placing(self._forward(step_column), True, point, repr(step_column))
        if not self._episode:
            raise LabError("It has neither steps nor a column called episode.")
        return self._by_episode(point, self._episode)

    def _column(self, name: str) -> pd.Series:
        column = self._table.numbers(name, whole=True)[self.returns.index]
        self._table.require_filled(column, name)
        return column

    def _forward(self, name: str) -> pd.Series:
        column = self._column(name)
        gaps = column.groupby(self._seeds).diff()
        # Vector environments can log two episodes at one step, but not every step twice.
        is_doubled = pd.concat([self._seeds, column], axis=1).duplicated(keep=False).all()
        is_amiss = gaps <= 0 if is_doubled else gaps < 0
        if is_amiss.any():
            raise LabError(
                f"{self._table.row_word} {is_amiss.idxmax()}: {name!r} does not go forward. Sort the rows by it "
                "or, if they are several runs, number those in a column called seed."
            )
        return column

    def _is_named_steps(self, name: str) -> bool:
        """The same number in every row is a setting, such as n_steps."""
        if not self._table.has_names:  # Whatever keeps rising counts something.
            return bool(self._table.numbers(name, whole=True)[self.returns.index].diff().iloc[1:].gt(0).all())
        if not STEPS.search(normal(name)) or NOT_STEPS.search(normal(name)):
            return False
        cells = self._table.cells(name)[self.returns.index]
        return len(cells) == 1 or cells.nunique() != 1 or cells.iloc[0] == ""

    def _is_length(self, name: str) -> bool:
        """People also call an episode's length its steps. That is short, and goes with the return."""
        with suppress(LabError):
            column = self._column(name)
            may_fall = normal(name).endswith("steps") and not normal(name).startswith(("total", "global", "env"))
            falls = (column.groupby(self._seeds).diff() < 0).any()
            follows_return = ((column - self.returns).abs() <= 1).all()
            return bool(column.between(0, _LONGEST_EPISODE).all() and (follows_return or (may_fall and falls)))
        return False

    def _can_pay(self, steps: pd.Series) -> bool:
        """A step pays at most 1. A value that repeats may be one episode logged again, so it is counted once."""
        is_new = self.returns.groupby(self._seeds).diff() != 0
        is_short = self.returns.abs().where(is_new, 0).groupby(self._seeds).cumsum() > _SLACK * steps
        return not any(run.iloc[-1] or run.iloc[:_OPENING_ROWS].all() for _, run in is_short.groupby(self._seeds))

    def _find_steps(self, named: list[str]) -> str | None:
        """The column that could be steps. Any name will do, unless it says that it is something else."""
        others = [name for name in self._columns if not (NOT_STEPS.search(normal(name)) or LENGTH.search(normal(name)))]
        for names in (named, [name for name in others if name != self._episode and len(self.returns) > 1]):
            by_values: dict[bytes, str] = {}
            for name in names:
                with suppress(LabError):
                    steps = self._forward(name)
                    if not (steps % 1).any() and steps.min() < _UNIX_TIME and self._can_pay(steps):
                        by_values.setdefault(steps.to_numpy().tobytes(), name)
            found = list(by_values.values())
            if len(found) > 1:
                raise QuestionError("Several columns could be the steps.", [*found, NO_COLUMN], "step_column")
            if found:
                return found[0]
            for name in named:
                self._forward(name)  # A fault in one is told, and not worked around.
        return None

    def _given_fractions(self, point: Point) -> Point:
        """CartPole's returns are whole numbers, so in a log by steps a fraction comes from averaging."""
        return "average" if point == "episode" and (self.returns % 1).any() else point

    def _by_steps(self, point: Point, name: str) -> Placing:
        taken = "" if STEPS.search(normal(name)) else ", taken as the steps"
        return Placing(self._forward(name), True, self._given_fractions(point), f"{name!r}{taken}")

    def _by_episode(self, point: Point, name: str) -> Placing:
        return Placing(self._column(name), False, point, f"{name!r}, as the numbers of episodes")

    def _without_steps(self, point: Point, length: str | None, counter: str | None, calls: bool = False) -> Placing:
        """Episodes add up to steps, but only if each one is there. Otherwise the curve is kept by episode."""
        calls, counter = calls and not self._episode, self._episode or counter
        if counter and (point != "episode" or self._skips_episodes(counter, calls)):
            return self._by_episode(point, counter)
        if point != "episode":
            raise LabError(
                "Its values are averages, and no column says at which step or episode. "
                "Name that column step or episode."
            )
        added = (self._column(length) if length else self.returns).abs().groupby(self._seeds).cumsum()
        how = f"{length!r} added up, as the lengths of episodes" if length else "the returns added up as steps"
        return Placing(added, True, point, how)

    def _skips_episodes(self, counter: str, counts_calls: bool) -> bool:
        gaps = self._column(counter).groupby(self._seeds).diff().dropna()
        if counts_calls:
            return gaps.nunique() == 1 and gaps.iloc[0] > _MOST_CALLS
        return bool(gaps.sum() > 1.1 * len(gaps) + 2)  # A few lost rows hardly change the sum.
