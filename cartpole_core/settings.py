"""Declaring and checking a setting.

Settings are `NamedTuple`s whose fields are `Annotated` with a `Setting`. Sliders, `--set`, links,
sweep ranges, stored JSON and the tables in the docs all derive from that one declaration, and the
tuple passes straight into a kernel.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeVar, get_args, get_type_hints

from cartpole_core.errors import LabError, unknown

Value = bool | int | float | str
Values = dict[str, Value]
Declared = TypeVar("Declared")

_ROUND_NUMBERS = (1, 1.5, 2, 3, 5, 7)
_MOST_STOPS = 200
_TRUTH = {"true": True, "yes": True, "on": True, "1": True}
_TRUTH |= {"false": False, "no": False, "off": False, "0": False}


@dataclass(frozen=True)
class Setting:
    """One setting. An `int` field with `choices` is a name outside and its index in a kernel."""

    label: str
    help: str
    low: float = 0
    high: float = 1
    log: bool = False
    choices: tuple[str, ...] = ()
    main: bool = False  # shown up front, not under Advanced
    # `fields` fills in the rest from the NamedTuple.
    name: str = ""
    kind: type = float
    default: Value = 0.0

    @property
    def is_number(self) -> bool:
        return self.kind is not bool and not self.choices

    @property
    def allowed(self) -> str:
        if self.choices:
            return f"one of {', '.join(self.choices)}"
        if self.kind is bool:
            return "true or false"
        noun = "a whole number" if self.kind is int else "a number"
        return f"{noun} from {self.low:,.10g} to {self.high:,.10g}"

    def check(self, value: object) -> Value:
        """`value`, which may be text, as this setting's own type."""
        checked = self._convert(value)
        if checked is None:
            raise LabError(f"{self.name} must be {self.allowed}, not {str(value)[:60]!r}.")
        return checked

    def allows(self, value: object) -> bool:
        return self._convert(value) is not None

    def _convert(self, value: object) -> Value | None:
        text = str(value).strip().lower()
        if self.choices:
            return next((choice for choice in self.choices if choice.lower() == text), None)
        if self.kind is bool:
            return _TRUTH.get(text)
        try:
            number = float(text)
        except ValueError:
            return None
        if not self.low <= number <= self.high:  # NaN ends here too
            return None
        if self.kind is int:
            return int(number) if number.is_integer() else None
        return number

    def describe(self) -> dict[str, Any]:
        """The declaration as JSON."""
        common = {"default": self.default, "label": self.label, "help": self.help}
        if self.choices:
            return common | {"type": "choice", "choices": list(self.choices)}
        if self.kind is bool:
            return common | {"type": "bool"}
        bounds = {"low": self.kind(self.low), "high": self.kind(self.high)}
        return common | bounds | {"type": self.kind.__name__, "log": self.log}


@cache
def fields(declaration: Any) -> dict[str, Setting]:
    """The settings that a NamedTuple class declares, by name."""
    found = {}
    for name, hint in get_type_hints(declaration, include_extras=True).items():
        kind, setting = get_args(hint)
        setting = replace(setting, name=name, kind=kind)
        found[name] = replace(setting, default=_outside(setting, declaration._field_defaults[name]))
    return found


def check_all(declared: Mapping[str, Setting], values: Mapping[str, object], kind: str = "setting") -> Values:
    """Every declared setting: checked where given, and the default where not."""
    for name in values:
        if name not in declared:
            raise unknown(kind, name, declared)
    return {name: setting.check(values.get(name, setting.default)) for name, setting in declared.items()}


def build(declaration: type[Declared], values: Mapping[str, object], kind: str = "setting") -> Declared:
    """A checked settings tuple. Types are exact, since `1` and `1.0` would compile twice."""
    declared = fields(declaration)  # type: ignore[arg-type]
    checked = check_all(declared, values, kind)
    return declaration(**{name: _inside(declared[name], value) for name, value in checked.items()})


def plain(settings: Any) -> Values:
    """A settings tuple as users and JSON see it."""
    return {
        name: _outside(setting, getattr(settings, name))
        for name, setting in fields(type(settings)).items()  # type: ignore[arg-type]
    }


def as_list(values: object) -> list[object]:
    """Several values, or one by itself: "25" is twenty-five, and not 2 and 5."""
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str | bytes) else [values]


def show(value: object) -> str:
    """A value as it is typed after `--set`, or a range."""
    if isinstance(value, tuple):
        return ",".join(map(show, value))
    return str(value).lower() if isinstance(value, bool) else str(value).removesuffix(".0")


def _outside(setting: Setting, value: Any) -> Value:
    if setting.choices and setting.kind is int:
        return setting.choices[value]
    return setting.kind(value)


def _inside(setting: Setting, value: Value) -> Value:
    return setting.choices.index(str(value)) if setting.choices and setting.kind is int else value


def spread(setting: Setting, low: float, high: float, count: int) -> list[Value]:
    """Up to `count` values from `low` to `high`, evenly spaced on the setting's own scale."""
    shares = [index / max(count - 1, 1) for index in range(count)]
    exact = [low * (high / low) ** s if setting.log else low + (high - low) * s for s in shares]
    rounded = [round(value) if setting.kind is int else float(f"{value:.3g}") for value in exact]
    return list(dict.fromkeys(setting.kind(min(max(value, low), high)) for value in rounded))


def log_stops(setting: Setting, *also: Any) -> list[Any]:
    """Round values across a setting's range; for a small whole number, powers of two as well."""
    powers = range(math.floor(math.log10(setting.low)), math.ceil(math.log10(setting.high)) + 1)
    stops = {float(f"{digits}e{power}") for power in powers for digits in _ROUND_NUMBERS}
    if setting.kind is int:
        stops = {stop for stop in stops if stop.is_integer()}
        stops |= {2**power for power in range(13) if setting.high <= 4096}
    stops |= {setting.low, setting.high, float(setting.default), *also}
    return sorted({setting.kind(stop) for stop in stops if setting.low <= stop <= setting.high})


def slider_stops(setting: Setting, *also: Any) -> list[Any]:
    """The values that a slider passes through. A wide range of whole numbers has none, and is only typed."""
    width = setting.high - setting.low
    if setting.log:
        return log_stops(setting, *also)
    if setting.kind is int:
        return list(range(int(setting.low), int(setting.high) + 1)) if width <= _MOST_STOPS else []
    step = 10.0 ** math.floor(math.log10(width / 99))
    step = min(step, 0.005) if setting.high <= 1 else step  # Discounts and decays live in the last hundredth.
    step *= 5 if width / step > 2.5 * _MOST_STOPS else 1
    inside = (round(place * step, 9) for place in range(math.ceil(setting.low / step), int(setting.high / step) + 1))
    return sorted({*map(float, (setting.low, setting.high, *also)), *(each for each in inside if each <= setting.high)})
