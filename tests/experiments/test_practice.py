"""Every agent, command and export on the tasks with a goal, and with rewards and conditions of the user's own."""

import io
import math
import shlex

import gymnasium
import numpy as np
import onnxruntime
import pytest
from PIL import Image

import cartpole_core as lab
from cartpole_core.agents import ppo
from cartpole_core.agents.registry import BUILT_IN
from cartpole_core.analysis.policy_map import PolicyMap
from cartpole_core.analysis.replays import typical_episode
from cartpole_core.analysis.step_table import step_table
from cartpole_core.charts import inside, training
from cartpole_core.charts.figure import to_json
from cartpole_core.charts.maps import map_picture
from cartpole_core.exchange.links import command_of, link_of, python_of, setup_from
from cartpole_core.jobs.setups import Setup, make_recipe
from cartpole_core.policies.forms import to_bytes
from cartpole_core.policies.scores import scores, values
from cartpole_core.program import program
from tests.helpers import LEARNERS, final_policy, fingerprint, history, random_network, slow_outputs, write_agent

PRACTICE = {"reward": {"lean": -2, "alive": 0.5}, "randomise": {"force": [5, 20]}, "episode_steps": 60}


@pytest.mark.parametrize("task", ["park", "swing-up"])
@pytest.mark.parametrize("agent", BUILT_IN)
def test_every_agent_trains_and_is_shown_on_every_task(agent, task):
    found = history(experiment := lab.train(agent, task=task, seeds=1, steps=4500))
    assert experiment.runs[0].error is None
    assert not np.array_equal(found.episodes[0]["return"], found.episodes[0]["score"])
    policy = lab.policy(experiment)
    episode = typical_episode(to_bytes(policy), experiment.recipe, 0)
    tables = {"it": step_table(policy, episode)}
    assert tables["it"]["Score so far"][-2] == episode.score
    assert map_picture(PolicyMap(policy, episode, (2, 0)))["across"]["wraps"] == (task == "swing-up")
    assert to_json(inside.episode_chart(episode.task, tables, inside.strips_of(episode.task, tables)))
    assert to_json(training.return_chart(found, "steps", 20))


@pytest.mark.parametrize("agent", LEARNERS)
def test_a_reward_is_what_training_logs_and_changes_no_score(agent):
    experiment = lab.train(agent, reward={"alive": 2}, seeds=1, steps=2500)
    episodes = lab.episodes(experiment)[0]
    assert np.array_equal(episodes["return"], 2 * episodes["score"])
    assert experiment.runs[0].test_mean == lab.stress(experiment, {})["cells"][0]["mean"] <= 500


@pytest.mark.parametrize(
    ("agent", "settings"),
    [
        ("q-table", {"optimism": 0, "learning_rate": 1}),
        ("dqn", {"optimism": 0, "depth": 0, "learning_rate": 0.05, "learning_starts": 1}),
        ("ppo", {"depth": 0, "carts": 1, "rollout_steps": 10, "learning_rate": 0.05}),
    ],
)
def test_with_no_discount_a_step_is_worth_its_reward(agent, settings):
    policy = final_policy(agent, settings=settings | {"discount": 0}, reward={"alive": 2}, steps=2000)
    assert values(policy, np.zeros((1, 4)))[0] == pytest.approx(2, abs=0.3)


def test_no_weight_task_or_range_compiles_anything():
    lab.train("ppo", seeds=1, steps=1100)
    before = len(ppo.collect_rollout.signatures)
    lab.train("ppo", task="swing-up", seeds=1, steps=2100, **PRACTICE)
    assert len(ppo.collect_rollout.signatures) == before == 1


def test_training_episodes_have_their_own_length_and_the_test_keeps_the_tasks():
    for steps in (50, 2000):
        experiment = lab.train("model-lqr", seeds=1, episode_steps=steps)
        assert (experiment.runs[0].luckiest_score, experiment.runs[0].test_mean) == (steps, 500)


def test_a_practice_survives_links_commands_python_bundles_and_checks(cli, tmp_path):
    setup = Setup(make_recipe("cem", task="park", physics={"target": -0.5}, steps=3000, **PRACTICE), range(2))
    assert setup_from(link_of(setup)) == setup
    exec(python_of(setup), names := {})
    by_command = lab.load(cli.json(*shlex.split(command_of(setup).removeprefix(program())))["id"])
    lab.export(by_command, tmp_path / "a.zip")
    [imported] = lab.import_files(tmp_path / "a.zip")
    assert imported.recipe == by_command.recipe == names["experiment"].recipe == setup.recipe
    assert (
        fingerprint(by_command)
        == fingerprint(names["experiment"])
        != fingerprint(lab.train("cem", task="park", seeds=2))
    )
    assert lab.check(imported)[0]
    assert not imported.is_flagged


def test_the_command_takes_several_weights_and_a_preset(cli):
    def reward_of(*words):
        document = cli.json("train", "random", "--seeds", 1, *words)
        return {name: weight for name, weight in document["reward"].items() if weight}

    assert reward_of() == {"alive": 1}
    assert reward_of("--reward", "sutton-barto", "lean=-1") == {"fall": -1, "lean": -1}
    assert reward_of("--task", "swing-up", "--reward", "height=0", "--reward", "speed=-1") == {
        "on_goal": 1,
        "speed": -1,
    }
    for words, cause in (
        (["--reward", "heigth=1"], "Did you mean height"),
        (["--reward", "alive=nan"], "from -10 to 10"),
        (["--randomise", "force=5"], "a low and a high value"),
        (["--randomise", "angle_limit=5,9"], "no physics setting to randomise"),
        (["--episode-steps", "0"], "from 10 to 10,000"),
    ):
        assert cause in cli.refusal("train", "cem", *words)


def test_rewards_are_ranked_together_and_can_be_swept():
    pair = [lab.train("cem", seeds=2, steps=3000, reward=each) for each in (None, "sutton-barto")]
    assert len(lab.compare(*pair).ranked) == 2
    cells = lab.sweep("cem", grid={"alive": [-1, 1]}, seeds=3, steps=20_000)["cells"]
    assert cells[0]["objective"] < 20 < 100 < cells[1]["objective"]


def test_your_agent_is_paid_the_reward_under_the_drawn_physics(home):
    write_agent(
        home,
        "while True:",
        "    assert abs(env.reset()[0][2]) > 3",
        "    while not any(env.step(int(rng.integers(2)))[2:4]): pass",
        "    yield network([(np.ones((5, 2)), np.zeros(2))]), {'length': env.unwrapped.length}",
    )
    options = {"reward": {"alive": -1, "height": 0}, "randomise": {"pole_length": [2, 4]}, "episode_steps": 20}
    found = history(lab.train("mine", task="swing-up", seeds=1, steps=400, **options))
    lengths = {each.diagnostics["length"] for each in found.checkpoints[0]}
    assert (set(found.episodes[0]["return"]), set(found.episodes[0]["score"])) == ({-20}, {0})
    assert 1 <= min(lengths) < max(lengths) <= 2


def test_five_inputs_are_the_angles_sine_and_cosine():
    network = lab.network(random_network((5, 8, 2)).layers(), "tanh", input_scale=[1, 2, 3, 4, 5])
    seen = np.random.default_rng(0).normal(0, 4, (50, 4)).astype(np.float32)
    inputs = np.column_stack([seen[:, :2], np.sin(seen[:, 2]), np.cos(seen[:, 2]), seen[:, 3]])
    np.testing.assert_allclose(scores(network, seen), slow_outputs(network, inputs), atol=1e-4)


@pytest.mark.parametrize("agent", ["q-table", "cem"])
def test_an_exported_table_or_rule_takes_an_unwrapped_angle(agent, tmp_path):
    lab.export(experiment := lab.train(agent, task="swing-up", seeds=1, steps=30_000), tmp_path / "a.onnx")
    seen = np.random.default_rng(0).uniform(-3.1, 3.1, (300, 4))
    turned = (seen + np.outer(np.arange(300) % 5 - 2, [0, 0, math.tau, 0])).astype(np.float32)
    actions = onnxruntime.InferenceSession(tmp_path / "a.onnx").run(["action"], {"observation": turned})[0]
    assert np.array_equal(actions, lab.act(lab.policy(experiment), seen))


def test_an_exported_policy_swings_up_in_plain_gymnasium(tmp_path):
    experiment = lab.train("ppo", task="swing-up", seeds=1, until_solved=True)
    for name in ("a.onnx", "a.gif", "a.csv"):
        lab.export(experiment, tmp_path / name)
    model, env, upright = (
        onnxruntime.InferenceSession(tmp_path / "a.onnx"),
        gymnasium.make("CartPole-v1", disable_env_checker=True),
        0,
    )
    env.unwrapped.theta_threshold_radians = math.inf
    for seed in range(5):
        env.reset(seed=seed)
        env.unwrapped.state[2] += math.pi
        seen, is_over = env.unwrapped.state.astype(np.float32), False
        while not is_over:
            seen, _, *ends, _ = env.step(int(model.run(["action"], {"observation": seen[None]})[0][0]))
            upright, is_over = upright + (math.cos(seen[2]) >= math.cos(math.radians(12))), any(ends)
    assert upright / 5 > 380
    red, green, _ = np.array(Image.open(io.BytesIO((tmp_path / "a.gif").read_bytes())).convert("RGB")).T.astype(int)
    assert (green > red + 20).sum() > 500
    assert (tmp_path / "a.csv").read_text().startswith("seed,episode,step,return,score\n")


@pytest.mark.slow
@pytest.mark.parametrize(("agent", "task"), [(key, task) for key in LEARNERS for task in ("park", "swing-up")])
def test_each_learners_defaults_do_on_a_task_what_the_page_says(agent, task):
    solved = lab.train(agent, task=task, seed=6000, seeds=6).solved
    assert solved <= 2 if task in BUILT_IN[agent].cannot else solved >= 4 - (agent == "random-guess")
