"""Policy maps, the step table and stress cells say what really happened."""

import numpy as np
import pytest

import cartpole_core as lab
from cartpole_core.analysis.policy_map import PolicyMap, telling_axes
from cartpole_core.analysis.replays import Start, replay, scores_of, typical_episode
from cartpole_core.analysis.step_table import joined, step_table
from cartpole_core.analysis.stress import USUAL_RANGES, StressMap, axis_values, telling_episode
from cartpole_core.charts.inside import episode_chart
from cartpole_core.charts.maps import map_meaning, map_picture, slice_picture
from cartpole_core.charts.stressing import stress_chart
from cartpole_core.policies.forms import linear_rule, to_bytes
from cartpole_core.settings import fields, plain
from cartpole_core.world.task import Physics, Task

LEANER = linear_rule([0, 0, 1, 0, 0])


def episode_of(policy, **physics):
    return replay(to_bytes(policy), Task.checked("v1", physics), Start.new(0, 0))


def colour_at(view, step):
    """As the player draws it: straight lines between the knots."""
    found, (x, y) = view.slice_at(step), view.seen[step, list(view.axes)]
    return np.interp(y, found.y, [np.interp(x, found.x, row) for row in found.z])


def test_the_map_of_a_rule_is_its_own_plane_through_the_present_state():
    policy = linear_rule([5, 3, 2, 1, 0])
    episode = episode_of(policy)
    found, (position, velocity, _, _) = PolicyMap(policy, episode, (2, 3)).slice_at(7), episode.observations[7]
    np.testing.assert_allclose(found.z, 5 * position + 3 * velocity + 2 * found.x + found.y[:, None], atol=1e-5)


@pytest.mark.parametrize("agent", ["ppo", "q-table", "boxes"])
def test_the_colour_under_the_ring_is_the_push_at_every_step(agent):
    experiment = lab.train(agent, seeds=1, steps=20_000, physics={"sensor_noise": 0.01}, judge="greedy")
    policy = lab.policy(experiment)
    episode = typical_episode(to_bytes(policy), experiment.recipe, 0)
    view = PolicyMap(policy, episode, (2, 3))
    even = 0.5 if view.quantity == "chance" else 0
    assert [colour_at(view, step) >= even for step in range(episode.length)] == list(episode.actions)
    assert "noisy sensors" in map_meaning(view)


def test_a_map_shows_ties_chances_and_values_as_what_they_are():
    coin, table = lab.policy(lab.train("random", seeds=1)), lab.policy(lab.train("q-table", seeds=1, steps=500))
    assert "50% chance" in slice_picture(PolicyMap(coin, episode_of(coin), (2, 3)), 0)["opinion"]
    assert "a tie" in slice_picture(PolicyMap(linear_rule([0] * 5), episode_of(coin), (2, 3)), 0)["opinion"]
    values = PolicyMap(table, episode_of(table), (2, 3), wants_value=True)
    assert (map_picture(values)["title"], "expects" in map_meaning(values)) == ("Value map", True)
    assert "push" not in map_meaning(values) + map_picture(values)["first"]["opinion"]


def test_a_map_opens_on_variables_that_the_policy_heeds():
    assert telling_axes(LEANER) == telling_axes(linear_rule([0] * 5)) == (2, 3)
    assert telling_axes(linear_rule([0, -1, 0, 0, 0])) == (1, 2)


def test_the_step_table_is_the_charts_own_numbers_with_the_failing_state():
    episode = episode_of(LEANER, sensor_noise=0.02)
    table = step_table(LEANER, episode)
    [angle] = episode_chart(episode.task, {"a": table}, ["Angle (°)"])["data"]
    assert list(angle["x"]) == list(table["Step"]) == list(range(episode.length + 1))
    np.testing.assert_allclose(angle["y"], np.degrees(episode.states[:, 2]))
    np.testing.assert_allclose(table["Sensed: Angle (°)"][:-1], np.degrees(episode.observations[:, 2]), rtol=1e-6)
    assert abs(table["Angle (°)"][-1]) > 12 > np.abs(table["Angle (°)"][:-1]).max()
    assert joined({"a": table})["Push"][-1] is None


def test_joined_tables_name_each_players_rows():
    coin = lab.policy(lab.train("random", seeds=1))
    tables = {name: step_table(each, episode_of(each)) for name, each in (("rule", LEANER), ("coin", coin))}
    columns = joined(tables)
    assert (columns["Player"][:4], columns["Step"][:4]) == (["rule", "coin"] * 2, [0, 0, 1, 1])
    assert columns["Chance of right"][:2] == [None, 0.5]
    assert len(columns["Player"]) == sum(len(each["Step"]) for each in tables.values())


@pytest.mark.parametrize("name", USUAL_RANGES)
@pytest.mark.parametrize("count", [9, 15, 60])
def test_a_stress_axis_holds_the_trained_value_and_its_double(name, count):
    trained, (low, high) = plain(Physics())[name], USUAL_RANGES[name]
    values = axis_values(fields(Physics)[name], low, high, count, trained)
    assert {trained, 2 * trained} <= set(values)
    assert values == sorted(set(values))
    assert low <= values[0] < values[-1] <= high


def test_a_failing_cell_replays_a_failure_even_if_most_of_its_episodes_last():
    policy, task = to_bytes(linear_rule([0, 0, 1, 1, 0])), Task.checked("v1", {"track_limit": 2.0})
    scores = scores_of(policy, task, Start(0))
    assert (np.median(scores), scores.mean() < 475) == (500, True)
    assert replay(policy, task, telling_episode(policy, task, Start(0), False).start).score < 475


def test_a_stress_chart_marks_passes_and_nothing_outside_itself():
    study = StressMap(linear_rule([0.1, 0.5, 5, 1, 0]), Task(), False, 0, {"force": [0.1, 10], "gravity": [5, 6]}, 10)
    study.work()
    heat, passes = stress_chart(study, [50, 5])["data"]
    assert (list(passes["x"]), heat["text"][0][0].endswith("fails")) == ([10, 10], True)
