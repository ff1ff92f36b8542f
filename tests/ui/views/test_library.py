"""Compare, Tune and Learn."""

import ast
import re

import cartpole_core as lab
from cartpole_core.jobs.setups import make_recipe
from cartpole_core.sweeps.plan import invalid_values, make_plan
from tests.harness import ROOT


def test_a_fresh_compare_shows_the_newest_two_and_ticks_none(pages):
    ids = [lab.train("random", seeds=1).id for _ in range(3)]
    pages.compare.settle()
    assert (pages.compare.compared, pages.compare.chosen, pages.compare.address()) == (ids[:0:-1], [], {})


def test_a_binned_or_unknown_id_is_reported_and_nothing_stands_in(pages):
    gone, _ = (lab.train("random", seeds=1).id for _ in range(2))
    lab.delete(gone)
    (view := pages.compare).adopt({"ids": f"{gone},nothing"})
    view.settle()
    assert (view.binned, view.compared, len(view.problems)) == ([gone], [], 1)
    view.set_deleted([gone], False)
    view.settle()
    assert (view.binned, view.compared) == ([], [gone])


def test_cells_are_added_and_taken_away(pages, reloaded):
    sweep = lab.sweep("cem", grid={"population": [3, 4, 5]}, seeds=1, steps=300)["id"]
    (view := pages.tune).settle()
    view.toggle(2, drawn=[0])
    assert (view.sweep.id, reloaded(pages, "tune").cells) == (sweep, [0, 2])
    view.toggle(0, drawn=view.cells)
    assert view.cells == [2]
    view.adopt({"sweep": "nothing"})
    assert (view.sweep, len(view.notices)) == (None, 1)


def test_bad_grid_values_are_known_before_the_start():
    recipe = make_recipe("cem")
    plan = make_plan(recipe, range(2), {"population": ["3", "1000", "x"], "force": ["5"]})
    assert invalid_values(recipe, plan) == ["“Population” must be a whole number from 2 to 128, not 1000 or x."]


def test_no_message_that_a_page_may_show_names_a_flag_or_a_command():
    for path in (ROOT / "cartpole_core").rglob("*.py"):
        calls = [each for each in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(each, ast.Call)]
        for call in calls if path.parent.name not in ("cli", "server") else ():
            if ast.unparse(call.func) in ("LabError", "layout.notice", "layout.small_print") and call.args:
                assert not re.search(r"--[a-z]|cartpole-lab", ast.unparse(call.args[0])), path
