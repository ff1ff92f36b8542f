"""The settings that a user's agent declares, checked, and made into what a built-in agent has."""

import keyword
from collections import namedtuple
from typing import Annotated, Any

from cartpole_core.errors import LabError, unknown
from cartpole_core.settings import Setting

_PARTS = ("default", "low", "high", "log", "choices", "label", "help")
_UP_FRONT = 4


def checked_setting(name: Any, parts: Any, place: int) -> Setting:
    if not (isinstance(name, str) and name.isidentifier()) or keyword.iskeyword(name) or name[0] == "_":
        raise LabError(f"{name!r} cannot be a setting's name. Use one like learning_rate.")
    if not isinstance(parts, dict) or not isinstance(parts.get("default"), int | float | str):
        raise LabError(f'The setting {name} needs a "default": a number, True or False, or a choice.')
    for part in parts.keys() - set(_PARTS):
        raise unknown(f"part of the setting {name} called", part, _PARTS)
    kind, choices = type(parts["default"]), parts.get("choices", ())
    low, high = (parts.get("low"), parts.get("high")) if kind in (int, float) else (0, 1)
    if not (isinstance(low, int | float) and isinstance(high, int | float) and -1e15 < low < high < 1e15):
        raise LabError(f'The setting {name} needs a "low" and a higher "high".')
    if parts.get("log") and low <= 0:
        raise LabError(f'The setting {name} is on a log scale, so its "low" must be above 0.')
    if not isinstance(choices, list | tuple) or (kind is str) != bool(choices):
        raise LabError(f'The setting {name} needs "choices", a list of words, exactly if its default is a word.')
    if kind is int and float in (type(low), type(high)):
        kind = float
    setting = Setting(
        str(parts.get("label", name.replace("_", " ").capitalize())),
        str(parts.get("help", f"settings.{name}")),
        low,
        high,
        bool(parts.get("log")),
        tuple(map(str, choices)),
        place < _UP_FRONT,
        name,
        kind,
        parts["default"],
    )
    setting.check(setting.default)
    return setting


def declaration(settings: dict[str, Setting]) -> Any:
    """The NamedTuple that a built-in agent would have written."""
    defaults = [setting.check(setting.default) for setting in settings.values()]
    declared = namedtuple("Settings", settings, defaults=defaults)  # type: ignore[misc]
    declared.__annotations__ = {name: Annotated[each.kind, each] for name, each in settings.items()}
    return declared
