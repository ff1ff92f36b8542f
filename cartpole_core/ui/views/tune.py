"""The Tune page: a sweep, and the cells whose curves are drawn."""

from cartpole_core.experiments.kinds import Sweep
from cartpole_core.store import open_store
from cartpole_core.ui.views.lookup import find, why_absent
from cartpole_core.ui.views.view import Address, View, present

MOST_CELLS = 5


class TuneView(View):
    def __init__(self) -> None:
        super().__init__()
        self.chosen: str | None = None
        self.cells: list[int] = []  # the newest last; with none, the best is drawn
        self._newest: str | None = None

    @property
    def sweep(self) -> Sweep | None:
        found = find(self.chosen or self._newest)
        return found if isinstance(found, Sweep) else None

    @property
    def notices(self) -> list[str]:
        return [why_absent(self.chosen, "sweep")] if self.chosen and not self.sweep else []

    def address(self) -> Address:
        return present(sweep=self.chosen or self._newest, cells=",".join(map(str, self.cells)))

    def adopt(self, address: Address) -> None:
        self.choose(address.get("sweep"))
        numbers = address.get("cells", "").split(",")[:MOST_CELLS]
        self.cells = list(dict.fromkeys(int(each) for each in numbers if each.isdecimal() and len(each) < 9))

    def settle(self) -> None:
        if not (self.chosen or find(self._newest)):
            self._newest = next((each.id for each in open_store().library.entries(limit=1, kinds=["sweep"])), None)
            self.cells = []

    def choose(self, sweep_id: str | None) -> None:
        self.chosen, self.cells = sweep_id, []

    def toggle(self, cell: int, drawn: list[int]) -> None:
        """Adds a cell to those that are `drawn`, or takes it away."""
        self.cells = [each for each in drawn if each != cell] if cell in drawn else [*drawn, cell][-MOST_CELLS:]
