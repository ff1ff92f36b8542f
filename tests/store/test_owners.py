"""In a class, the store itself keeps each visitor to their own experiments and their own room."""

import threading
from contextlib import contextmanager

import pytest

import cartpole_core as lab
from cartpole_core import visitors
from cartpole_core.jobs import stored_job, training
from cartpole_core.jobs.setups import make_recipe
from cartpole_core.store import experiments, open_store

QUICK = {"seeds": 1, "steps": 2000}


@contextmanager
def signed_in(name):
    """On this thread alone, as a page is."""
    page, before = threading.current_thread(), visitors.recognisers[:]
    visitors.recognisers[:] = [
        lambda: visitors.Visitor(name.lower(), name) if threading.current_thread() is page else None
    ]
    try:
        yield
    finally:
        visitors.recognisers[:] = before


def test_others_can_look_and_change_nothing():
    store, teachers = open_store(), lab.train("cem", **QUICK)
    with signed_in("Ada"):
        hers, binned = lab.train("cem", **QUICK), lab.train("cem", **QUICK)
        lab.delete(binned)
        draft = training.start(make_recipe("cem", steps=2000), [0], is_draft=True)
        draft.wait()
    with signed_in("Bob"):
        his = lab.train("cem", **QUICK)
        for attempt in (
            lambda: lab.stop(hers),
            lambda: lab.resume(hers, steps=5000),
            lambda: lab.delete(his, hers, erase=True),
            lambda: store.library.edit(hers, "mine now", ""),
            lambda: store.library.set_deleted([binned.id], False),
            lambda: store.library.keep_draft(draft.id),
        ):
            with pytest.raises(lab.LabError, match="Ada's"):
                attempt()
        with pytest.raises(lab.LabError, match="the teacher's"):
            lab.delete(teachers)
        store.library.erase([binned.id])
        store.library.drop_drafts([draft.id])
        assert [each.id for each in store.library.entries()] == [his.id]
        assert len(store.library.entries(everyones=True)) == len(lab.compare(his, hers, teachers).rows) == 3
    assert (lab.load(hers), lab.load(binned).deleted, lab.load(draft).kind) == (hers, True, "draft")
    lab.delete(hers, his, erase=True)  # The command line is the teacher.
    assert [each.id for each in lab.library()] == [teachers.id]


def test_a_visitors_room_is_their_own_and_has_an_end(monkeypatch):
    monkeypatch.setattr(experiments, "MAX_VISITOR_BYTES", 20_000)
    monkeypatch.setattr(stored_job, "_ROOM_SECONDS", 0)
    with signed_in("Ada"):
        with pytest.raises(lab.LabError, match="each student has"):
            lab.train("ppo", seeds=1, steps=50_000_000)
        [full] = lab.library()
        with pytest.raises(lab.LabError, match="empty your bin"):
            lab.train("cem", **QUICK)
    with signed_in("Bob"):
        assert lab.train("cem", seeds=1, steps=300).status == "finished"
    with signed_in("Ada"):
        lab.delete(full, erase=True)
        assert lab.train("cem", seeds=1, steps=300).status == "finished"
