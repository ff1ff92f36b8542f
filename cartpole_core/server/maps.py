"""Slices of a policy map, worked out when the player asks for them."""

import secrets
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

if TYPE_CHECKING:
    from cartpole_core.analysis.policy_map import PolicyMap

PATH = "lab/maps/{token}"
# A map lives as long as a session, or a page's cache, holds it.
_maps: "WeakValueDictionary[str, PolicyMap]" = WeakValueDictionary()


def address_of(view: "PolicyMap") -> str:
    token = secrets.token_urlsafe(16)
    _maps[token] = view
    return PATH.format(token=token)


def serve(request: Request) -> Response:
    from cartpole_core.charts.maps import MOST_SLICES, slices_json
    from cartpole_core.jobs.side_processes import side_processes

    view, steps = _maps.get(request.path_params["token"]), request.query_params.get("steps", "").split(",")
    are_steps = len(steps) <= MOST_SLICES and all(each.isdecimal() and len(each) < 9 for each in steps)
    if view is None or not are_steps or max(map(int, steps)) > view.episode.length:
        return PlainTextResponse("There is no such map.", 404)
    return Response(side_processes.compute(slices_json, view, [*map(int, steps)]), media_type="application/json")
