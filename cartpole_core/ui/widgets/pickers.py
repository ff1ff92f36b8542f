"""Choosing an experiment from the library."""

import time
from collections.abc import Sequence

import streamlit as st

from cartpole_core.experiments.kinds import Experiment
from cartpole_core.store import open_store
from cartpole_core.store.library import Entry
from cartpole_core.ui.views.lookup import find

MOST_LISTED = 300


def entry_label(entry: Entry | Experiment) -> str:
    made = time.strftime("%d %b %H:%M", time.localtime(entry.created))
    return f"{entry.name}{' (flagged)' * entry.is_flagged} · {made} · {entry.id}"


def labels_of(kinds: Sequence[str], *wanted: str | None) -> dict[str, str]:
    """The newest experiments of some kinds by id, with any older or draft ones that are `wanted`."""
    labels = {entry.id: entry_label(entry) for entry in open_store().library.entries(limit=MOST_LISTED, kinds=kinds)}
    for experiment in map(find, (each for each in wanted if each not in labels)):
        if experiment and experiment.kind.replace("draft", "training") in kinds:
            labels = {experiment.id: entry_label(experiment)} | labels
    return labels


def nothing_yet(doing: str) -> None:
    st.markdown(f"There is nothing to {doing} yet. Train an agent first: it takes a few seconds.")
    st.page_link("pages/train.py", label="Go to Train", icon=":material/play_circle:")
