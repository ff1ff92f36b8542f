"""Choosing an experiment from the library."""

import time
from collections.abc import Sequence
from functools import partial

import streamlit as st

from cartpole_core.experiments.kinds import Experiment
from cartpole_core.store import open_store
from cartpole_core.store.library import Entry
from cartpole_core.ui.views.lookup import find
from cartpole_core.visitors import current_visitor, may_change

MOST_LISTED = 300


def owner_name(entry: Entry | Experiment) -> str:
    return entry.owner.name if entry.owner else "the teacher"


def entry_label(entry: Entry | Experiment) -> str:
    made = time.strftime("%d %b %H:%M", time.localtime(entry.created))
    by = "" if may_change(entry.owner) else f" · by {owner_name(entry)}"
    return f"{entry.name}{' (flagged)' * entry.is_flagged}{by} · {made} · {entry.id}"


def labels_of(kinds: Sequence[str], *wanted: str | None) -> dict[str, str]:
    """The newest experiments of some kinds by id, with any older or draft ones that are `wanted`."""
    listed = partial(open_store().library.entries, limit=MOST_LISTED, kinds=kinds)
    entries = listed() + (listed(everyones=True) if current_visitor() else [])  # In a class, one's own come first.
    labels = {entry.id: entry_label(entry) for entry in entries}
    for experiment in map(find, (each for each in wanted if each not in labels)):
        if experiment and experiment.kind.replace("draft", "training") in kinds:
            labels = {experiment.id: entry_label(experiment)} | labels
    return labels


def nothing_yet(doing: str) -> None:
    st.markdown(f"There is nothing to {doing} yet. Train an agent first: it takes a few seconds.")
    st.page_link("pages/train.py", label="Go to Train", icon=":material/play_circle:")
