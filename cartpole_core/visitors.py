"""Who is asking. Only a class's server has visitors: alone, or at the command line, there is none and no limit."""

from collections.abc import Callable
from typing import NamedTuple


class Visitor(NamedTuple):
    id: str  # of their browser
    name: str


recognisers: list[Callable[[], Visitor | None]] = []  # The dashboard adds its own.


def current_visitor() -> Visitor | None:
    return next(filter(None, (recognise() for recognise in recognisers)), None)


def may_change(owner: Visitor | None) -> bool:
    visitor = current_visitor()
    return visitor is None or (owner is not None and owner.id == visitor.id)
