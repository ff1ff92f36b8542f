"""The Stress page: the line-up under a grid of physics, and the cell that is being replayed."""

from collections.abc import Sequence
from functools import lru_cache

from cartpole_core.analysis.stress import EPISODES, USUAL_RANGES, Endurance, StressMap, axis_values
from cartpole_core.errors import LabError
from cartpole_core.policies.forms import from_bytes
from cartpole_core.settings import Setting, Value, Values, fields, plain, show
from cartpole_core.ui.views.lineup import Lineup, Pick
from cartpole_core.ui.views.view import Address, View, present
from cartpole_core.world.task import Physics, Task

SIDE = Setting("Cells a side, about", "More cells take longer.", 3, 60, name="side", kind=int, default=15)
_AXIS = Setting("Axis", "", choices=tuple(USUAL_RANGES), name="across or up", kind=str)
_USUAL_AXES = tuple(USUAL_RANGES)[:2]

Vary = tuple[tuple[str, tuple[Value, ...]], ...]


_LARGE_POLICY_BYTES = 40_000  # Its map takes seconds, so a sketch comes first.


# Results are pure functions of these arguments, so sessions can share them.
@lru_cache(maxsize=64)
def _map_of(policy: bytes, task: Task, sample: bool, seed: int, vary: Vary, episodes: int) -> StressMap:
    return StressMap(
        from_bytes(policy), task, sample, seed, dict(vary), episodes, sketches=len(policy) > _LARGE_POLICY_BYTES
    )


@lru_cache(maxsize=64)
def _endurance_of(policy: bytes, task: Task, sample: bool, seed: int) -> Endurance:
    return Endurance(from_bytes(policy), task, sample, seed)


def _subject(pick: Pick) -> tuple[bytes, Task, bool, int]:
    return pick.policy, pick.experiment.recipe.task, pick.experiment.recipe.samples, pick.run.seed


def _pair(names: tuple[str, ...], text: str) -> list[float]:
    if len(parts := text.split(",")) != 2:
        raise LabError(f"Give two numbers with a comma between, not {text[:40]!r}.")
    return [float(fields(Physics)[name].check(part)) for name, part in zip(names, parts, strict=True)]


class StressView(View):
    def __init__(self, lineup: Lineup) -> None:
        super().__init__()
        self.lineup = lineup
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.axes, self.side, self.episodes = _USUAL_AXES, int(SIDE.default), int(EPISODES.default)
        self.ranges: dict[str, tuple[float, float]] = {}  # only those that were changed
        self.cell: Values = {}
        self.shows_endurance = False

    def address(self) -> Address:
        numbers = {"side": (self.side, SIDE), "episodes": (self.episodes, EPISODES)}
        return (
            self.lineup.address()
            | (present(across=self.axes[0], up=self.axes[1]) if self.axes != _USUAL_AXES else {})
            | {name: str(value) for name, (value, setting) in numbers.items() if value != setting.default}
            | {name: ",".join(map(show, ends)) for name, ends in self.ranges.items()}
            | present(cell=",".join(map(show, self.cell.values())), tab="endurance" * self.shows_endurance)
        )

    def adopt(self, address: Address) -> None:
        self.problems = []
        self._start_afresh()
        self.shows_endurance = address.get("tab") == "endurance"
        with self.forgiving():
            self.lineup.adopt(address)
        for place, part in enumerate(("across", "up")):
            with self.forgiving():
                self.set_axis(place, str(_AXIS.check(address.get(part, self.axes[place]))))
        with self.forgiving():
            self.side = int(SIDE.check(address.get("side", self.side)))
            self.episodes = int(EPISODES.check(address.get("episodes", self.episodes)))
        for name in USUAL_RANGES.keys() & address.keys():
            with self.forgiving():
                self.set_range(name, _pair((name, name), address[name]))
        if "cell" in address:
            with self.forgiving():
                self.cell = dict(zip(self.axes, _pair(self.axes, address["cell"]), strict=True))

    def settle(self) -> None:
        """A cell that the grid no longer has is not replayed."""
        self.lineup.settle()
        if [name for name, values in self.vary() if self.cell.get(name) in values] != list(self.cell):
            self.cell = {}

    def set_axis(self, place: int, name: str) -> None:
        """Choosing the other axis's setting swaps the two."""
        other = self.axes[place] if name == self.axes[1 - place] else self.axes[1 - place]
        self.axes = (other, name) if place else (name, other)

    def usual_range(self, name: str) -> tuple[float, float]:
        """It holds what every player was trained on."""
        trained = [float(plain(each.experiment.recipe.task.physics)[name]) for each in self.lineup.picks]
        drawn = (ranged for each in self.lineup.picks for ranged in each.experiment.recipe.randomise)
        trained += [end for varied, *ends in drawn if varied == name for end in ends]
        return min(*USUAL_RANGES[name], *trained), max(*USUAL_RANGES[name], *trained)

    def range_of(self, name: str) -> tuple[float, float]:
        return self.ranges.get(name) or self.usual_range(name)

    def set_range(self, name: str, ends: Sequence[float]) -> None:
        self.ranges[name] = min(ends), max(ends)

    def vary(self) -> Vary:
        trained = plain(self.lineup.picks[0].experiment.recipe.task.physics if self.lineup.picks else Physics())
        return tuple(
            (name, tuple(axis_values(fields(Physics)[name], *self.range_of(name), self.side, float(trained[name]))))
            for name in self.axes
        )

    def choose_cell(self, *point: float) -> None:
        self.cell = {
            name: min(values, key=lambda value: abs(float(value) - at))
            for (name, values), at in zip(self.vary(), point, strict=True)
        }

    def map_of(self, pick: Pick) -> StressMap:
        return _map_of(*_subject(pick), self.vary(), self.episodes)

    def endurance_of(self, pick: Pick) -> Endurance:
        return _endurance_of(*_subject(pick))
