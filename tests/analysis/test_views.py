import itertools
import json

import numpy as np
import plotly.graph_objects as go
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cartpole_core as lab
from benchmarks.notes import BROKEN, LEARNERS, note_keys
from cartpole_core.agents.registry import BUILT_IN
from cartpole_core.analysis.curves import Line, band, quartiles, trailing_mean, training_lines
from cartpole_core.analysis.game import Game
from cartpole_core.analysis.notes import notes_on
from cartpole_core.analysis.policy_map import PolicyMap
from cartpole_core.analysis.replays import Start, replay, typical_episode
from cartpole_core.analysis.step_table import step_table
from cartpole_core.analysis.stress import StressMap
from cartpole_core.analysis.untrained import coin_episode, first_policy
from cartpole_core.analysis.verdict import headline, verdict_of
from cartpole_core.charts import comparing, inside, training
from cartpole_core.charts.figure import to_json
from cartpole_core.charts.maps import map_picture
from cartpole_core.charts.overlay import Style, curve_titles, overlay_chart, overlay_of
from cartpole_core.experiments.recipes import Recipe
from cartpole_core.jobs.setups import make_recipe
from cartpole_core.policies.forms import always_samples, linear_rule, to_bytes
from cartpole_core.world.task import Task
from tests.helpers import agrees, gymnasium_returns, history


@given(st.lists(st.integers(1, 500), min_size=1, max_size=40), st.integers(1, 50))
def test_smoothing_is_a_trailing_mean(values, window):
    expected = [np.mean(values[max(end - window, 0) : end]) for end in range(1, len(values) + 1)]
    np.testing.assert_allclose(trailing_mean(np.array(values), window), expected)


def test_quartiles_are_numpys():
    rows = np.random.default_rng(0).normal(size=(9, 30))
    rows[1:][rows[1:] > 0.5] = np.nan
    np.testing.assert_allclose(quartiles(rows), np.nanpercentile(rows, [25, 50, 75], axis=0))


def test_a_seed_that_solves_early_does_not_pull_the_median_down():
    quick, slow = Line(np.array([0, 10]), np.array([0, 500]), True), Line(np.arange(101), np.arange(101.0), True)
    curves = band([quick, quick, slow])
    assert (np.diff(curves.centre) >= 0).all()
    assert (curves.x[-1], curves.centre[-1]) == (100, 500)


def test_a_live_band_ends_where_the_slowest_seed_is():
    assert band([Line(np.arange(end), np.ones(end), False) for end in (30, 50, 900)]).x[-1] == 29


def test_smoothing_comes_before_thinning():
    found = history(lab.train("reinforce", seeds=1, settings={"learning_rate": 1e-5}, seed=1))
    curves, returns = band(training_lines(found, "episodes", 500)), found.episodes[1]["return"]
    assert len(curves.x) < len(returns) / 5
    assert curves.centre[-1] == pytest.approx(returns[-500:].mean())


def test_the_verdict_tells_a_lucky_episode_from_a_test():
    experiment = lab.train("random-guess", preset="classic", task="v0", seeds=20)
    verdict = verdict_of(experiment)
    assert (verdict.luckiest_score, verdict.lucky) == (200, 20 - verdict.solved)
    assert verdict.lucky
    assert headline(experiment) == f"{verdict.solved} of 20 seeds solved"


@pytest.mark.parametrize("key", BROKEN)
def test_each_note_shows_on_a_run_broken_on_purpose(key):
    agent, options = BROKEN[key]
    assert key in note_keys(agent, 0, 10, **options)


@pytest.mark.parametrize("agent", LEARNERS)
@pytest.mark.slow
def test_no_note_shows_on_healthy_runs(agent):
    assert note_keys(agent, 0, 10) == set()


def test_stress_cells_score_as_gymnasium_does(cli):
    experiment = lab.train("rule", preset="angle-and-spin", seeds=1)
    vary = {"pole_length": [0.4, 4], "sensor_noise": [0, 0.3], "action_delay": [0, 3]}
    arguments = [word for name, values in vary.items() for word in ("--vary", f"{name}={values[0]},{values[1]}")]
    cells = cli.json("stress", experiment.id, *arguments)["cells"]
    assert [tuple(cell["values"].values()) for cell in cells] == list(itertools.product(*vary.values()))
    for cell in cells:
        theirs = gymnasium_returns(lambda seen: seen[2] + seen[3] >= 0, 40, lab.make_env("v1", cell["values"]))
        assert agrees(theirs, cell["mean"]), cell
    assert lab.stress(experiment, {"force": [10]})["cells"][0]["mean"] == experiment.runs[0].test_mean


def test_endurance_tells_balancing_from_drifting():
    drifter, steady = lab.train("rule", preset="angle-and-spin", seeds=1), lab.train("model-lqr", seeds=1)
    assert lab.stress(steady, {}, endurance=True)["endurance"]["lengths"] == [100_000] * 16
    assert lab.stress(drifter, {}, endurance=True)["endurance"]["endings"]["The cart left the track"] >= 12


def test_a_person_who_follows_the_hints_plays_the_agents_episode():
    policy, start = linear_rule([0, 0, 1, 0, 0]), Start.new(0, 3)
    game, episode = Game(Task(), start, policy), replay(to_bytes(policy), Task(), start)
    for _ in range(episode.score + 5):
        game.push(game.hint())
    assert (game.score, game.ending) == (episode.score, episode.ending)
    assert np.array_equal(game.state, episode.states[-1])


@pytest.mark.parametrize("agent", BUILT_IN)
def test_every_view_works_for_every_agent(agent):
    found = history(lab.train(agent, seeds=2, steps=2500, name="<b>x</b>"))
    policy = lab.policy(found.experiment)
    episode = typical_episode(to_bytes(policy), Recipe("rule"), 0)
    table = step_table(policy, episode)
    assert table["Return so far"][-2] == episode.score
    assert always_samples(policy) or np.array_equal(lab.act(policy, episode.observations), table["Push"][:-1])
    for wants_value in (False, True):
        assert json.dumps(map_picture(PolicyMap(policy, episode, (0, 2), wants_value)), allow_nan=False)
    tables = {"<b>x</b>": table, "other": table}
    charts = [
        training.reward_chart(Task(), found, "episodes", 20, found),
        inside.episode_chart(Task(), tables, inside.strips_of(Task(), tables)),
        *(
            overlay_chart(overlay_of([found], Style(each, "seconds", 5, "range", "x")))
            for each in curve_titles([found])
        ),
        comparing.solved_chart([found.experiment]),
    ]
    for chart in charts:
        assert go.Figure(chart).data  # Plotly checks every property.
        assert "<b>" not in to_json(chart)


def advice_on(agent, **options):
    notes = notes_on(history(lab.train(agent, seeds=3, **options)))
    return {note.key: note.advice for note in notes}


def test_advice_is_in_the_sliders_words_and_within_their_ranges(cli):
    slowest = advice_on("reinforce", settings={"learning_rate": 1e-5}, steps=30_000)
    assert slowest["never-improved"] == "Try “Learning rate (α)” at 0.0001."
    fastest = advice_on("reinforce", settings={"learning_rate": 1, "discount": 0, "standardise": "never"}, steps=30_000)
    assert fastest["never-improved"] == "Try “Learning rate (α)” at 0.1."
    assert advice_on(BROKEN["overvalued"][0], **BROKEN["overvalued"][1])["overvalued"] == "Try “Target network” on."
    printed = cli.text("train", "reinforce", "--set", "learning_rate=1e-5", "--steps", 30_000, "--seeds", 3)
    assert "(--set learning_rate=0.0001)" in printed


@pytest.mark.parametrize("agent", BUILT_IN)
def test_the_first_screen_has_an_episode_for_every_agent(agent):
    recipe = make_recipe(agent)
    policy = first_policy(recipe, 0)
    episode = typical_episode(policy, recipe, 0) if policy else coin_episode(recipe.task)
    assert episode.ending != "It lasted to the time limit"
    assert (len(episode.states), episode.score) == (episode.length + 1, episode.length)


def test_a_sketch_covers_the_map_at_once_and_changes_no_result():
    vary = {"force": list(range(1, 10)), "pole_length": [0.2, 0.5, 1, 2, 4, 8]}
    plain, sketched = (
        StressMap(lab.linear([0.1, 0.3, 3, 1]), Task(), False, 0, vary, 10, each) for each in (False, True)
    )
    sketched.work(seconds=60)
    assert (np.isfinite(sketched.guesses()).all(), np.isnan(sketched.means).all()) == (True, True)
    plain.work(), sketched.work()
    assert (sketched.document(), np.isnan(sketched.guesses()).all()) == (plain.document(), True)
