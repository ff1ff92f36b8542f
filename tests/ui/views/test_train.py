"""The Train page's address, controls and results agree."""

import threading
from functools import partial

import pytest

import cartpole_core as lab
from cartpole_core.experiments.recipes import BUDGET
from cartpole_core.experiments.run import Run
from cartpole_core.jobs import continuing, training
from cartpole_core.settings import fields, slider_stops
from cartpole_core.ui.views.lineup import Player
from cartpole_core.ui.views.train import setup_of
from cartpole_core.ui.widgets.slider import _Wire
from cartpole_core.world.task import Physics
from tests.harness import wait_until

ENDLESS = "50000000"


@pytest.fixture
def view(pages):
    pages.train.adopt({"agent": "cem", "seeds": "2", "steps": "3000"})
    pages.train.is_watching = False
    yield pages.train
    training.stop_all(lab.library())


def train_longer(view):
    """The button as it was drawn, with twice the budget."""
    doubled = {unit: 2 * amount for unit, amount in view.shown.recipe.budgets.items()}
    return partial(view.go_on, continuing.lengthened(view.shown.recipe, **doubled))


def press(view, *actions):
    for action in actions:
        view.wish(action)
    view.settle()
    assert view.error is None
    return view.shown


def finish(view, *actions):
    press(view, *actions)
    wait_until(lambda: not view.shown.is_live)
    return view.shown


def test_another_agents_results_leave_with_it_and_come_back(view):
    trained = finish(view, view.train)
    view.change("agent", "always-left", ("steps",))
    assert (view.shown, view.ghost.id, "id" in view.address()) == (None, trained.id, False)
    assert press(view, view.return_to_latest).id == trained.id
    assert view.setup.recipe == trained.recipe


def test_an_id_alone_brings_its_own_set_up(view):
    ppo = lab.train("ppo", seed=4, seeds=2, steps=600, settings={"clip": 0.1}, physics={"force": 7})
    view.adopt({"id": ppo.id})
    assert (view.shown.id, view.setup.recipe, list(view.setup.seeds)) == (ppo.id, ppo.recipe, [4, 5])
    assert view.earlier_settings(view.shown) == []


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("seeds", 3, "Seeds 2"),
        ("seed", 1, "First seed 0"),
        ("steps", 9, "Budget (steps) 3,000"),
        ("set.population", 5, "Population 30"),
        ("physics.gravity", 5, "Gravity (m/s²) 9.8"),
        ("task", "v0", "Task v1"),
        ("until_solved", True, "Stop when solved off"),
    ],
)
def test_any_change_marks_the_results_as_earlier(view, pages, reloaded, name, value, words):
    trained = finish(view, view.train)
    view.change(name, value)
    assert view.earlier_settings(trained) == reloaded(pages, "train").earlier_settings(trained) == [words]


def test_after_training_longer_the_address_repeats_the_result(view, pages, reloaded):
    finish(view, view.train)
    longer = finish(view, train_longer(view))
    assert (longer.recipe.budget, view.earlier_settings(longer)) == (6000, [])
    assert reloaded(pages, "train").setup.recipe == longer.recipe


def test_train_runs_a_value_that_arrived_with_the_click(view):
    view.wish(view.train)
    view.change("set.population", 7)
    assert press(view).recipe.settings["population"] == 7


def test_stop_stops_the_one_that_is_shown(view):
    view.change("steps", ENDLESS)
    first = press(view, view.train, partial(view.ask, "pause"))
    view.change("set.population", 7)
    second = press(view, view.train)
    assert view.address()["id"] == second.id != first.id
    assert finish(view, partial(view.ask, "stop")).id == second.id
    assert lab.load(first).is_live
    assert view.ghost_name(view.ghost, second) == "Population 30"


def test_a_second_press_makes_no_second_experiment(view):
    finish(view, view.train, view.train)
    button = train_longer(view)
    longer = finish(view, button, button)
    assert press(view, button).revision == longer.revision
    assert len(lab.library()) == 1


def test_keep_keeps_the_draft_that_the_controls_show(view):
    view.change("steps", ENDLESS)
    view.is_drafting = True
    assert press(view).kind == "draft"
    view.change("set.population", 7)
    press(view, view.keep)
    assert [setup_of(each).recipe for each in lab.library()] == [view.setup.recipe]


def test_a_deleted_experiment_is_reported_and_leaves_the_address(view):
    lab.delete(finish(view, view.train))
    assert (press(view), "id" in view.address()) == (None, False)
    assert "is in the bin" in view.problems[0]


def test_catching_up_says_how_far_it_is(monkeypatch):
    experiment, may_go_on = lab.train("cem", seeds=1, steps=400_000), threading.Event()
    advance = Run.advance
    monkeypatch.setattr(
        Run, "advance", lambda run, stop: (run.steps < 200_000 or may_go_on.wait(60)) and advance(run, stop)
    )
    monkeypatch.setattr("cartpole_core.jobs.stored_job.TURN_SECONDS", 0)
    job = continuing.go_on(experiment.id, 800_000)
    try:
        wait_until(lambda: job.repeated[0] >= 200_000)
        headway = training.progress_of(lab.load(experiment))
    finally:
        may_go_on.set()
    assert headway.catching_up == (pytest.approx(200_000, rel=0.1), 400_000)
    assert headway.share_done == pytest.approx(0.5, abs=0.02)
    job.wait()


@pytest.mark.parametrize(
    ("text", "taken"), [("9.8", 9.8), (" 1e1 ", 10), ("9,8", 9.8), ("9,8,1", None), ("101", None), ("", None)]
)
def test_a_typed_value_is_taken_or_refused_with_its_range(text, taken):
    values = []
    wire = _Wire(fields(Physics)["gravity"], values.append)
    wire.take({"text": text, "turn": 1})
    assert (values, "a number from 0 to 100" in wire.refusal) == (([], True) if taken is None else ([taken], False))


def test_a_slider_passes_through_its_usual_value():
    assert {0, 9.8, 10, 100} <= set(slider_stops(fields(Physics)["gravity"], 12.5, 9.8))


@pytest.mark.parametrize(
    ("text", "taken"), [("20,000", [20_000]), ("20 000", [20_000]), ("20.000", []), ("2e4", [20_000])]
)
def test_a_number_that_could_be_read_two_ways_is_refused(text, taken):
    values = []
    _Wire(BUDGET, values.append).take({"text": text, "turn": 1})
    assert values == taken


def test_train_does_not_run_the_old_value_in_place_of_a_refused_one(view):
    view.wish(view.train)
    view.refuse_wishes("Population: “lots” is not a number.")
    view.settle()
    assert (lab.library(), view.error) == ([], "Nothing was started. Population: “lots” is not a number.")


def test_train_longer_goes_to_a_budget_that_was_typed(view):
    finish(view, view.train)
    view.change("steps", 10_000)
    assert finish(view, train_longer(view)).recipe.budget == 10_000


def test_going_back_to_the_ghost_does_not_draw_it_twice(view, pages, reloaded):
    first = finish(view, view.train)
    view.watch(Player(first.id, 1, 0))
    earlier = view.address()
    assert reloaded(pages, "train").player == Player(first.id, 1, 0)
    view.change("set.population", 7)
    finish(view, view.train)
    view.adopt(earlier)
    assert (view.shown.id, view.ghost) == (first.id, None)


def test_training_longer_doubles_a_budget_in_episodes(view):
    view.change("episodes", 60, ("steps",))
    press(view, view.train)
    wait_until(lambda: not view.shown.is_live)
    press(view, train_longer(view))
    wait_until(lambda: not view.shown.is_live)
    assert [run.episodes for run in view.shown.runs] == [120, 120]
    assert (view.address()["episodes"], "steps" in view.address(), view.earlier_settings(view.shown)) == (
        "120",
        False,
        [],
    )
