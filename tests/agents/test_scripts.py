"""Pasted scripts: their own `gym.make`, their helpers, and their usual slips."""

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import cartpole_core as lab
from cartpole_core.agents.registry import agent_keys, get_agent
from cartpole_core.experiments.versions import changed_versions
from tests.helpers import write_agent

GYM, GOOD = "import gymnasium as gym", "yield linear([0.1, 0.3, 3, 1])"
FIVE_FALLS = ("for _ in range(5):", "    env.reset(seed=1)", "    while not env.step(0)[2]: pass")


def run_of(**options):
    return lab.train("mine", seeds=1, **options).runs[0]


@pytest.mark.parametrize("made", ['gym.make("CartPole-v1", render_mode="human")', "gym.make(env.spec.id).unwrapped"])
def test_its_own_env_is_counted_and_has_the_tasks_physics(home, made):
    write_agent(home, GYM, f"env = {made}", "assert env.unwrapped.length == 2", *FIVE_FALLS, GOOD)
    experiment = lab.train("mine", seeds=2, physics={"pole_length": 4})
    episodes = lab.episodes(experiment)
    assert [(run.episodes, run.steps) for run in experiment.runs] == [
        (5, each["score"].sum()) for each in episodes.values()
    ]
    assert episodes[0]["score"].min() > 12  # The standard pole falls in 8 to 11.


def test_a_fixed_seed_repeats_within_a_run_and_differs_between_runs(home):
    write_agent(home, "a, b = (env.reset(seed=7)[0] for _ in 'ab')", "assert (a == b).all()", "yield linear(a)")
    experiment = lab.train("mine", seeds=2)
    assert not np.array_equal(*(lab.policy(experiment, seed).parameters for seed in (0, 1)))


@pytest.mark.parametrize("mode", [None, "async"])
def test_several_carts_share_the_budget(home, mode):
    made = f"envs = gym.make_vec('CartPole-v1', 4, {mode!r})"
    write_agent(
        home,
        GYM,
        made,
        "seen, _ = envs.reset()",
        "assert len(set(seen[:, 0])) == 4",
        "while True:",
        "    envs.step([0] * 4)",
        f"    {GOOD}",
    )
    run = run_of(steps=400)
    assert (run.error, run.steps) == (None, 400)
    assert 35 <= run.episodes <= 50


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (
            (
                GYM,
                "envs = gym.vector.SyncVectorEnv([lambda: env] * 4)",
                "envs.reset()",
                "while True: envs.step([0] * 4)",
            ),
            "gym.make_vec",
        ),
        (("seen, _ = env.reset()", "while True: seen = env.step(int(seen @ [0.1, 0.3, 3, 1] > 0))[0]"), "truncated"),
        (("env.reset()", "seen, reward, done, info = env.step(0)"), "four values. Gymnasium's gives five"),
        (("while True: env.reset(); env.step(0)",), "budget ended before the first yield"),
    ],
)
def test_a_usual_slip_is_named(home, lines, cause):
    write_agent(home, *lines, GOOD)
    assert cause in run_of(steps=3000).error


def test_a_helper_is_imported_and_not_listed_and_its_edits_count(home):
    write_agent(home, "from rules import WEIGHTS", "yield linear(WEIGHTS)")
    (home / "agents" / "rules.py").write_text("from more.numbers import WEIGHTS")
    (home / "agents" / "more").mkdir()
    (home / "agents" / "more" / "numbers.py").write_text("WEIGHTS = [0.1, 0.3, 3, 1]")
    (home / "agents" / "random.py").write_text("raise SystemExit('hides a library')")
    experiment = lab.train("mine", seeds=1)
    assert (experiment.solved, "rules" in agent_keys(), changed_versions(experiment)) == (1, False, [])
    assert b"from more.numbers import WEIGHTS" in get_agent("mine").source.splitlines()
    (home / "agents" / "more" / "numbers.py").write_text("WEIGHTS = [0, 0, 0, 0]")
    assert changed_versions(experiment) == ["agent"]


def test_a_script_runs_as_the_main_module_and_reports(home):
    (home / "agents").mkdir(parents=True)
    lines = [
        GYM,
        "import argparse",
        "def learn(batch): pass",
        "import cartpole_core as lab",
        "if __name__ == '__main__':",
    ]
    body = ["argparse.ArgumentParser().parse_args()", "env = gym.make('CartPole-v0')", *FIVE_FALLS]
    body += ["lab.report(lab.linear([0.1, 0.3, 3, 1]), {'loss': 2})", "raise SystemExit"]
    (home / "agents" / "mine.py").write_text("\n".join([*lines, *(f"    {line}" for line in body)]))
    experiment = lab.train("mine", seeds=1)
    assert (experiment.solved, experiment.runs[0].episodes, experiment.diagnostics()["loss"].tolist()) == (1, 5, [2])
    (home / "agents" / "mine.py").write_text("import cartpole_core as lab\nlab.report(lab.linear([0, 0, 1, 1]))")
    assert "no step that the lab could count" in run_of().error
    assert lab.report(lab.linear([0, 0, 1, 1])) is None


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("task", ["v0", "swing-up"])
def test_the_spec_is_real(task):
    env = lab.make_env(task)
    assert (env.spec.reward_threshold, env.spec.max_episode_steps) == {"v0": (195, 200), "swing-up": (400, 500)}[task]
    check_env(env, skip_render_check=True, skip_close_check=True)


@pytest.mark.parametrize(
    "physics",
    [
        {},
        {"sensor_noise": 1},
        {"start_spread": 0.5, "angle_limit": 1},
        {"force": 200, "cart_mass": 0.05, "track_limit": 0.1},
    ],
)
def test_observations_stay_inside_their_space(physics):
    env = lab.make_env(physics=physics)
    for seed in range(30):
        seen, is_over = [env.reset(seed=seed)[0]], False
        while not is_over:
            observation, _, is_over, *_ = env.step(0)
            seen.append(observation)
        assert all(map(env.observation_space.contains, seen))
