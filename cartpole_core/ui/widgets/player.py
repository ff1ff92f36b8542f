"""The player of episodes and of their policy maps, a browser component."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import streamlit as st

from cartpole_core.analysis.policy_map import PolicyMap, telling_axes
from cartpole_core.charts.maps import map_picture
from cartpole_core.policies.episode import Episode
from cartpole_core.policies.forms import from_bytes
from cartpole_core.server import maps
from cartpole_core.server.frames import FRAMES_A_SHEET, scenery_of, sheets_of
from cartpole_core.ui.widgets.layout import static
from cartpole_core.ui.widgets.plot import Handler, on_event
from cartpole_core.world.task import TIME_LIMIT

MAP_KINDS = {False: "Policy: what it does", True: "Value: what it expects"}


class Clip(NamedTuple):
    label: str
    episode: Episode
    map: PolicyMap | None = None
    colour: str = ""  # of its lines in a chart nearby


@lru_cache(maxsize=128)
def map_of(policy: bytes, episode: Episode, axes: tuple[int, int] | None = None, value: bool = False) -> PolicyMap:
    read = from_bytes(policy)
    return PolicyMap(read, episode, axes or telling_axes(read), value)


@lru_cache(maxsize=128)
def _map_data(view: PolicyMap) -> dict[str, Any]:
    return map_picture(view) | {"url": maps.address_of(view)}


@lru_cache(maxsize=128)
def _frames_data(episode: Episode) -> dict[str, Any]:
    sheets = sheets_of(episode.task, episode.states)
    return {
        "identity": hashlib.sha256(repr(sheets).encode()).hexdigest()[:16],
        "length": episode.length,
        "ending": episode.ending,
        "passed": episode.score >= episode.task.pass_mark and episode.ending == TIME_LIMIT,
        "scores": [0, *episode.on_goal.cumsum().tolist()] if episode.task.has_goal else None,
        "scenery": scenery_of(episode.task),
        "sheets": sheets,
    }


def screen_component(*names: str) -> Any:
    """A component that shows frames. The last of its scripts names it."""
    script = "".join(static(f"{name}.js") for name in ("screen", *names))
    return st.components.v2.component(f"lab_{names[-1]}", js=script, css=static("screen.css"))


def player(
    clips: Sequence[Clip],
    key: str,
    *,
    choice: object = None,
    loop: bool = True,
    start_at: int = 0,
    on_shove: Handler | None = None,
    speed: float = 1,
    captions: Sequence[str] = (),
) -> None:
    """Plays episodes in step.

    New episodes take over at once, unless `choice` is given and unchanged: then they wait their turn, and only
    their maps show at once.
    """
    st.session_state[f"{key} maps"] = [each.map for each in clips]  # so that the browser can go on asking for slices
    identity = repr([(each.label, _frames_data(each.episode)["identity"]) for each in clips])
    data = {
        "id": identity,
        "choice": identity if choice is None else str(choice),
        "clips": [
            _frames_data(episode) | {"label": label, "colour": colour, "map": view and _map_data(view)}
            for label, episode, view, colour in clips
        ],
        "loop": loop,
        "start_at": start_at,
        "can_shove": on_shove is not None,
        "frames_a_sheet": FRAMES_A_SHEET,
        "captions": captions,
        "speed": speed,
    }
    screen_component("map", "player")(key=key, data=data, on_shove_change=on_event(key, "shove", on_shove))
