"""Replay, Stress and Play show the policies that they say they do."""

import numpy as np
import pytest

import cartpole_core as lab
from cartpole_core.jobs import training
from cartpole_core.jobs.setups import make_recipe
from cartpole_core.store import open_store
from cartpole_core.ui.views.lineup import Player
from tests.harness import wait_until


@pytest.fixture
def good():
    return lab.train("model-lqr", seeds=3, steps=2000, name="good")


@pytest.fixture
def poor():
    return lab.train("ppo", seeds=2, steps=1500, physics={"pole_length": 15}, name="poor")


def opened(view, **address):
    if address:
        view.adopt({name: str(value) for name, value in address.items()})
    view.settle()
    return view


def test_the_boxes_titles_are_of_the_experiment_and_seed_that_are_shown(pages, good, poor):
    assert opened(pages.replay, id=good.id).lineup.picks[0].seed_titles()[0] == "0 · solved"
    pages.lineup.change(0, Player(poor.id, 1, 0))
    [pick] = opened(pages.replay).lineup.picks
    assert pick.seed_titles()[1] == "1 · not solved"
    assert pick.step_titles()[0] == f"Step 0 · {pick.history.checkpoints[1][0].score:.0f}"


def test_the_players_are_kept_across_pages_and_reloads(pages, reloaded, good, poor):
    opened(pages.replay, id=good.id, seed=2, episode="worst").lineup.add(wants_untrained=False)
    pages.lineup.change(1, Player(poor.id, 1, 0))
    names = [each.name for each in opened(pages.replay).showings()]
    assert [name.partition(" after")[0] for name in names] == ["1. good, seed 2", "2. poor, seed 1"]
    assert [each.name for each in reloaded(pages, "replay").showings()] == names
    for page in ("stress", "play"):
        opened(getattr(pages, page))
        assert reloaded(pages, page).lineup.players == [Player(good.id, 2), Player(poor.id, 1, 0)]
    assert pages.play.opponent_name.startswith("good, seed 2")


def test_a_deleted_experiment_is_never_replaced_by_another(pages, good, poor):
    lab.delete(poor)
    view = opened(pages.replay, id=poor.id)
    assert (view.showings(), view.address()["id"]) == ([], poor.id)
    assert view.lineup.notices == ["“poor” is in the bin. The Compare page can restore it."]


@pytest.mark.parametrize(
    "part", ["seed=x", "step=-1", "others=a:b", "others=a:1:2:3", "episode=x", "shoves=1", "shoves=1:999", "pushes=x"]
)
def test_a_bad_part_of_replays_address_is_reported(pages, good, part):
    view = opened(pages.replay, id=good.id, **dict([part.split("=")]))
    assert (len(view.problems), len(view.showings())) == (1, 1)


def test_a_shove_lands_on_the_policy_on_screen_while_training_goes_on(pages):
    job = training.start(make_recipe("cem", steps=50_000_000), [0], watch=True)
    try:
        [before] = wait_until(lambda: opened(pages.replay, id=job.id).showings())
        wait_until(lambda: lab.load(job.id).runs[0].steps > before.pick.step + 2000)
        pages.replay.shove(2, 100)
        [after] = opened(pages.replay).showings()
    finally:
        lab.stop(job.id)
    assert (after.pick.policy, after.name, pages.replay.shoves) == (before.pick.policy, before.name, [(2, 100)])
    assert after.episode.states[2, 3] - before.episode.states[2, 3] == pytest.approx(np.radians(100))


def test_shoves_are_kept_until_the_scene_changes(pages, reloaded, good):
    view = opened(pages.replay, id=good.id)
    for step, spin in ((50, 10), (20, -10), (500, 10)):  # The last is after the end.
        view.shove(step, spin)
        view.settle()
    assert view.shoves == reloaded(pages, "replay").shoves == [(50, 10), (20, -10)]
    view.episode = "best"
    assert opened(view).shoves == []


def test_a_stress_cell_is_the_same_on_the_page_and_by_command(pages, cli, poor):
    study = opened(pages.stress, id=poor.id, seed=1, side=3).map_of(pages.lineup.picks[0])
    study.work()
    vary = [word for name, value in study.cells[1].items() for word in ("--vary", f"{name}={value}")]
    assert cli.json("stress", poor.id, "--seed", 1, *vary)["cells"][0]["mean"] == study.means.flat[1]
    assert "100 episodes a cell" in cli.text("stress", poor.id, *vary)


def test_a_stress_map_holds_what_was_trained_on_and_keeps_its_ranges(pages, reloaded, poor):
    view = opened(pages.stress, id=poor.id)
    assert {15, 7.5} <= set(view.vary()[0][1])
    view.set_range("force", (20, 5))
    view.choose_cell(14, 19.9)
    assert (reloaded(pages, "stress").vary(), reloaded(pages, "stress").cell) == (
        view.vary(),
        {"pole_length": 15, "force": 20},
    )
    view.set_range("force", (5, 10))
    assert opened(view).cell == {}


def test_a_game_outlives_the_renaming_and_deleting_of_its_opponent(pages, good):
    match = opened(pages.play, id=good.id).match
    open_store().library.edit(good, "renamed", "")
    assert (opened(pages.play).match is match, pages.play.opponent_name[:7]) == (True, "renamed")
    lab.delete(good)
    assert opened(pages.play).match is match
    assert "stands" in pages.play.notices[0]
    pages.play.new_game()
    assert opened(pages.play).match.pick is None
    assert "You play against the rule" in pages.play.notices[0]


def test_choosing_the_rule_keeps_the_line_up(pages, reloaded, good):
    opened(pages.play, id=good.id).choose(None)
    assert opened(pages.play).match.pick is reloaded(pages, "play").match.pick is None
    assert opened(pages.replay).lineup.picks[0].experiment.id == good.id
