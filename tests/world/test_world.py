import math
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest

from cartpole_core.agents import ppo
from cartpole_core.policies.episode import record
from cartpole_core.policies.forms import linear_rule
from cartpole_core.world import render
from cartpole_core.world.cartpole import end
from cartpole_core.world.env import MAX_CHUNK_STEPS, make_env, step, take_episodes
from cartpole_core.world.gym_bridge import make_gym_env
from cartpole_core.world.physics import advance, world_of
from cartpole_core.world.task import FELL_RIGHT, Task

CHANGED = {"gravity": 3.7, "cart_mass": 2.5, "pole_mass": 0.8, "pole_length": 2.6, "force": 17, "track_limit": 1.1}


def gymnasium_with(physics):
    env = gymnasium.make("CartPole-v1", render_mode="rgb_array").unwrapped
    if physics:
        env.gravity, env.masscart, env.masspole, env.length, env.force_mag = 3.7, 2.5, 0.8, 1.3, 17
        env.total_mass, env.polemass_length, env.x_threshold = 3.3, 0.8 * 1.3, 1.1
        env.theta_threshold_radians = math.radians(physics.get("angle_limit", 12))
    return env


@pytest.mark.parametrize("physics", [{}, CHANGED, CHANGED | {"angle_limit": 90}])
def test_one_step_is_gymnasiums(physics):
    world, env, rng = world_of(Task.checked("v1", physics)), gymnasium_with(physics), np.random.default_rng(0)
    for _ in range(2000):
        state = rng.uniform(-1, 1, 4) * [world.terms.track_limit, 3, world.terms.angle_limit, 4]
        env.state, env.steps_beyond_terminated, action = state.copy(), None, int(rng.integers(2))
        terminated = env.step(action)[2]
        ours = advance(world, tuple(state), 2.0 * action - 1)
        np.testing.assert_allclose(ours, env.state, rtol=0, atol=1e-12)
        assert end(world, ours) == terminated


def test_the_published_trace():
    rng = np.random.default_rng(0)
    env = make_env(Task(), rng)
    env.state[0] = 0.01332186, -0.20951928, -0.01201124, 0.27060169
    assert [step(env, 0, 0, rng) for _ in range(9)] == [(1, False, False)] * 8 + [(1, True, False)]
    np.testing.assert_allclose(env.next_observation[0], [-0.1650165, -1.96963594, 0.25186426, 3.06899915], atol=1e-6)
    assert take_episodes(env).tolist() == [[9, 9, 9]]


@pytest.mark.filterwarnings("ignore:.*out of date")
def test_tasks_and_starts_are_gymnasiums():
    for task in map(Task, ("v0", "v1")):
        spec = gymnasium.spec(f"CartPole-{task.name}")
        assert (spec.max_episode_steps, spec.reward_threshold) == (task.max_steps, task.pass_mark)
    theirs = gymnasium.make("CartPole-v1").reset(seed=7)[0]
    assert np.array_equal(make_env(Task(), np.random.default_rng(7)).observation[0], theirs)


def test_a_full_log_is_never_overrun():
    rng, memory = np.random.default_rng(0), np.zeros((9, 3))
    env = make_env(Task(), rng)._replace(log=memory[:3])

    def end_episodes(count):
        while env.logged[0] < count:
            step(env, 0, 0, rng)
        return take_episodes(env)

    assert end_episodes(3)[:, 1].sum() == env.steps[0]
    with pytest.raises(RuntimeError, match="4 episodes ended in one chunk, but the log holds 3"):
        end_episodes(4)
    assert not memory[3:].any()


def test_the_log_holds_ppos_largest_rollout():
    settings = ppo.AGENT.fields
    assert settings["carts"].high * settings["rollout_steps"].high <= MAX_CHUNK_STEPS


def test_a_time_limit_is_not_a_fall():
    rng = np.random.default_rng(0)
    env = make_env(Task("v0"), rng)
    outcomes = [step(env, 0, int(env.observation[0] @ [0.1, 0.3, 3, 1] >= 0), rng) for _ in range(200)]
    assert outcomes == [(1, False, False)] * 199 + [(1, False, True)]


@pytest.mark.parametrize("delay", [0, 1, 5, 20])
def test_learners_rollouts_and_the_bridge_share_one_world(delay):
    task = Task.checked("v1", CHANGED | {"action_delay": delay, "start_spread": 0.1})
    episode = record(linear_rule([0, 0, 1, 0, 0]), task, np.random.SeedSequence(3))
    rng, bridge = np.random.default_rng(3), make_gym_env(task)
    env = make_env(task, rng)
    bridge.reset(seed=3)
    score = 0
    for number, action in enumerate(episode.actions, 1):
        outcome, (observation, *theirs, info) = step(env, 0, action, rng), bridge.step(action)
        score += info["on_goal"]
        assert np.array_equal(env.next_observation[0], episode.states[number].astype(np.float32))
        np.testing.assert_allclose(observation, episode.states[number], atol=1e-6)
        assert outcome == tuple(theirs) == (episode.rewards[number - 1], number == episode.length, False)
    assert take_episodes(env).tolist() == [[episode.length, episode.rewards.sum(), score]]
    assert score == episode.score


def test_no_force_acts_until_the_first_delayed_push_lands():
    task = Task.checked("v1", {"action_delay": 3, "start_spread": 0})
    episode = record(linear_rule([0, 0, 0, 0, -1]), task, np.random.SeedSequence(0))
    assert not episode.states[:4].any()
    assert episode.states[4, 1] < 0
    assert episode.ending == FELL_RIGHT


def test_noise_reaches_the_observation_and_not_the_state():
    task = Task.checked("v1", {"sensor_noise": 0.01})
    episode = record(linear_rule([0.1, 0.3, 3, 1, 0]), task, np.random.SeedSequence(0))
    assert (episode.observations - episode.states[:-1]).std() == pytest.approx(0.01, rel=0.1)


def test_frames_are_gymnasiums_own_from_any_thread(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    camera, env = render.camera_for(Task()), gymnasium_with({})
    poses = np.random.default_rng(0).uniform(-1, 1, (40, 2)) * [2.45, 0.25]
    with ThreadPoolExecutor(4) as threads:
        frames = list(threads.map(lambda pose: render.frame(camera, *pose), poses))
    crop, (blank, *sprites) = render.crop_for(camera, poses), render.sprites(camera, poses)
    for (position, angle), frame, left, sprite in zip(poses, frames, crop.lefts, sprites, strict=True):
        env.state = np.array([position, 0, angle, 0])
        assert np.array_equal(frame, env.render())
        rebuilt = np.full_like(frame, 255)
        rebuilt[crop.top : crop.top + crop.height] = blank[:, :1]
        rebuilt[crop.top : crop.top + crop.height, left : left + crop.width] = sprite
        assert np.array_equal(rebuilt, frame)
    env.close()


@pytest.mark.parametrize("changes", [{"pole_length": 20}, {"track_limit": 100}, {"angle_limit": 90, "pole_length": 3}])
def test_long_poles_and_wide_tracks_stay_in_the_picture(changes):
    task = Task.checked("v1", changes)
    physics, camera = task.physics, render.camera_for(task)
    for angle in (0, math.radians(physics.angle_limit)):
        drawn = render.frame(camera, physics.track_limit, angle) != render.empty_frame(camera)
        rows, columns = np.nonzero(drawn.any(axis=2))
        assert rows.min() > 90  # The player shows rows 90 to 350.
        assert rows.max() < 350
        assert columns.max() < render.WIDTH - 1
