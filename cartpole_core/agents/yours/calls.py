"""Calling one function of an agent's file, with what it gives turned into plain numbers that can be sent."""

import traceback
from collections.abc import Sequence
from types import ModuleType
from typing import Any, Literal, NamedTuple

import numpy as np

Call = tuple[str, Sequence[Any]]  # a function's name, and its arguments, in which a list stands for an array
_MOST_NUMBERS = 1_000


class Answer(NamedTuple):
    kind: Literal["numbers", "missing", "unwritten", "fault"]
    content: Any = None  # a list of the things that it returned, or the fault in words


def answer_to(module: ModuleType, name: str, arguments: Sequence[Any]) -> Answer:
    if not callable(function := getattr(module, name, None)):
        return Answer("missing")
    try:
        with np.errstate(all="ignore"):
            result = function(*(np.array(each) if isinstance(each, list) else each for each in arguments))
    except NotImplementedError:
        return Answer("unwritten")
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f" on line {frame.lineno}" for frame in frames if frame.filename == module.__file__]
        return Answer("fault", f"raises {type(error).__name__}{''.join(lines[-1:])} ({str(error)[:200]})")
    if result is None:
        return Answer("fault", "returns nothing")
    try:
        parts = [np.asarray(each, float) for each in (result if isinstance(result, tuple) else [result])]
    except (TypeError, ValueError):
        return Answer("fault", f"returns a {type(result).__name__} that is no array of numbers")
    if (size := sum(each.size for each in parts)) > _MOST_NUMBERS:
        return Answer("fault", f"returns {size:,} numbers")
    return Answer("numbers", [each.tolist() for each in parts])
