"""A policy map as the player draws it. Plotly would be too slow to redraw it as an episode plays."""

import base64
import json
from typing import Any

import numpy as np
from plotly.colors import sequential

from cartpole_core.analysis.policy_map import PolicyMap
from cartpole_core.policies.forms import Network
from cartpole_core.world.task import Variable

_LEFT, _RIGHT, _TIE = "#2f6fdd", "#e8710a", "#d4d7dd"
_COLOURS: dict[str, list[tuple[float, str]]] = {
    "chance": [(0, _LEFT), (0.5, "#eef0f3"), (1, _RIGHT)],
    "preference": [(0, _LEFT), (0.5, "#c3d8fa"), (0.5, "#fbd9b5"), (1, _RIGHT)],
    "value": [(place / 9, colour) for place, colour in enumerate(sequential.Viridis)],
}
_PRODUCTS_A_REQUEST, MOST_SLICES = 300_000_000, 20


def _packed(numbers: np.ndarray) -> str:
    return base64.b64encode(np.asarray(numbers, "<f4").tobytes()).decode()


def _shares(view: PolicyMap, side: int, numbers: Any) -> Any:
    """From 0 at one edge of the map to 1 at the other."""
    return (numbers / view.reach(view.axes[side]) + 1) / 2


def _reading(variable: Variable, number: float) -> str:
    name, _, unit = variable.title.removesuffix(")").partition(" (")
    return f"{name.lower()} {number * variable.scale:+z.{2 if variable.scale == 1 else 1}f} {unit}".replace(" °", "°")


def _opinion(view: PolicyMap, here: float, is_over: bool) -> str:
    if view.quantity == "value":
        return f"it expects a return of {here:,.1f}"
    if view.quantity == "chance":
        return f"{here:.0%} chance of pushing right"
    pushes = "would push" if is_over else "pushes"
    return "a tie, which goes to the right" if here == 0 else f"it {pushes} {'right' if here > 0 else 'left'}"


def slice_picture(view: PolicyMap, step: int) -> dict[str, Any]:
    found, variables, here = view.slice_at(step), view.episode.task.variables, view.seen[step]
    rest = " and ".join(_reading(each, here[k]) for k, each in enumerate(variables) if k not in view.axes)
    return {
        "step": step,
        "x": _packed(_shares(view, 0, found.x)),
        "y": _packed(_shares(view, 1, found.y)),
        "z": _packed(found.z),
        "here": found.here,
        "where": f"Map at {rest}.",
        "opinion": f"Ring, step {step}: {_opinion(view, found.here, step == view.episode.length)}.",
    }


def slices_json(view: PolicyMap, steps: list[int]) -> str:
    return json.dumps([slice_picture(view, step) for step in steps], allow_nan=False)


def _axis(view: PolicyMap, side: int) -> dict[str, Any]:
    place = view.axes[side]
    variable = view.episode.task.variables[place]
    tick = float(f"{0.7 * view.reach(place) * variable.scale:.1g}")
    tick = tick if tick < 0.9 * view.reach(place) * variable.scale else tick / 2
    tick = 90 if variable.wraps else tick
    return {
        "title": variable.title,
        "wraps": variable.wraps,
        "goal": [_shares(view, side, edge) for edge in variable.goal or ()],
        "ticks": [(_shares(view, side, at / variable.scale), f"{at:g}") for at in (-tick, 0, tick)],
        "cuts": _shares(view, side, view.cuts(place)).tolist(),
        "path": _packed(_shares(view, side, view.seen[:, place])),
    }


def map_picture(view: PolicyMap) -> dict[str, Any]:
    """With its first slice. The player asks for the others as it needs them."""
    low, high = view.span
    ends = {
        "chance": ["surely left", "surely right"],
        "preference": ["pushes left", "pushes right"],
        "value": [f"expects {low:,.1f}", f"{high:,.1f}"],
    }
    weights = len(view.policy.parameters) if isinstance(view.policy, Network) else 1
    return {
        "title": "Value map" if view.quantity == "value" else "Policy map",
        "across": _axis(view, 0),
        "up": _axis(view, 1),
        "span": [low, high],
        "colours": _COLOURS[view.quantity],
        "tie": _TIE if view.quantity == "preference" else None,
        "ends": ends[view.quantity],
        "first": slice_picture(view, 0),
        "slices_a_request": min(max(_PRODUCTS_A_REQUEST // (view.points_a_side**2 * weights), 1), MOST_SLICES),
    }


def map_meaning(*views: PolicyMap) -> str:
    colour = {
        "value": "The map shows the return that it expects from each state.",
        "chance": "The map shows its chances in each state, and pale is a coin flip.",
        "preference": "The map shows its push in each state, and stronger colour a stronger preference.",
    }
    quantities, task = {each.quantity for each in views}, views[0].episode.task
    meaning = colour[views[0].quantity] if len(quantities) == 1 else "Each map's key says what its colours mean."
    sensed = " as its noisy sensors read it" * bool(task.physics.sensor_noise)
    goal = ", and green lines bound the goal" * any(task.variables[each].goal is not None for each in views[0].axes)
    return f"{meaning} The line is the episode's path{sensed}{goal}."
