"""A budget that is counted in episodes."""

import numpy as np
import pytest

import cartpole_core as lab
from cartpole_core.agents.registry import get_agent
from cartpole_core.analysis.questions import common_cut
from cartpole_core.exchange.links import command_of, link_of, setup_from
from cartpole_core.experiments.cells import score_of
from cartpole_core.experiments.records import Checkpoint, RunResult, Update
from cartpole_core.experiments.run import run_to_end
from cartpole_core.jobs.setups import make_recipe, save_preset
from tests.helpers import LEARNERS, fingerprint, write_agent


@pytest.mark.parametrize("agent", LEARNERS)
def test_it_is_the_run_that_the_same_steps_would_give(agent):
    run = run_to_end(make_recipe(agent, episodes=7), 1)
    assert (run.result.episodes, run.result.steps) == (7, run.episodes[0]["step"][-1])
    by_steps = run_to_end(make_recipe(agent, steps=run.result.steps), 1)
    assert by_steps.result._replace(seconds=0) == run.result._replace(seconds=0)


def test_whichever_budget_comes_first_ends_the_run(cli, home):
    write_agent(home, "while True:", "    env.reset(); env.step(0); env.step(0)", "    yield linear([0, 0, 1, 1])")
    for steps, ended in ((1000, (80, 40)), (51, (51, 25))):
        document = cli.json("train", "mine", "--seeds", 1, "--episodes", 40, "--steps", steps)
        assert document["episode_budget"] == 40
        assert (document["runs"][0]["steps"], document["runs"][0]["episodes"]) == ended


def test_it_trains_longer_and_travels(cli, tmp_path, monkeypatch):
    short = lab.train("q-table", episodes=30, seeds=2)
    assert "30 episodes, so give more of those" in cli.refusal("resume", short.id, "--steps", 10**6)
    assert "at least the present budget, 30" in cli.refusal("resume", short.id, "--episodes", 10)
    assert cli.json("resume", short.id, "--episodes", 60)["id"] == short.id
    assert fingerprint(short) == fingerprint(lab.train("q-table", episodes=60, seeds=2))
    assert lab.check(short)[0]
    lab.export(short, tmp_path / "run.zip")
    monkeypatch.setenv("CARTPOLE_LAB_HOME", str(tmp_path / "other"))
    [imported] = lab.import_files(tmp_path / "run.zip")
    assert (imported.recipe.budgets, imported.is_flagged) == ({"episodes": 60}, False)


@pytest.mark.parametrize("budgets", [{"episodes": "40"}, {"steps": "200000", "episodes": "40"}])
def test_links_commands_and_presets_repeat_it(budgets):
    setup = setup_from(link := {"agent": "cem", **budgets})
    assert link_of(setup) == link
    assert command_of(setup).endswith(" ".join(f"--{unit} {amount}" for unit, amount in budgets.items()))
    save_preset(get_agent("cem"), "short", setup.recipe)
    assert make_recipe("cem", "short").budgets == setup.recipe.budgets
    assert link_of(setup_from(other := {"agent": "cem", "preset": "short", "steps": "200000"})) == other


def test_equal_budgets_are_not_cut_and_unequal_ones_are():
    a, b, longer = (
        lab.train("q-table", episodes=count, seeds=3, seed=seed) for count, seed in ((40, 0), (40, 3), (90, 6))
    )
    assert common_cut(a, b) is None
    assert common_cut(a, longer) == min(run.steps for run in (*a.runs, *longer.runs))


def test_a_sweeps_area_is_over_episodes():
    curve = [Checkpoint(step, episode, 0, score, {}, False) for step, episode, score in [(0, 0, 0), (90, 5, 100)]]
    assert score_of(make_recipe("cem", episodes=10), Update(RunResult(0, "finished"), [np.empty(0)], curve)).area == 75


def test_what_has_no_such_budget(cli):
    assert "does not train" in cli.refusal("train", "rule", "--episodes", 5)
    assert "episodes must be a whole number" in cli.refusal("train", "cem", "--episodes", 0)
