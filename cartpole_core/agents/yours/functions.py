"""An agent that is a function in the caller's own program, as in a notebook. It is pickled for its process."""

import inspect
import io
import sys
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import cloudpickle
import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv

from cartpole_core.agents.contract import Agent
from cartpole_core.agents.yours.adapter import Code, learn_in_child
from cartpole_core.agents.yours.declarations import checked_setting, declaration
from cartpole_core.agents.yours.loader import DEFAULT_BUDGET
from cartpole_core.errors import LabError

_WIDEST = 10**14


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        """A CartPole that an earlier cell made becomes a counted one."""
        return (gymnasium.make, ("CartPole-v1",)) if isinstance(value, CartPoleEnv) else super().reducer_override(value)


def _declared(name: str, value: object) -> dict[str, Any]:
    """What a file's SETTINGS would say, had it no limits."""
    if isinstance(value, bool | str):
        return {"default": value, "choices": [value] * isinstance(value, str)}
    if not isinstance(value, Real):
        raise LabError(
            f"The setting {name} must be a number, a word, True or False. A function can close over the rest."
        )
    return {"default": int(value) if isinstance(value, Integral) else float(value), "low": -_WIDEST, "high": _WIDEST}


def agent_of(learn: Callable[..., Any], settings: Mapping[str, object]) -> Agent:
    """Its key ends in brackets, so that it hides no file's."""
    inner = inspect.unwrap(learn.func if isinstance(learn, partial) else learn)
    key = f"{getattr(inner, '__name__', 'learn')}()"
    try:
        inspect.signature(learn).bind("env", "settings", "rng")
    except (TypeError, ValueError):
        raise LabError(f"{key} must take three arguments: env, settings and rng.") from None
    try:
        _Pickler(pickled := io.BytesIO()).dump(learn)
    except Exception as error:
        raise LabError(f"{key} uses something that cannot be sent to another process: {error}.") from error
    path = Path(inner.__code__.co_filename if inspect.isfunction(inner) else key)
    code = Code(
        path,
        pickled.getvalue(),
        key,
        uses_torch="torch" in sys.modules,  # What it calls may use PyTorch, and that does not show in the pickle.
        search_path=[str(Path(each).absolute()) for each in sys.path],
    )
    declared = {
        name: checked_setting(name, _declared(name, value), place)
        for place, (name, value) in enumerate(settings.items())
    }
    # Of a function that was imported, the pickle holds only the name.
    source = code.source + (path.read_bytes() if inner.__module__ != "__main__" and path.is_file() else b"")
    summary = "A function in a notebook or a program."
    return Agent(
        key, key, summary, declaration(declared), partial(learn_in_child, code), DEFAULT_BUDGET, your_source=source
    )
