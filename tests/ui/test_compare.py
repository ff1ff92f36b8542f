"""The Compare page, without a browser."""

import pytest
from streamlit.testing.v1 import AppTest

import cartpole_core as lab
from cartpole_core.store import open_store
from cartpole_core.visitors import Visitor
from tests.harness import ROOT, wait_until


def compare_page(**query):
    page = AppTest.from_file(str(ROOT / "pages" / "compare.py"), default_timeout=60)
    page.query_params.update(query)
    return page


def test_saving_from_an_earlier_page_erases_nobodys_words():
    key = lab.train("random", seeds=1).id
    mine, theirs = (compare_page(ids=key).run() for _ in range(2))

    def save(page, field, text):
        (page.text_input if field == "name" else page.text_area)(key=f"{field} {key}").set_value(text)
        next(each for each in page.button if each.label == "Save").click().run()
        return lab.load(key).name, lab.load(key).notes

    assert save(theirs, "notes", "their notes") == ("random", "their notes")
    assert save(mine, "name", "my name") == ("my name", "their notes")
    assert save(theirs, "name", "their name") == ("my name", "their notes")
    assert any("someone else has changed the name" in each.proto.body for each in theirs.get("html"))
    assert save(theirs, "name", "their name") == ("their name", "their notes")


@pytest.mark.parametrize("visitor", [None, Visitor("1", "A student")])
def test_a_student_cannot_empty_the_teachers_bin(cli, monkeypatch, visitor):
    open_store().library.set_deleted([lab.train("random", seeds=1).id], True)
    page = compare_page()
    page.session_state["compare tab"] = "Bin"
    with monkeypatch.context() as patch:
        patch.setattr("cartpole_core.visitors.recognisers", [lambda: visitor])
        assert any("for good" in each.label for each in page.run().button) == (not visitor)
    assert cli.text("empty-bin") == "Erased 1 experiment.\n"
    assert open_store().library.entries(deleted=True) == []


def test_a_check_that_ends_while_its_progress_is_drawn_still_shows_its_result(monkeypatch):
    def draw_slowly(reruns):
        wait_until(lambda: not lab.load(reruns[0]).is_live)

    monkeypatch.setattr("cartpole_core.ui.compare.reproduce.training_progress", draw_slowly)
    page = compare_page(ids=lab.train("cem", seeds=2, steps=5_000_000).id).run()
    next(each for each in page.button if each.label == "Rerun it and check").click().run()
    assert any("It matched" in each.proto.body for each in page.get("html"))


def test_delete_leaves_alone_what_a_search_hides():
    ids = [lab.train("random", seeds=1, name=name).id for name in ("apple", "pear")]
    page = compare_page().run()
    assert not any("Delete" in each.label for each in page.button)
    page = compare_page(ids=",".join(ids)).run()
    page.text_input[0].set_value("pear").run()
    next(each for each in page.button if each.label == "Delete").click().run()
    assert [lab.load(each).deleted for each in ids] == [False, True]
