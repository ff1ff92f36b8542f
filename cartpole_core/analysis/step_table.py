"""An episode step by step, as the Replay page's charts, table and CSV all show it."""

from collections.abc import Mapping

import numpy as np

from cartpole_core.policies.episode import Episode
from cartpole_core.policies.forms import Policy, has_chances, has_values
from cartpole_core.policies.scores import right_chances, scores, values

Columns = dict[str, np.ndarray]


def step_table(policy: Policy, episode: Episode) -> Columns:
    """Row n is the state after n steps, the push made there and its reward. The last row has no push."""
    task, seen = episode.task, episode.observations
    titles = [each.title for each in task.variables]
    choices: Columns = {}
    if task.physics.sensor_noise:
        choices |= {f"Sensed: {title}": column for title, column in zip(titles, task.displayed(seen).T, strict=True)}
    choices |= {"Push": episode.actions, "Reward": episode.rewards, "Return so far": episode.rewards.cumsum()}
    if task.has_goal:
        choices["Score so far"] = episode.on_goal.cumsum()
    left, right = scores(policy, seen).T
    if has_chances(policy):
        choices["Chance of right"] = right_chances(policy, seen)
    else:
        choices["Preference for right"] = right - left
    if policy.meaning == "action values":
        choices |= {"Value of left": left, "Value of right": right}
    if has_values(policy):
        choices["Expected return"] = np.asarray(values(policy, seen))
    return {
        "Step": np.arange(episode.length + 1),
        **dict(zip(titles, task.displayed(episode.states).T, strict=True)),
        **{title: np.append(column, np.nan) for title, column in choices.items()},
    }


def joined(tables: Mapping[str, Columns]) -> dict[str, list[object]]:
    """Several players' tables as one, by step, with None where a player has no such number."""
    titles = list(dict.fromkeys(title for table in tables.values() for title in table))
    steps = np.concatenate([table["Step"] for table in tables.values()])
    order = np.argsort(steps, kind="stable")
    players = np.repeat(list(tables), [len(table["Step"]) for table in tables.values()])
    columns: dict[str, list[object]] = {"Player": players[order].tolist()}
    for title in titles:
        column = np.concatenate([table.get(title, np.nan * table["Step"]) for table in tables.values()])[order]
        columns[title] = [None if np.isnan(number) else number for number in column.tolist()]
    columns["Push"] = [None if push is None else "right" if push else "left" for push in columns["Push"]]
    return columns
