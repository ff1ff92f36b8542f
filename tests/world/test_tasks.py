"""Parking and swinging up, designed rewards, and practice under other conditions."""

import math

import gymnasium
import numpy as np
import pytest
from scipy import stats

from cartpole_core.errors import LabError
from cartpole_core.policies.episode import record
from cartpole_core.policies.forms import linear_rule
from cartpole_core.world import cartpole, render
from cartpole_core.world.env import make_env, restart, step, take_episodes
from cartpole_core.world.gym_bridge import make_gym_env
from cartpole_core.world.physics import advance, sine_and_cosine, world_of
from cartpole_core.world.practice import Practice, checked_ranges
from cartpole_core.world.rewards import Reward, formula
from cartpole_core.world.task import OFF_TRACK, TASKS, TIME_LIMIT, VARIABLE_PHYSICS, Physics, Task

EVERY_TERM = Reward(0.5, 2, 3, -0.7, -1.1, -0.2, -13)


def test_the_sine_holds_through_many_turns():
    for angle in np.linspace(-40, 40, 4001):
        assert sine_and_cosine(angle) == pytest.approx((math.sin(angle), math.cos(angle)), abs=1e-13)


def test_whole_turns_and_fast_spins_are_gymnasiums():
    world, env, rng = world_of(Task("swing-up")), gymnasium.make("CartPole-v1").unwrapped, np.random.default_rng(0)
    env.theta_threshold_radians = math.inf
    for _ in range(3000):
        state = rng.uniform(-1, 1, 4) * [2.4, 5, 30, 60]
        env.state, env.steps_beyond_terminated, action = state.copy(), None, int(rng.integers(2))
        terminated, ours = env.step(action)[2], advance(world, tuple(state), 2.0 * action - 1)
        env.state[2] = math.remainder(env.state[2], math.tau)
        np.testing.assert_allclose(ours, env.state, rtol=0, atol=1e-12)
        assert cartpole.end(world, ours) == terminated


@pytest.mark.parametrize(
    ("task", "state", "is_on_goal", "has_ended"),
    [
        ("park", (0.76, 0, 0.2, 0), True, False),
        ("park", (0.74, 0, 0, 0), False, False),
        ("park", (1.26, 0, 0.21, 0), False, True),
        ("swing-up", (2.3, 0, -0.2, 9), True, False),
        ("swing-up", (0, 0, 0.21, 0), False, False),
        ("swing-up", (-2.41, 0, 3, 0), False, True),
    ],
)
def test_goals_and_endings(task, state, is_on_goal, has_ended):
    world, state = world_of(Task(task)), tuple(map(float, state))
    assert (cartpole.on_goal(world, state), cartpole.end(world, state)) == (is_on_goal, has_ended)
    assert (Task(task).ending(state) != TIME_LIMIT) == has_ended


def test_each_term_of_the_reward_by_hand():
    world, after = world_of(Practice("park", Physics(target=-1), EVERY_TERM)), (-0.8, -3.0, -math.pi / 3, 0.0)
    expected = 0.5 + 2 + 3 * 0.75 - 0.7 * math.pi / 3 - 1.1 * 0.2 - 0.2 * 3 - 13
    assert cartpole.reward(world, after, 0, after) == pytest.approx(expected)
    assert formula(Task("park").reward) == "alive + on_goal − 0.5 × distance"


@pytest.mark.parametrize("name", TASKS)
def test_kernels_and_real_gymnasium_pay_and_score_alike(name):
    ranges = checked_ranges({"pole_length": [0.5, 2], "gravity": [5, 15], "action_delay": [0, 2]})
    task = Practice(name, Physics(target=0.2) if name == "park" else Physics(), EVERY_TERM, ranges, 120)
    rng, pushes, bridge = np.random.default_rng(5), np.random.default_rng(1), make_gym_env(task)
    env, seen, scores = make_env(task, rng), bridge.reset(seed=5)[0], [0]
    for _ in range(1500):
        np.testing.assert_allclose(env.observation[0], seen, atol=1e-5)
        outcome = step(env, 0, action := int(pushes.integers(2)), rng)
        seen, *theirs, info = bridge.step(action)
        assert outcome == pytest.approx(tuple(theirs), abs=1e-8)
        scores[-1] += info["on_goal"]
        if any(outcome[1:]):
            seen, scores = bridge.reset()[0], [*scores, 0]
    assert take_episodes(env)[:, 2].tolist() == scores[:-1]


def test_a_noisy_angle_is_wrapped_too():
    task = Task.checked("swing-up", {"sensor_noise": 0.5})
    episode, bridge = record(linear_rule([0, 0, 0, 0, 1]), task, np.random.SeedSequence(0)), make_gym_env(task)
    assert np.abs(episode.observations[:, 2]).max() <= np.float32(math.pi)
    assert cartpole.observation(world_of(task), 2, 3.0, 0.5) == pytest.approx(3.5 - math.tau)
    assert abs(episode.states[0, 2]) > math.pi - 0.05
    assert all(bridge.observation_space.contains(bridge.reset(seed=seed)[0]) for seed in range(30))
    assert episode.ending == OFF_TRACK


def test_lengths_are_drawn_by_ratio_and_delays_as_whole_numbers():
    ranges = checked_ranges({"pole_length": [4, 0.25], "gravity": [0, 20], "action_delay": [1, 3]})
    env, drawn = make_env(Practice(drawn=ranges), rng := np.random.default_rng(0)), []
    for _ in range(3000):
        restart(env, 0, rng)
        drawn.append(env.physics[0].copy())
    columns = dict(zip(VARIABLE_PHYSICS, np.transpose(drawn), strict=True))
    assert stats.kstest(columns["pole_length"], stats.loguniform(0.25, 4).cdf).pvalue > 0.01
    assert stats.kstest(columns["gravity"], stats.uniform(0, 20).cdf).pvalue > 0.01
    assert np.bincount(columns["action_delay"].astype(int)) == pytest.approx([0, 1000, 1000, 1000], abs=100)
    assert set(columns["force"]) == {10}


@pytest.mark.parametrize(
    ("task", "physics", "cause"),
    [("v1", {"target": 0.5}, "Only the task park"), ("park", {"target": 3}, "off a track")],
)
def test_a_target_that_cannot_count_is_refused(task, physics, cause):
    with pytest.raises(LabError, match=cause):
        Task.checked(task, physics)


@pytest.mark.parametrize("physics", [{}, {"pole_length": 6}, {"track_limit": 30}])
def test_a_swinging_pole_stays_in_the_picture(physics):
    task = Task.checked("swing-up", physics)
    camera = render.camera_for(task)
    for angle in (0, math.pi / 2, math.pi):
        frame = render.frame(camera, task.physics.track_limit, angle)
        rows, columns = np.nonzero((frame != render.empty_frame(camera)).any(axis=2))
        assert 140 < rows.min() < rows.max() < render.HEIGHT - 1  # The player shows rows 140 to 400.
        assert columns.max() < render.WIDTH - 1


@pytest.mark.parametrize(("name", "row"), [("park", 315), ("swing-up", 230)])
def test_the_goal_is_drawn_where_it_is(name, row):
    env, camera = make_gym_env(Task(name), "rgb_array"), render.camera_for(Task(name))
    position = env.reset(seed=0)[0][0]
    red, green, _ = env.render()[row].T.astype(int)
    assert np.flatnonzero(green > red + 20).mean() == pytest.approx(camera.column(Task(name).target or position), abs=2)
