"""The Compare page: which experiments are ticked, and how they are drawn."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from cartpole_core.agents.registry import agent_keys
from cartpole_core.charts.overlay import Style, checked_style
from cartpole_core.errors import LabError
from cartpole_core.experiments.kinds import History
from cartpole_core.store import open_store
from cartpole_core.store.library import Entry
from cartpole_core.ui.views.lookup import is_in_bin, why_absent
from cartpole_core.ui.views.view import Address, View, present
from cartpole_core.visitors import may_change

_MOST_REPORTED = 5


class CompareView(View):
    def __init__(self) -> None:
        super().__init__()
        self.entries: list[Entry] = []
        self.chosen: list[str] = []
        self.binned: list[str] = []  # chosen, but in the bin
        self.shows_everyones = False  # in a class
        self.just_deleted: list[str] = []
        self.racer: str | None = None  # `new-agent` prints an address that sets up a race with the new agent.
        self.style: Address = {}  # the options of the chart that were chosen
        self.choices_made = 0  # from outside the table, which must then be built afresh

    def address(self) -> Address:
        return present(ids=",".join([*self.chosen, *self.binned])) | self.style

    def style_for(self, histories: Sequence[History]) -> Style:
        """An option that does not fit these experiments waits, unused, for some that it does."""
        fitting: Address = {}
        for name, value in self.style.items():
            with suppress(LabError):
                checked_style(histories, {name: value})
                fitting[name] = value
        return checked_style(histories, fitting)

    def set_style(self, name: str, value: object) -> None:
        self.style[name] = str(value)

    def adopt(self, address: Address) -> None:
        self.choose(list(filter(None, address.get("ids", "").split(","))))
        self.style = {name: address[name] for name in Style._fields if name in address}
        self.racer = address.get("race")
        if self.racer and self.racer not in agent_keys():
            self.problems, self.racer = [f"There is no agent {self.racer[:60]!r} in this server's agents folder."], None

    def settle(self) -> None:
        everything = open_store().library.entries(everyones=True)
        self.entries = [
            each for each in everything if self.shows_everyones or may_change(each.owner) or each.id in self.chosen
        ]
        listed, wanted = {entry.id for entry in self.entries}, list(dict.fromkeys([*self.chosen, *self.binned]))
        absent = [each for each in wanted if each not in listed][:_MOST_REPORTED]
        self.chosen, self.binned = [each for each in wanted if each in listed], list(filter(is_in_bin, absent))
        self.problems += [why_absent(each, "experiment") for each in absent if each not in self.binned]

    @property
    def compared(self) -> list[str]:
        """With none ticked the two newest are compared, so that the page answers at once. They stay unticked."""
        if self.chosen or self.binned or self.problems or self.just_deleted:
            return self.chosen
        return [entry.id for entry in self.entries if entry.kind == "training"][:2]

    def choose(self, ids: list[str]) -> None:
        self.tick(ids, self.chosen)
        self.choices_made += 1

    def tick(self, ticked: list[str], among: Collection[str]) -> None:
        """Those that a search hides stay as they are."""
        self.chosen = [*(each for each in self.chosen if each not in among), *ticked]
        self.binned, self.problems = [], []

    def set_deleted(self, ids: list[str], deleted: bool) -> None:
        open_store().library.set_deleted(ids, deleted)
        self.just_deleted = ids if deleted else []
        self.choose([each for each in self.chosen if each not in ids] + ([] if deleted else ids))
