"""What is trained further, confirmed or set up again."""

import pytest

import cartpole_core as lab
from cartpole_core.experiments.kinds import Trained
from cartpole_core.experiments.recipes import Recipe
from cartpole_core.experiments.records import RunResult
from cartpole_core.jobs import confirming
from cartpole_core.jobs.continuing import lengthened, unfinished_runs
from cartpole_core.jobs.setups import checked_again, choices_in, make_recipe


def test_a_run_that_ended_by_itself_is_not_taken_further():
    ends = [("finished", 400), ("finished", 1000), ("failed", 400), ("stopped", 400), ("interrupted", 400)]
    experiment = Trained("", Recipe("cem", budget=1000), tuple(RunResult(seed, *end) for seed, end in enumerate(ends)))
    assert [run.seed for run in unfinished_runs(experiment)] == [3, 4]
    assert [run.seed for run in unfinished_runs(experiment, lengthened(experiment.recipe, 2000))] == [1, 3, 4]


def test_a_confirmation_does_not_speak_for_a_pair_that_was_trained_longer():
    pair = [lab.train("cem", seeds=1, steps=steps) for steps in (10, 20)]
    assert all(job.wait() for job in confirming.confirm(pair))
    assert len(confirming.confirmation_of(pair)) == 2
    longer = lab.resume(pair[0], steps=30)
    assert (longer.id, confirming.confirmation_of([longer, pair[1]])) == (pair[0].id, [])


@pytest.mark.parametrize(
    "choice",
    [
        {"preset": "a2c"},
        {"settings": {"clip": 0.25}},
        {"task": "v0"},
        {"physics": {"force": 7}},
        {"steps": 300},
        {"until_solved": True},
        {"judge": "greedy"},
    ],
    ids=lambda choice: next(iter(choice)),
)
def test_each_choice_is_read_back_from_its_recipe_and_outlasts_a_second_check(choice):
    recipe = make_recipe("ppo", **choice)
    assert choices_in(recipe) == choice
    assert checked_again(recipe) == recipe
