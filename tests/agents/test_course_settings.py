"""The settings that courses ask about do what their help says."""

from itertools import pairwise
from statistics import median

import numpy as np
import pytest

from cartpole_core.agents import q_table, reinforce
from cartpole_core.experiments.run import run_to_end
from cartpole_core.jobs.setups import make_recipe
from cartpole_core.nn.adam import make_trainable
from cartpole_core.policies.nets import net_of
from cartpole_core.settings import build
from tests.helpers import random_network, results, slow_outputs


def whole(agent, seed=0, **options):
    run = run_to_end(make_recipe(agent, **options), seed)
    assert run.result.error is None
    return run


@pytest.mark.parametrize(
    ("settings", "advantages"),
    [
        ({}, [3, 4, 4, 2]),
        ({"reward_to_go": False}, [3, 3, 3, 2]),
        ({"baseline": "mean"}, [-0.25, 0.75, 0.75, -1.25]),
        ({"baseline": "learned"}, [2, 2, 1, -2]),
        ({"n_step": 1}, [2, 3.5, 4, 7]),
        ({"n_step": 2}, [2.75, 4, 4, 7]),
        ({"n_step": 2, "baseline": "learned"}, [1.75, 2, 1, 3]),
    ],
)
def test_what_each_push_is_credited_with(settings, advantages):
    """One episode of three steps that falls, and one of a single step that runs out of time."""
    settings = build(reinforce.Settings, settings | {"discount": 0.5, "standardise": "never", "batch_episodes": 2})
    batch = reinforce.new_batch(settings, 2)
    batch.rewards[:], batch.starts[:] = [1, 2, 4, 2], [0, 3, 4]
    batch.values[:], batch.next_values[:] = [1, 2, 3, 4], [2, 3, 0, 10]
    reinforce.set_advantages(batch, 2, settings)
    assert batch.advantages.tolist() == advantages


def test_the_critic_looks_past_a_time_limit_and_not_past_a_fall():
    rng, network = np.random.default_rng(0), random_network((4, 6, 1))
    batch = reinforce.new_batch(reinforce.Settings(batch_episodes=2), 2)
    batch.observations[:], batch.last_observations[:] = rng.normal(size=(4, 4)), rng.normal(size=(2, 4))
    batch.starts[:], batch.terminated[:] = [0, 2, 4], [True, False]
    reinforce.predict_values(np.arange(2), make_trainable(net_of(network, 2)), batch)
    values, last = (slow_outputs(network, each)[:, 0] for each in (batch.observations, batch.last_observations))
    assert batch.values == pytest.approx(values, abs=1e-4)
    assert batch.next_values == pytest.approx([values[1], 0, values[3], last[1]], abs=1e-4)


@pytest.mark.parametrize(("episodes", "steps"), [(1, 1000), (3, 50), (60, 1000)])
def test_a_batch_ends_with_the_first_episode_that_meets_both_sizes(episodes, steps):
    settings = {"batch_episodes": episodes, "batch_steps": steps, "max_episodes": 1}
    ends = whole("reinforce", settings=settings).episodes[0]["step"]
    assert len(ends) == max(episodes, np.searchsorted(ends, steps) + 1)
    assert ends[-1] >= steps


def test_the_variance_is_that_of_the_draws():
    rng, noise = np.random.default_rng(0), reinforce.GradientNoise()
    assert noise.measure(5 + rng.normal(0, 2, 1000)) == {}
    found = [noise.measure(5 + rng.normal(0, 2, 1000)) for _ in range(20)]
    assert found[-1]["gradient_variance"] == pytest.approx(4000, rel=0.05)


def test_each_help_lowers_the_gradients_variance():
    def variance(**settings):
        frozen = {"learning_rate": 1e-5, "batch_episodes": 5} | settings
        runs = [whole("reinforce", seed, preset="textbook", settings=frozen, steps=8000) for seed in range(5)]
        return median(run.checkpoints[-1].diagnostics["gradient_variance"] for run in runs)

    plain = variance()
    ladder = [variance(reward_to_go=False), plain, variance(baseline="mean"), variance(baseline="learned", n_step=1)]
    assert all(noisier > 1.5 * steadier for noisier, steadier in pairwise(ladder)), ladder
    assert variance(batch_episodes=20) == pytest.approx(plain / 4, rel=0.5)


def test_monte_carlo_moves_each_visit_towards_its_return():
    q, episode = np.zeros((2, 2)), q_table.Episode(np.array([0, 1, 0]), np.array([1, 0, 1]), np.array([1.0, 2, 4]))
    q_table.move_to_returns(q, episode, 3, 8.0, 0.5, 0.5)  # The returns are 4, 6 and 8.
    assert q.tolist() == [[0, 4], [3, 0]]


@pytest.mark.parametrize("method", ["q-learning", "monte-carlo"])
@pytest.mark.parametrize(
    ("decay", "after"), [("harmonic", lambda count: 20 / (20 + count)), ("factor", lambda count: 0.97**count)]
)
def test_exploration_falls_with_each_episode(method, decay, after):
    settings = {"method": method, "epsilon_decay": decay, "epsilon_episodes": 20, "epsilon_factor": 0.97}
    run = whole("q-table", settings=settings | {"epsilon_start": 0.9, "epsilon_end": 0.2}, steps=20_000)
    ends, epsilons = run.episodes[0]["step"], [each.diagnostics["exploration"] for each in run.checkpoints]
    assert epsilons == pytest.approx([max(0.9 * after((ends < each.step).sum()), 0.2) for each in run.checkpoints])
    assert epsilons[-1] == 0.2


@pytest.mark.parametrize(("method", "labels"), [("cloning", lambda step: 1500), ("dagger", lambda step: step)])
def test_the_teachers_steps_count_and_its_scores_do_not(method, labels):
    run = whole("imitation", settings={"method": method, "demonstrations": 3, "updates": 1}, steps=2500)
    assert run.episodes[0]["step"][0] == 1500 + run.episodes[0]["score"][0] < 2000
    assert [each.diagnostics["labels"] for each in run.checkpoints[1:]] == [
        labels(each.step) for each in run.checkpoints[1:]
    ]
    assert whole("imitation", settings={"demonstrations": 3}, steps=1499).result.kept_step == 0


@pytest.mark.slow
def test_the_textbook_dqn_needs_its_squared_error():
    options = {"preset": "textbook", "task": "v0", "until_solved": True}
    assert sum(run.solved for run in results("dqn", range(7000, 7010), **options)) >= 8
    assert max(run.last_test_mean for run in results("dqn", range(2), **options, settings={"loss": "huber"})) < 11
