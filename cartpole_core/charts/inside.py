"""Charts of what a policy does through one episode, and of a linear rule's weights."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cartpole_core.analysis.step_table import Columns
from cartpole_core.charts.colours import BLUE, GREEN, ORANGE, PLAYER_COLOURS, RED
from cartpole_core.charts.figure import Figure, axis, figure, level, line, text
from cartpole_core.policies.forms import Network
from cartpole_core.policies.rule import rule_of
from cartpole_core.world.task import Task

OPINIONS = ("Chance of right", "Preference for right")


def strips_of(task: Task, tables: Mapping[str, Columns]) -> list[str]:
    """The columns that can be drawn."""
    known = [*(each.title for each in task.variables), "Push", *OPINIONS, "Expected return"]
    known += ["Reward"] * any(np.ptp(table["Reward"][:-1]) > 0 for table in tables.values())
    return [title for title in known if any(title in table for table in tables.values())]


def _strip_axis(task: Task, strip: str) -> tuple[str, dict[str, Any], list[float]]:
    """A strip's title, its scale, and the limits to mark on it."""
    if strip == "Push":
        return strip, {"tickvals": [0, 1], "ticktext": ["left", "right"], "range": [-0.3, 1.3]}, []
    if strip == "Chance of right":
        return strip, {"tickvals": [0, 0.5, 1], "tickformat": ".0%", "range": [-0.08, 1.08]}, []
    if any(each.title == strip and each.wraps for each in task.variables):
        return strip, {"tickvals": [-180, 0, 180], "range": [-190, 190]}, []
    limit = next((each.limit * each.scale for each in task.variables if each.title == strip and each.limit), None)
    if limit is None:
        return strip, {"nticks": 4}, []
    scale = {"range": [-1.25 * limit, 1.25 * limit], "tickvals": [-limit, 0, limit], "tickformat": ".3~g"}
    return f"{strip}, limit ±{limit:.3g}", scale, [-limit, limit]


def episode_chart(task: Task, tables: Mapping[str, Columns], strips: Sequence[str]) -> Figure:
    """A strip for each of some columns, with a line for each player, on one axis of steps."""
    traces, named = [], set()
    layout: dict[str, Any] = {"shapes": [], "annotations": []}
    for place, strip in enumerate(strips):
        suffix, top = str(place + 1) if place else "", 1 - place / len(strips)
        variable = next((each for each in task.variables if each.title == strip), None)
        for number, (player, table) in enumerate(tables.items()):
            if strip in table:
                group: dict[str, Any] = {"legendgroup": str(number), "showlegend": player not in named}
                trace = line(text(player), table["Step"], table[strip], PLAYER_COLOURS[number], 1.6, **group)
                trace |= {"yaxis": f"y{suffix}", "uid": f"strip{place}player{number}"}
                if strip == "Push":  # Players that agree would hide one another.
                    sides = np.array(["left", "right", ""])[np.nan_to_num(table[strip], nan=2).astype(int)].tolist()
                    trace |= {"y": table[strip] + 0.09 * (number - (len(tables) - 1) / 2), "text": sides}
                    trace |= {"hovertemplate": "%{text}", "line": trace["line"] | {"shape": "hv"}}
                elif variable and variable.wraps:  # From −180 to 180 is no swing through upright.
                    jumps = np.flatnonzero(np.abs(np.diff(table[strip])) > 180) + 1
                    trace |= {"x": np.insert(trace["x"], jumps, jumps), "y": np.insert(trace["y"], jumps, np.nan)}
                traces.append(trace)
                named.add(player)
        title, scale, limits = _strip_axis(task, strip)
        domain = [max(top - 1 / len(strips), 0), top - 0.25 / len(strips)]
        layout[f"yaxis{suffix}"] = scale | {"domain": domain, "fixedrange": True, "automargin": True, "zeroline": False}
        layout["shapes"] += [level(y, "", RED, suffix) for y in limits]
        if variable and variable.goal:
            title += ", goal in green"
            layout["shapes"] += [level(y * variable.scale, "", GREEN, suffix) for y in variable.goal]
        corner = {"xref": "paper", "x": 0, "yref": "paper", "y": domain[1], "yanchor": "bottom"}
        layout["annotations"].append({"text": title, "showarrow": False, "borderpad": 0, **corner})
    last = max(int(table["Step"][-1]) for table in tables.values())
    across = axis("Step", anchor=f"y{len(strips)}", range=[0, last], fixedrange=True)
    return figure(traces, across, layout.pop("yaxis"), showlegend=True, hoversubplots="axis", **layout)


def weights_chart(policy: Network) -> Figure:
    weights = rule_of(policy)
    bars = {
        "type": "bar",
        "x": ["Position", "Velocity", "Angle", "Spin", "Bias"],
        "y": weights,
        "marker": {"color": [ORANGE if weight >= 0 else BLUE for weight in weights]},
        "texttemplate": "%{y:.2f}",
        "textposition": "auto",
        "hoverinfo": "skip",
    }
    return figure([bars], axis(""), axis("Weight", zeroline=True))
