import gc
import json
from statistics import fmean, median

import numpy as np
import pytest

from benchmarks.peers import agreement_with_sb3
from cartpole_core.agents import boxes, model_lqr
from cartpole_core.agents.registry import BUILT_IN
from cartpole_core.policies.scores import values
from cartpole_core.policies.table import cell_count, make_bins
from tests.harness import ROOT
from tests.helpers import LEARNERS, final_policy, results


@pytest.mark.parametrize(
    ("agent", "preset", "mean", "tolerance"),
    [
        ("always-left", "classic", 9.36, 0.05),
        ("random", "classic", 22.2, 0.5),
        ("rule", "classic", 40.8, 1),
        ("rule", "against-the-lean", 8.7, 0.1),
        ("rule", "with-the-lean", 42.0, 0.4),
        ("rule", "angle-and-spin", 200, 0.1),
    ],
)
def test_agents_that_do_not_learn_score_as_measured_elsewhere(agent, preset, mean, tolerance):
    runs = results(agent, range(100), preset=preset, task="v0")
    assert fmean(run.test_mean for run in runs) == pytest.approx(mean, abs=tolerance)
    assert {run.episodes for run in runs} == {100}


def test_classic_random_guessing():
    runs = results("random-guess", range(1000), preset="classic", task="v0")
    assert median(run.episodes for run in runs) == pytest.approx(19, abs=2)
    assert fmean(run.last_test_mean >= 195 for run in runs) == pytest.approx(0.74, abs=0.04)


@pytest.mark.slow
def test_centred_random_guessing_needs_the_published_number_of_episodes():
    runs = results("random-guess", range(2000), preset="centred", task="v0")
    assert fmean(run.episodes for run in runs) == pytest.approx(13.5, abs=0.9)


@pytest.mark.slow
def test_classic_hill_climbing():
    runs = results("hill-climb", range(1000), preset="classic", task="v0")
    assert fmean(run.best_return == 200 for run in runs) == pytest.approx(0.76, abs=0.04)
    assert fmean(run.last_test_mean >= 195 for run in runs) == pytest.approx(0.30, abs=0.04)
    assert max(run.episodes for run in runs) == 10_000


@pytest.mark.slow
def test_classic_reinforce():
    runs = results("reinforce", range(200), preset="classic", task="v0")
    assert fmean(run.episodes <= 2000 for run in runs) == pytest.approx(0.94, abs=0.05)
    assert 275 <= median(run.episodes for run in runs) <= 375
    policy = final_policy("reinforce", preset="classic", task="v0", steps=3000)
    assert policy.sizes == (4, 50, 1)
    assert not any(biases.any() for _, biases in policy.layers())


@pytest.mark.parametrize("agent", LEARNERS)
@pytest.mark.slow
def test_defaults_solve_v1(agent):
    assert sum(run.solved for run in results(agent, range(7000, 7020))) >= 19


@pytest.mark.parametrize(
    ("agent", "preset"), [("q-table", "sarsa"), ("boxes", "classic"), ("ppo", "a2c"), ("reinforce", "textbook")]
)
@pytest.mark.slow
def test_other_presets_learn(agent, preset):
    assert sum(run.solved for run in results(agent, range(4), preset=preset)) >= 3


@pytest.mark.parametrize("agent", ["ppo", "dqn"])
@pytest.mark.slow
def test_zoo_presets_agree_with_stable_baselines3(agent):
    reference = json.loads((ROOT / "tests/fixtures/sb3_returns.json").read_text())[f"{agent} 64"]
    for step, ours, theirs, standard_errors in agreement_with_sb3(agent, 64, reference):
        assert standard_errors <= 3, (step, ours, theirs)


def test_the_learned_model_needs_only_a_few_episodes_whatever_the_physics():
    for physics in ({}, {"pole_length": 3, "cart_mass": 2}):
        runs = results("model-lqr", range(40), physics=physics, until_solved=True)
        assert sum(run.solved and run.episodes <= 3 for run in runs) >= 38


def test_the_model_is_recovered_from_its_moments():
    rng = np.random.default_rng(0)
    model, inputs = rng.normal(size=(4, 5)), rng.normal(size=(30, 5))
    seen = np.hstack([inputs, inputs @ model.T])
    np.testing.assert_allclose(np.hstack(model_lqr.fit_dynamics(seen.T @ seen)), model, atol=1e-9)


def test_there_are_162_classic_boxes():
    edges = boxes.edges_of(boxes.AGENT.presets["classic"].settings)
    assert cell_count(make_bins(edges)) == 162
    np.testing.assert_allclose(np.degrees(edges[2]), [-6, -1, 0, 1, 6], atol=1e-5)


@pytest.mark.parametrize(
    ("agent", "settings", "steps"),
    [
        (
            "q-table",
            {"optimism": 0, "position_bins": 1, "velocity_bins": 1, "angle_bins": 1, "angular_velocity_bins": 1},
            200_000,
        ),
        ("q-table", {"method": "sarsa", "position_bins": 1, "velocity_bins": 1, "angle_bins": 1}, 200_000),
        ("q-table", {"method": "monte-carlo", "optimism": 0, "angle_bins": 1, "angular_velocity_bins": 1}, 200_000),
        ("value-iteration", {"optimism": 0, "tolerance": 1e-4}, 2000),
        (
            "dqn",
            {"optimism": 0, "lookahead": 8, "target_steps": 16, "round_steps": 16, "depth": 0, "learning_rate": 0.05},
            25_000,
        ),
        ("ppo", {"learning_rate": 0.05, "epochs": 10, "depth": 0, "anneal_steps": 200_000}, 200_000),
    ],
)
def test_where_nothing_can_fall_the_value_is_one_over_one_minus_the_discount(agent, settings, steps):
    """Taking the time limit for a fall would give about 57."""
    weightless = {"gravity": 0, "force": 0.1, "cart_mass": 50, "start_spread": 0, "angle_limit": 90}
    policy = final_policy(agent, task="v0", physics=weightless, settings=settings | {"discount": 0.99}, steps=steps)
    assert values(policy, np.zeros((1, 4)))[0] == pytest.approx(100, abs=2)


@pytest.mark.parametrize("agent", BUILT_IN)
def test_no_kernel_keeps_a_runs_generator_alive(agent):
    def generators():
        gc.collect()
        return sum(isinstance(each, np.random.Generator) for each in gc.get_objects())

    results(agent, [0], steps=2000)
    before = generators()
    results(agent, range(3), steps=2000)
    assert generators() <= before
