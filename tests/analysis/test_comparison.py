import html
from dataclasses import replace

import numpy as np
import pytest

import cartpole_core as lab
from benchmarks.false_alarms import false_alarms, pool_of
from cartpole_core.analysis import statistics
from cartpole_core.analysis.comparison import compare
from cartpole_core.analysis.questions import side_of
from cartpole_core.analysis.verdict import median_steps_to_solve
from cartpole_core.jobs import confirming, continuing
from cartpole_core.jobs.pool import Pool
from cartpole_core.store import open_store
from tests.helpers import history, made_up, stopped_confirmation, write_agent


def test_statistics_worked_by_hand():
    assert statistics.wilson_interval(9, 10) == pytest.approx((0.5958, 0.9821), abs=1e-4)
    assert statistics.interquartile_mean([1, 2, 3, 4, 5, 6, 70, 800]) == 4.5
    assert statistics.chance_of_beating([1, 2, 5], [2, 6]) == (2 + 1.5 + 1) / 6
    assert statistics.rank_test([1, 2, 3, 4], [5, 6, 7, 8]) == pytest.approx(2 / 70)
    assert statistics.rank_test([3] * 10, [3] * 10) == 1
    assert statistics.share_test((4, 4), (0, 4)) == (pytest.approx(2 / 70), True)
    assert statistics.holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])
    assert statistics.bootstrap_interval([500.0] * 20) is statistics.bootstrap_interval([1, 2, 3]) is None
    low, high = statistics.bootstrap_interval(list(range(101)))
    assert 40 < low < 45 < 55 < high < 60


def test_unsolved_runs_count_as_slowest():
    runs = made_up("", [10, 20, 30, None, None]).experiment.runs
    assert (median_steps_to_solve(runs), median_steps_to_solve(runs[1:])) == (30, None)


def test_the_sentence():
    quick, slow = made_up("A", [1, 2, 3, 4, 5]), made_up("B", [6, 7, None, None, None], [500, 500, 3, 2, 1])
    result = compare([slow, quick])
    assert result.sentences == [
        "“A” learns sooner than “B” (p = 0.024).",
        "No clear difference showed in which solves more often or which holds what it learned.",
    ]
    assert result.cells()[0][:6] == ["1. A", "greedy", "5 of 5", "100% (57% to 100%)", "all 500", "3"]
    poor, poorer = made_up("A", [None] * 5, [50, 51, 52, 53, 54]), made_up("B", [None] * 5, [9, 8, 7, 6, 5])
    assert compare([poorer, poor]).sentence.startswith("Neither solves it, but “A” scores higher")


def test_cannot_tell_names_what_was_tested():
    a, b = made_up("A", [1, 2, 3]), made_up("B", [7, 8, 9])
    assert compare([a, b]).sentence == (
        "These seeds cannot tell “A” and “B” apart in which solves more often, which holds what it learned "
        "or which learns sooner (p = 0.3)."
    )
    ends_early = replace(a.experiment, recipe=replace(a.experiment.recipe, until_solved=True))
    assert "holds" not in compare([a._replace(experiment=ends_early), b]).sentence


def test_each_question_has_its_own_winner():
    hasty, steady = made_up("A", list(range(1, 31)), collapsed=19), made_up("B", list(range(31, 61)), collapsed=1)
    result = compare([hasty, steady])
    assert result.differences == ["holds", "sooner"]
    assert "“B” holds what it learned better than “A” (1 of 30 seeds collapsed against 19 of 30" in result.sentence
    assert "“A” learns sooner than “B”" in result.sentence


def test_the_one_that_solves_more_often_leads():
    lucky, sure = made_up("A", [1] * 20 + [None] * 15, [500] * 20 + [9] * 15), made_up("B", [900] * 35)
    assert [row.name for row in compare([lucky, sure]).rows] == ["B", "A"]


def test_command_and_report_say_which_solves_more_often(cli, tmp_path):
    pair = lab.train("random-guess", preset="centred", seeds=50), lab.train("cem", seeds=50)
    document = cli.json("compare", *(each.id for each in pair))
    assert (document["different"], document["differences"]) == (True, ["solves"])
    assert document["questions"]["solves"]["winner"] == pair[1].id
    assert f"than “random-guess centred” (50 of 50 seeds against {pair[0].solved} of 50" in document["sentence"]
    lab.export(pair, tmp_path / "report.html")
    assert html.escape(document["sentence"]) in (tmp_path / "report.html").read_text("utf-8")


def test_a_larger_budget_is_no_advantage():
    short, long = made_up("A", [None] * 8, [90.0] * 8), made_up("B", [5000] * 8, budget=9000)
    assert not {"solves", "holds"} & set((result := compare([short, long])).differences)
    assert "within 1,000 steps" in result.sentence
    assert result.rows[0].name == "A"


def test_a_recipe_is_level_with_itself_whatever_the_budgets():
    short, long = (history(lab.train("ppo", seeds=8, steps=steps)) for steps in (21_504, 23_000))
    assert short.checkpoints[0][-1].step not in [each.step for each in long.checkpoints[0]]
    assert side_of(short, 21_504).standings == side_of(long, 21_504).standings


def test_a_longer_training_that_was_killed_is_cut_at_what_it_ran():
    short, long = (lab.train("cem", seeds=20, steps=steps) for steps in (3000, 100_000))
    (pool := Pool(1)).close()  # as if killed before any seed had caught up
    continuing.go_on(short.id, 100_000, pool=pool)
    open_store().liveness.release(short.id)
    assert (lab.load(short).status, lab.load(short).recipe.budget) == ("interrupted", 100_000)
    assert not (result := lab.compare(short, long)).is_different
    assert "within 3,000 steps" in result.sentence


@pytest.mark.slow
def test_the_same_settings_are_seldom_called_different():
    pool = pool_of("boxes", 4000, steps=1000)
    assert 0.1 < np.mean([run.result.solved for run in pool.runs]) < 0.9
    assert false_alarms(pool, seeds=10) <= 16  # 5% of 200 is 10, give or take 3.


def test_different_tasks_are_marked_and_not_ranked(cli):
    a, b, other = (lab.train("cem", seeds=3, steps=2000, task=task).id for task in ("v1", "v1", "v0"))
    document = cli.json("compare", a, other, b)
    assert sorted(document["ranking"]) == sorted([a, b])
    assert document["experiments"][-1]["not_ranked_because"] == "a different task"
    assert "different tasks, so they are not ranked" in cli.text("compare", a, other)


@pytest.mark.slow
def test_a_tenfold_rate_shows_as_collapses():
    usual, hasty = (
        lab.train("ppo", seeds=20, settings={"learning_rate": rate}, judge="greedy") for rate in (0.005, 0.05)
    )
    collapsed = {row.id: row.collapsed for row in lab.compare(usual, hasty).rows}
    assert collapsed[usual.id] + 5 <= collapsed[hasty.id]


def test_an_agent_that_does_not_learn_is_ranked_by_what_it_scores():
    rule = lab.train("rule", preset="angle-and-spin", name="rule")
    assert all(run.solved == (run.steps_to_solve is not None) for run in rule.runs)
    for poor in (
        lab.train("always-left", steps=1000),
        lab.train("reinforce", steps=300, settings={"learning_rate": 1e-5}),
    ):
        comparison = lab.compare(poor, rule)
        assert "“rule” learns sooner" in comparison.sentence
        assert comparison.rows[0].steps_to_solve == 0


def test_a_confirmation_runs_once_on_seeds_that_chose_nothing():
    pair = [lab.train(agent, seeds=4, steps=3000) for agent in ("cem", "model-lqr")]
    assert [job.wait() for job in confirming.confirm(pair)] == [True, True]
    assert confirming.confirm(pair[::-1]) == []
    first, second = confirming.confirmation_of(pair)
    assert (first.seeds, len(first.seeds)) == (second.seeds, 30)
    assert first.seeds[0] >= 2**31  # Defaults are tuned on seeds from 1,000,000 to 1,999,999.
    swept = lab.sweep("cem", grid={"population": [30]}, seeds=4, steps=3000)
    assert not {run["seed"] for run in swept["confirmation"][0]["runs"]} & {*first.seeds, *range(4)}
    with pytest.raises(lab.LabError, match="only once"):
        confirming.confirm([first, second])
    lab.delete(first)
    with pytest.raises(lab.LabError, match="in the bin"):
        confirming.confirm(pair)


def test_a_confirmation_goes_on_after_a_stop():
    pair, jobs = stopped_confirmation()
    assert any(map(confirming.is_unfinished, confirming.confirmation_of(pair)))
    assert all(job.wait() for job in confirming.confirm(pair))
    finished = [(each.id, len(each.counted), each.status) for each in confirming.confirmation_of(pair)]
    assert finished == [(job.id, 30, "finished") for job in jobs]


def test_edited_code_is_not_confirmed_or_resumed_under_the_old_name(cli, home):
    write_agent(home, "yield linear([0, 0, 1, 0])")
    pair = [lab.train(agent, seeds=2, steps=100) for agent in ("mine", "cem")]
    sweep = lab.sweep("mine", grid={"force": [10]}, seeds=1)
    write_agent(home, "yield linear([0, 0, 1, 1])")
    with pytest.raises(lab.LabError, match="file of mine has changed"):
        confirming.confirm(pair)
    assert "The agent's file has changed" in cli.refusal("resume", sweep["id"])
    assert len(lab.library()) == 3
