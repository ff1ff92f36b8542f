"""Reading a pickle as inert data. Python's own reader would call what the file names. This only notes the names."""

import pickletools
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any

from cartpole_core.errors import LabError

MOST_INSTRUCTIONS = 2_000_000
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_TUPLE_SIZES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}


@dataclass(eq=False, repr=False)
class Call:
    """What the pickle would have called, which is a dotted name or another call. It never is."""

    function: Any
    arguments: Any
    state: Any = None
    items: dict[str, Any] | None = None  # if it is filled like a dict


@dataclass(eq=False, repr=False)
class Reference:
    """To data outside the pickle."""

    to: Any


def _set_items(target: Any, flat: list[Any]) -> None:
    """Keys become text, since hashing a stranger's nested tuple can take for ever."""
    if isinstance(target, Call):
        target.items = target.items or {}
        target = target.items
    for key, value in zip(flat[::2], flat[1::2], strict=True):
        target[str(key) if isinstance(key, str | int) else "?"] = value


def read_pickle(stream: IO[bytes], on_reference: Callable[[Reference], None] = lambda _: None) -> Any:
    """Dicts, lists (for tuples and sets too), plain values, `Call`s and `Reference`s. It reads to the pickle's end."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[int, Any] = {}

    def take(count: int | None = None) -> list[Any]:
        start = marks.pop() if count is None else len(stack) - count
        taken, stack[start:] = stack[start:], []
        return taken

    for number, (code, argument, _) in enumerate(pickletools.genops(stream)):
        if number > MOST_INSTRUCTIONS:
            raise LabError("It holds too much beside the weights, such as a replay buffer. Save the state dict alone.")
        match name := code.name:
            case "PROTO" | "FRAME" | "STOP":
                pass
            case "MARK":
                marks.append(len(stack))
            case "PUT" | "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                memo[len(memo) if argument is None else argument] = stack[-1]
            case "GET" | "BINGET" | "LONG_BINGET":
                stack.append(memo[argument])  # type: ignore[index]
            case "GLOBAL":
                stack.append(str(argument).replace(" ", "."))
            case "STACK_GLOBAL":
                stack.append(".".join(take(2)))
            case "REDUCE" | "NEWOBJ":
                stack.append(Call(*take(2)))
            case "BUILD":
                state = stack.pop()
                stack[-1].state = state
            case "BINPERSID":
                stack.append(Reference(stack.pop()))
                on_reference(stack[-1])
            case "EMPTY_DICT":
                stack.append({})
            case "SETITEM" | "SETITEMS":
                flat = take(2 if name == "SETITEM" else None)
                _set_items(stack[-1], flat)
            case "APPEND" | "APPENDS" | "ADDITEMS":
                items = take(1 if name == "APPEND" else None)
                if isinstance(stack[-1], list):
                    stack[-1] += items
            case "EMPTY_LIST" | "EMPTY_SET":
                stack.append([])
            case "TUPLE" | "FROZENSET" | "EMPTY_TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append(take(_TUPLE_SIZES.get(name)))
            case _ if name in _CONSTANTS or (code.arg and not code.stack_before and "EXT" not in name):
                stack.append(_CONSTANTS.get(name, argument))
            case _:
                raise ValueError(f"its pickle has the instruction {name}")
    return stack.pop()
