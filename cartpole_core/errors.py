"""The error that pages and commands show as a sentence instead of a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class LabError(Exception):
    """Something the user can put right. The message names the cause and the remedy.

    Pages show the message too, so a remedy that is a flag or a command goes in `in_a_terminal`.
    """

    def __init__(self, message: str, in_a_terminal: str = "") -> None:
        super().__init__(message)
        self.in_a_terminal = in_a_terminal


def unknown(kind: str, name: object, known: Iterable[str]) -> LabError:
    """The error for a name that is not among the known ones."""
    names = list(known)
    close = get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    choices = f"Choose from: {', '.join(names)}." if names else "There are none to choose from."
    return LabError(f"There is no {kind} {str(name)[:60]!r}.{hint} {choices}")


class QuestionError(LabError):
    """A file can be read in several ways. The page asks, and the command names the choices."""

    def __init__(self, reason: str, choices: list[str], option: str = "column") -> None:
        """`option` is the argument that takes the answer."""
        listed = ", ".join(repr(choice[:80]) for choice in choices[:30])
        super().__init__(f"{reason} Choose one with --{option.replace('_', '-')}: {listed}." if choices else reason)
        self.reason, self.choices, self.option = reason, choices, option
