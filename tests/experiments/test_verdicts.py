"""A verdict judges a policy as it was trained, and counts only what was earned within the budget."""

import numpy as np
import pytest

import cartpole_core as lab
from cartpole_core.agents.registry import BUILT_IN
from cartpole_core.analysis.comparison import compare
from cartpole_core.analysis.notes import notes_on
from cartpole_core.analysis.replays import typical_episode
from cartpole_core.analysis.verdict import caveats, verdict_of
from cartpole_core.experiments.kinds import Trained
from cartpole_core.experiments.records import RunResult
from cartpole_core.experiments.streams import VALIDATION, stream
from cartpole_core.jobs import training
from cartpole_core.jobs.setups import make_recipe
from cartpole_core.policies.forms import to_bytes
from cartpole_core.policies.rollout import episode_scores
from cartpole_core.store import open_store
from tests.harness import wait_until
from tests.helpers import LEARNERS, fingerprint, history, write_agent

CRAWLING = {"learning_rate": 1e-5}


def notes(experiment):
    return {note.key: note for note in notes_on(history(experiment))}


def test_a_faint_preference_is_not_solved_unless_judged_greedily(cli):
    sampled = lab.load(cli.json("train", "ppo", "--set", "learning_rate=0.00001")["id"])
    greedy = lab.train("ppo", settings=CRAWLING, judge="greedy")
    assert (sampled.document()["judge"], sampled.solved) == ("sampled", 0)
    assert greedy.solved >= 5
    assert all(run.test_mean == run.sampled_test_mean < 40 for run in sampled.runs)
    assert all(run.test_mean == run.greedy_test_mean for run in greedy.runs)
    assert "judges-disagree" in notes(sampled).keys() & notes(greedy).keys()
    assert "sampled (each push drawn by its chance)" in cli.text("show", greedy.id)
    assert np.array_equal(lab.episodes(sampled)[3]["return"], lab.episodes(greedy)[3]["return"])


def test_validation_stress_sweeps_and_the_first_replay_follow_the_judge():
    experiment = lab.train("ppo", seeds=1, steps=8000)
    [run], policy, recipe = experiment.runs, lab.policy(experiment), experiment.recipe
    assert run.test_mean < run.greedy_test_mean - 50
    kept = next(each for each in history(experiment).checkpoints[0] if each.step == run.kept_step)
    assert kept.score == episode_scores(policy, recipe.task, stream(0, VALIDATION), 50, sample=True).mean()
    stressed = lab.stress(experiment, {"force": [10]}, endurance=True)
    assert stressed["cells"][0]["mean"] == run.test_mean
    assert np.median(stressed["endurance"]["lengths"]) < run.greedy_test_mean - 50
    episode = typical_episode(to_bytes(policy), recipe, 0)
    assert not np.array_equal(lab.act(policy, episode.observations), episode.actions)
    swept = lab.sweep("ppo", grid={"learning_rate": [1e-4, 5e-3]}, seeds=3, steps=15_000)
    assert swept["cells"][0]["objective"] < 50 < swept["cells"][1]["objective"]


def test_only_what_learns_chances_is_sampled(cli, home):
    assert [key for key in BUILT_IN if make_recipe(key).judge == "sampled"] == ["reinforce", "ppo", "imitation"]
    [run] = lab.train("cem", seeds=1, steps=3000).runs
    assert (run.greedy_test_mean, run.sampled_test_mean) == (run.test_mean, None)
    assert "must be greedy" in cli.refusal("train", "dqn", "--judge", "sampled")
    write_agent(home, "yield network([(np.array([[0.01], [0.03], [0.3], [0.1]]), [0])])")
    assert [lab.train("mine", seeds=1, judge=judge).solved for judge in (None, "sampled")] == [1, 0]
    write_agent(home, "yield linear([0, 0, 1, 1])")
    assert "no chances to sample" in lab.train("mine", seeds=1, judge="sampled").runs[0].error


def test_a_generation_past_the_budget_wins_no_sweep():
    starting = {"population": 2, "elite_share": 0.01}
    document = lab.sweep("cem", settings=starting, grid={"population": [2, 128]}, steps=100, objective="pass-share")
    assert document["cells"][1]["objective"] == 0
    assert not document["winner"]["holds"]


@pytest.mark.parametrize("agent", LEARNERS)
@pytest.mark.parametrize("budget", [25, 777, 3333])
def test_nothing_past_the_budget_is_kept(agent, budget):
    found = history(lab.train(agent, steps=budget, seeds=4))
    for run in found.experiment.runs:
        assert run.status == "finished", run.error
        assert max(run.steps, found.checkpoints[run.seed][-1].step, *found.episodes[run.seed]["step"]) <= budget
        assert run.best_return == max(found.episodes[run.seed]["return"], default=None)


@pytest.mark.parametrize("budget", [70, 1500, 30_000, 150_000])
def test_a_round_budget_is_used_to_its_last_step(budget):
    assert history(lab.train("q-table", steps=budget, seeds=1)).checkpoints[0][-1].step == budget


def test_an_untrained_policy_is_never_kept_over_a_trained_one():
    found = history(lab.train("ppo", seeds=40, steps=3000, judge="greedy"))
    assert any(first.score > max(each.score for each in later) for first, *later in found.checkpoints.values())
    assert all(run.kept_step > 0 and run.steps_to_solve != 0 for run in found.experiment.runs)
    steps = [each.step for each in history(lab.train("dqn", seeds=1, steps=1500)).checkpoints[0]]
    assert steps[0] == 0 < BUILT_IN["dqn"].settings().learning_starts < steps[1]


def test_that_holds_for_your_agent_too(home):
    steps = "env.reset(); [env.step(push % 2) for push in range(5)]"
    write_agent(home, "yield linear([0.1, 0.3, 3, 1])", *[steps] * 10, "yield linear([0, 0, 1, 0])", steps)
    [run] = lab.train("mine", seeds=1).runs
    assert (run.solved, run.kept_step >= 50) == (False, True)


def test_luck_before_the_first_update_is_not_solved():
    experiment = lab.train("hill-climb", seeds=30, steps=5)
    assert any(run.test_mean >= 475 for run in experiment.runs)
    assert (experiment.solved, "untrained" in notes(experiment)) == (0, True)


def test_seeds_that_never_started_are_left_out(cli):
    job = training.start(make_recipe("cem", steps=50_000_000), range(50))
    wait_until(lambda: all(run.steps > 50_000 for run in lab.load(job.id).runs[:20]))
    lab.stop(job.id)
    job.wait()
    stopped, shown = lab.load(job.id), cli.text("show", job.id)
    assert f"{stopped.solved} of 20 seeds solved when stopped" in shown
    assert "Left out: 30 seeds that never started." in shown
    assert f"{stopped.solved} of 20" in cli.text("list")
    row = next(row for row in lab.compare(stopped, lab.train("cem")).rows if row.id == job.id)
    assert (row.seeds, row.left_out, bool(row.rank)) == (20, 30, True)
    assert lab.check(stopped)[0]


def test_the_luckiest_episode_is_one_episode():
    experiment = lab.train("hill-climb", preset="classic", task="v0", seeds=20, settings={"max_candidates": 300})
    assert min(run.best_return for run in experiment.runs) < verdict_of(experiment).luckiest_score == 200


def test_a_failed_seed_counts_as_0_everywhere(cli, home):
    write_agent(home, "assert rng.random() < 0.4", "yield linear([0.1, 0.3, 3, 1])")
    experiment = lab.train("mine", seeds=8)
    mean = 500 * experiment.solved / 8
    assert 0 < mean < 500
    assert verdict_of(experiment).test_mean == open_store().library.entries()[0].test_mean == mean
    assert f"Test mean {mean:.1f}" in (shown := cli.text("show", experiment.id))
    assert "with a test mean of 0" in shown


def test_the_note_and_the_table_mean_the_same_by_collapsed():
    found = history(lab.train("cem", seeds=1))
    for peak, expected in ((480, 0), (500, 1)):  # 480 is past the pass mark, but has not passed validation.
        curve = [each._replace(score=score) for each, score in zip(found.checkpoints[0], (9, peak, 100), strict=False)]
        changed = found._replace(checkpoints={0: curve})
        assert ("collapsed" in {note.key for note in notes_on(changed)}) == expected
        assert compare([changed]).rows[0].collapsed == expected


# At the defaults, only these are idle: each belongs to a method that is not chosen.
WAITING = {"reinforce": {"value_rate", "value_updates"}, "q-table": {"epsilon_episodes", "epsilon_factor"}}
IDLE = [
    ("dqn", {}, "target_steps", 1, 15),
    ("dqn", {"use_target": False}, "target_steps", 100, 900),
    ("dqn", {"use_target": False}, "double_q", False, True),
    ("dqn", {}, "epsilon_steps", 1, 100),
    ("dqn", {}, "anneal_steps", 1, 100),
    ("dqn", {"depth": 0}, "hidden_size", 2, 9),
    ("ppo", {}, "batch_size", 2000, 4000),
    ("ppo", {"batch_size": 4096, "epochs": 1}, "clip", 0.1, 5),
    ("ppo", {"anneal_to": 1}, "anneal_steps", 2000, 9000),
    ("ppo", {"discount": 0}, "gae_lambda", 0, 1),
    ("reinforce", {"depth": 0}, "hidden_size", 2, 9),
    ("q-table", {"learning_rate": 0.2, "final_rate": 0.2}, "rate_steps", 5, 5000),
    ("q-table", {"epsilon_start": 0.2, "epsilon_end": 0.2}, "epsilon_steps", 5, 5000),
]


@pytest.mark.parametrize(("agent", "others", "name", "one", "another"), IDLE)
def test_a_setting_that_cannot_act_says_why(agent, others, name, one, another):
    a, b = (lab.train(agent, settings=others | {name: value}, seeds=1, steps=2500) for value in (one, another))
    assert fingerprint(a) == fingerprint(b)
    assert name in BUILT_IN[agent].idle_among(a.recipe.settings)
    assert BUILT_IN[agent].idle_among(make_recipe(agent).settings).keys() == WAITING.get(agent, set())


def test_training_and_sweeps_pass_that_on(cli):
    quick = ("dqn", "--seeds", 1, "--steps", 300)
    assert "makes no difference" in cli.text("train", *quick, "--set", "target_steps=1")
    assert "target_steps makes no difference" in cli.text("sweep", *quick, "--grid", "target_steps=1,8")


@pytest.mark.parametrize("value", ["25", 25, (25,), np.array([25])], ids=repr)
def test_one_value_is_one_value(value):
    experiment = lab.train("random", seeds=1)
    assert [cell["values"] for cell in lab.stress(experiment, {"force": value})["cells"]] == [{"force": 25}]
    assert [cell["values"] for cell in lab.sweep("random", grid={"force": value}, seeds=1)["cells"]] == [{"force": 25}]
    with pytest.raises(lab.LabError, match="a low and a high"):
        lab.sweep("random", trials=1, over={"force": value})


def test_what_the_first_version_did_not_earn_keeps_its_figures_and_says_so():
    runs = (RunResult(0, "finished", 3072, solved=True, steps_to_solve=0, test_mean=500.0, kept_step=0),)
    old = Trained("old", make_recipe("ppo", steps=3000), runs, "finished", {"cartpole-lab": "0.1.0"})
    assert (old.solved, "could keep an untrained policy" in caveats(old)[0]) == (1, True)
