"""Checking what the API is given. A slip with one meaning is accepted, and any other is explained."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from numbers import Integral
from os import PathLike
from typing import Any, TypeVar, cast

from cartpole_core.errors import LabError, unknown
from cartpole_core.experiments.kinds import Experiment
from cartpole_core.jobs.job import Job
from cartpole_core.policies.forms import Network, Table

Named = Experiment | Job | Mapping[str, Any] | str  # an experiment, its job, its document or its id
Settings = Mapping[str, object] | None
OnProgress = Callable[[Experiment], None] | None
Function = TypeVar("Function", bound=Callable[..., Any])

_TEXTS = ("key", "preset", "task", "name", "objective", "scheduler", "column", "step_column", "activation", "network")
# By an argument's name: its kinds, and those in words. A setting's own declaration checks the rest.
_KINDS: dict[str, tuple[Any, str]] = {
    **dict.fromkeys((*_TEXTS, "render_mode"), (str, "text")),
    **dict.fromkeys(("settings", "physics"), (Mapping, 'a dict of names and values, such as {"name": 0.1}')),
    **dict.fromkeys(("grid", "vary"), (Mapping, 'a dict of names and their values, such as {"force": [5, 10]}')),
    **dict.fromkeys(("path", "paths"), (str | PathLike, "a file's path")),
    **dict.fromkeys(("erase", "as_seeds", "endurance"), (bool, "True or False")),
    **dict.fromkeys(("seed", "step"), (Integral, "a whole number")),
    "agent": (str | Callable, 'a key such as "ppo", or a function learn(env, settings, rng)'),
    "over": (Iterable, 'a list of settings, or a dict of their ranges, such as {"population": [5, 50]}'),
    "randomise": (Mapping, 'a dict of names and ranges, such as {"force": (5, 20)}'),
    "reward": (Mapping | str, 'a preset\'s name, or a dict of weights, such as {"fall": -1}'),
    "policy": (Network | Table, "a policy, such as lab.policy(experiment)"),
    "on_progress": (Callable, "a function"),
}


def id_of(experiment: object) -> str:
    found = experiment.get("id") if isinstance(experiment, Mapping) else getattr(experiment, "id", experiment)
    if not isinstance(found, str):
        raise LabError(f"An experiment or its id is needed, not {_described(experiment)}.")
    return found


def _described(value: object) -> str:
    return repr(value)[:60] if isinstance(value, str | int | float | None) else f"a {type(value).__name__}"


def _check(name: str, value: object, parameter: inspect.Parameter) -> None:
    if name not in _KINDS or (value is None and parameter.default is None):
        return
    kinds, words = _KINDS[name]
    is_first_seed = name == "seed" and parameter.default is not None  # a setting, which may come as text
    if not (is_first_seed or isinstance(value, kinds)):
        raise LabError(f"{name} must be {words}, not {_described(value)}.")


def _flattened(values: Iterable[object]) -> tuple[object, ...]:
    """Several may come in a list, or from a generator such as Path.glob."""
    several = (
        each if isinstance(each, Iterable) and not isinstance(each, str | bytes | Mapping) else [each]
        for each in values
    )
    return tuple(each for part in several for each in part)


def checked_like(other: Callable[..., Any] | None, but: str = "") -> Callable[[Function], Function]:
    """For a function whose further keywords are those of `other`."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        theirs = inspect.signature(other).parameters if other else {}
        known = {name: each for name, each in {**theirs, **signature.parameters}.items() if name != but}
        keywords = [name for name, each in known.items() if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        takes_any = not other and any(each.kind is each.VAR_KEYWORD for each in known.values())

        @wraps(function)
        def call(*arguments: object, **options: object) -> Any:
            for name in () if takes_any else options.keys() - keywords:
                hint = f' An agent\'s own go in settings={{"{name}": ...}}.' * ("settings" in known)
                raise LabError(f"{unknown(f'option of {function.__name__} called', name, keywords)}{hint}")
            try:
                bound = signature.bind(*arguments, **options)
            except TypeError as error:
                raise LabError(f"{function.__name__}: {error}. It takes {', '.join(known)}.") from None
            for name, value in (dict(bound.arguments) | options).items():
                if name in known and known[name].kind is inspect.Parameter.VAR_POSITIONAL:
                    bound.arguments[name] = _flattened(bound.arguments[name])
                    for each in bound.arguments[name]:
                        _check(name, each, known[name])
                elif name in known:
                    _check(name, value, known[name])
            return function(*bound.args, **bound.kwargs)

        return cast(Function, call)

    return decorate


def checked(function: Function) -> Function:
    return checked_like(None)(function)
