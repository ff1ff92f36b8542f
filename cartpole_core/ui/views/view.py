"""What all views share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

from cartpole_core.errors import LabError

Address = dict[str, str]


class View(ABC):
    """All that one visitor has chosen on one page. Controls call its methods, and everything else is drawn from it."""

    def __init__(self) -> None:
        self.problems: list[str] = []  # why parts of an address were left out

    @abstractmethod
    def address(self) -> Address:
        """A new session that adopts this shows the same."""

    @abstractmethod
    def adopt(self, address: Address) -> None:
        """Takes over an address that the visitor arrived with."""

    def settle(self) -> None:  # noqa: B027 (optional)
        """Called after the controls and before drawing, to catch up with them and with the library."""

    @property
    def subject(self) -> str:
        """When this changes, the page starts at its top."""
        return type(self).__name__

    @contextmanager
    def forgiving(self) -> Iterator[None]:
        """One bad part of an address is reported, and the rest still counts."""
        try:
            yield
        except LabError as error:
            self.problems.append(str(error))


def present(**parts: object) -> Address:
    return {name: str(value) for name, value in parts.items() if value is not None and value != ""}
