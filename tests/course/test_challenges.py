"""Each challenge's first settings fail, its par can be reached, and its rules hold."""

import pytest

import cartpole_core as lab
from cartpole_core.course.attempts import best_of, result_of
from cartpole_core.course.challenges import all_challenges, get_challenge
from cartpole_core.jobs import training
from cartpole_core.ui.session import Session
from tests.harness import wait_until

SOLUTIONS = {
    "broken-agent": {"set.learning_rate": 0.015, "set.discount": 0.99},
    "late-push": {"agent": "cem"},
    "noisy-sensors": {
        "set.scale_inputs": False,
        "set.anneal_steps": 150_000,
        "set.discount": 0.99,
        "set.value_weight": 0.01,
    },
    "fewest-steps": {
        "set.carts": 1,
        "set.rollout_steps": 64,
        "set.batch_size": 64,
        "set.epochs": 10,
        "set.clip": 0.2,
        "set.learning_rate": 0.006,
        "set.discount": 0.95,
        "set.gae_lambda": 0.8,
        "set.value_weight": 0.1,
    },
    "every-pole": {"randomise.pole_length": "2,5", "randomise.force": "3,10", "set.anneal_steps": 200_000},
    "park": {"reward.on_goal": 1, "reward.distance": -0.5},
    "backfire": {"reward.alive": 2, "reward.fall": -100},
    "swing-up": {"agent": "dqn", "reward.height": 1},
}
TEACHERS = """title = "Heavy <b>pole</b>"
story = "Ünïcode"
may_change = ["set.population"]
budget = 2_000
seeds = 2
mark = 20
par = 400.5
[start]
agent = "cem"
physics.pole_mass = 0.5
"set.elite_share" = 0.1
"""


def attempt(challenge, changes):
    setup = challenge.setup_of(challenge.first_link | changes)
    (job := training.start(*setup)).wait()
    return result_of(challenge, lab.load(job.id))


def write(home, text, name="heavy", encoding="utf-8"):
    (home / "challenges").mkdir(parents=True, exist_ok=True)
    (home / "challenges" / f"{name}.toml").write_bytes(text.encode(encoding))


@pytest.mark.slow
@pytest.mark.parametrize("key", all_challenges()[0])
def test_the_start_fails_and_the_par_can_be_reached(key):
    challenge = get_challenge(key)
    assert not attempt(challenge, {}).passes
    assert (solved := attempt(challenge, SOLUTIONS[key])).is_on_par, solved
    assert best_of(challenge).figure == solved.figure


def test_the_best_is_kept_until_the_rules_change(home):
    write(home, TEACHERS)
    challenge = get_challenge("heavy")
    figures = [attempt(challenge, {"set.population": size}).figure for size in (2, 20, 128)]
    assert best_of(challenge).figure == max(figures) > figures[-1]
    write(home, TEACHERS.replace("2_000", "3_000"))
    assert best_of(get_challenge("heavy")) is None


def test_only_an_attempt_within_the_rules_and_on_its_fresh_seeds_is_marked(home):
    write(home, TEACHERS)
    challenge = get_challenge("heavy")
    recipe, seeds = challenge.setup_of(challenge.first_link)
    assert seeds[0] >= 2**31
    assert seeds != challenge.setup_of(challenge.first_link | {"set.population": 9}).seeds
    assert attempt(challenge, {"set.elite_share": 0.5}) is attempt(challenge, {"reward.lean": -1}) is None
    (job := training.start(recipe, range(2))).wait()
    assert result_of(challenge, lab.load(job.id)) is best_of(challenge) is None


def test_train_holds_to_a_challenges_rules_and_an_attempt_counts_unwatched(home):
    write(home, TEACHERS)
    view = Session().train
    view.adopt({"challenge": "heavy", "agent": "cem", "physics.pole_mass": "0.1"})
    assert (view.setup.recipe.task.physics.pole_mass, "does not let you change" in view.problems[0]) == (0.5, True)
    for name, value in (("set.population", 9), ("agent", "ppo"), ("steps", 99_999), ("seeds", 1)):
        view.change(name, value)
    recipe, seeds = view.setup
    assert (recipe.agent, recipe.settings["population"], recipe.budget, len(seeds)) == ("cem", 9, 2000, 2)
    (again := Session().train).adopt(view.address())
    assert (again.setup, again.problems) == (view.setup, [])
    view.wish(view.train)
    view.settle()
    assert wait_until(lambda: best_of(view.challenge)).link["set.population"] == "9"


def test_where_the_agent_is_free_its_settings_need_not_be(home):
    write(home, TEACHERS.replace("set.population", "agent"))
    challenge, link = get_challenge("heavy"), {"agent": "ppo", "physics.pole_mass": 0.5}
    assert challenge.broken_rule(challenge.setup_of(link).recipe) is None
    assert "set.clip" in challenge.broken_rule(challenge.setup_of(link | {"set.clip": 1}).recipe)
    assert "that learns" in challenge.broken_rule(challenge.setup_of(link | {"agent": "rule"}).recipe)


def test_a_teachers_file_is_listed_however_windows_saved_it(cli, home):
    write(home, TEACHERS.replace("\n", "\r\n"), encoding="utf-8-sig")
    listed = cli.json("challenges")
    assert [each["key"] for each in listed] == [*SOLUTIONS, "heavy"]
    assert listed[-1]["title"] == "Heavy <b>pole</b>"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("mark = 20", "mark = = 20", "line 6"),
        ("mark = 20", "", "It has no mark"),
        ("mark = 20", 'mark = "20"', "mark must be a number"),
        ("mark = 20", "mark = 450", "at least as good"),
        ("mark = 20", "mark = nan", "at least as good"),
        ("seeds = 2", "seed = 2", "Did you mean seeds"),
        ("seeds = 2", "seeds = 0", "from 1 to 2,000"),
        ("seeds = 2", 'measure = "map-share"', "A map is needed"),
        ("set.population", "physics.force", "no part that may be changed"),
        ('"set.population"', "7", "no part that may be changed"),
        ("pole_mass", "pole_weight", "no physics setting"),
        ('agent = "cem"', 'agent = "cem"\nseed = 4', "drawn fresh"),
        ("Ünïcode", "x" * 30_000, "past the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_file_is_explained_and_costs_only_itself(home, old, new, cause):
    write(home, TEACHERS.replace(old, new))
    found, [problem] = all_challenges()
    assert (list(found), "heavy.toml" in problem) == (list(SOLUTIONS), True)
    assert cause in problem
