"""A control for one part of the set-up, which a challenge may lock."""

from collections.abc import Callable
from functools import partial
from typing import Any

from cartpole_core.settings import Setting, Value
from cartpole_core.ui.session import session
from cartpole_core.ui.widgets.controls import control


def is_free(name: str) -> bool:
    """`name` is a part of the address, or the start of several."""
    challenge = session().train.challenge
    return challenge is None or challenge.frees(name)


def changer(name: str, resets: tuple[str, ...] = ()) -> Callable[[Any], None]:
    return partial(session().train.change, name, resets=resets)


def setup_control(
    setting: Setting, value: Value, prefix: str = "", usual: Value | None = None, owner: str = ""
) -> None:
    if is_free(name := prefix + setting.name):
        control(setting, value, f"setup {owner} {name}", changer(name), usual)
