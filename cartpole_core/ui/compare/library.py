"""The library: a table of experiments to choose from, and what can be done to the chosen."""

import json
from dataclasses import replace
from datetime import datetime
from functools import lru_cache

import streamlit as st

from cartpole_core.analysis.verdict import count
from cartpole_core.errors import LabError
from cartpole_core.experiments.kinds import WITH_POLICIES, Experiment
from cartpole_core.experiments.recipes import Recipe, in_words
from cartpole_core.jobs import training
from cartpole_core.jobs.setups import Setup, checked_again, choices_in
from cartpole_core.limits import MAX_NAME_LENGTH, MAX_NOTES_LENGTH
from cartpole_core.store import open_store
from cartpole_core.store.library import EditConflictError
from cartpole_core.ui.session import session
from cartpole_core.ui.views.compare import CompareView
from cartpole_core.ui.views.lookup import find, is_in_bin
from cartpole_core.ui.widgets import layout
from cartpole_core.ui.widgets.controls import action, bound
from cartpole_core.ui.widgets.layout import reporting
from cartpole_core.ui.widgets.pickers import MOST_LISTED, entry_label, nothing_yet, owner_name
from cartpole_core.ui.widgets.setup_form import open_in_train
from cartpole_core.visitors import current_visitor, may_change

LIBRARY, RACE, IMPORT, BIN = "Library", "Race agents", "Import", "Bin"


@lru_cache(maxsize=20_000)
def _about(recipe_json: str) -> tuple[str, str]:
    """The agent, and what differs from its defaults or its preset."""
    recipe = Recipe.from_json(json.loads(recipe_json))
    return recipe.agent, ", ".join(in_words(choices_in(recipe)))


def show_in_library(ids: list[str]) -> None:
    session().compare.choose(ids)
    st.session_state["compare tab"] = LIBRARY


def _table(view: CompareView) -> list[str]:
    """Returns the ids of its rows."""
    entries, chosen = view.entries, view.chosen
    search, picks = st.columns([1, 2])
    words = (
        search.text_input("Search", placeholder="Names, notes, agents and settings", icon=":material/search:")
        .lower()
        .split()
    )
    # The table cannot be ticked from the keyboard, and a search can hide ticked rows. This can, and shows them.
    labels = {
        each.id: entry_label(each) for place, each in enumerate(entries) if place < MOST_LISTED or each.id in chosen
    }
    picks.multiselect(
        "Chosen",
        list(labels),
        format_func=labels.__getitem__,
        placeholder="Tick rows below, or type here",
        select_all=False,
        **bound(f"chosen box {[labels[each] for each in chosen]}", chosen, view.choose),
    )
    rows = [(entry, *_about(entry.recipe)) for entry in entries]
    if words:
        texts = [
            f"{each.id} {each.name} {each.notes} {each.status_text} {each.kind} {agent} {rest} ".lower()
            + (each.owner.name.lower() if each.owner else "")
            for each, agent, rest in rows
        ]
        rows = [row for row, text in zip(rows, texts, strict=True) if all(word in text for word in words)]
    listed = [entry for entry, _, _ in rows]
    ids = [entry.id for entry in listed]
    # A selection is row numbers. A new key for new rows keeps it from sliding onto other experiments.
    key = f"library {hash(tuple(ids))} {view.choices_made}"

    def select() -> None:
        view.tick([ids[row] for row in st.session_state[key].selection.rows], among=set(ids))

    is_run = [entry.kind in WITH_POLICIES for entry in listed]
    columns = {
        "Name": [entry.name for entry in listed],
        **({"By": list(map(owner_name, listed))} if current_visitor() else {}),
        "Agent": [agent if entry.kind != "sweep" else f"{agent} (sweep)" for entry, agent, _ in rows],
        "Settings that differ": [changes for _, _, changes in rows],
        "Solved": [entry.solved if has else None for entry, has in zip(listed, is_run, strict=True)],
        "Seeds": [entry.seeds or None for entry in listed],
        "Test mean": [entry.test_mean for entry in listed],
        "Status": [entry.status_text for entry in listed],
        "Made": [datetime.fromtimestamp(entry.created) for entry in listed],
        "Notes": [entry.notes[:200] for entry in listed],
    }
    st.dataframe(
        columns,
        height=min(len(ids), 6) * 30 + 38,
        row_height=30,
        hide_index=True,
        placeholder="",
        key=key,
        on_select=select,
        selection_default={"selection": {"rows": [row for row, each in enumerate(ids) if each in chosen]}},
        lazy=False,
        column_config={
            "Test mean": st.column_config.NumberColumn(
                format="%.1f", help="The kept policies' test mean, over all seeds. A seed that failed counts as 0."
            ),
            "Made": st.column_config.DatetimeColumn(format="D MMM HH:mm"),
            "Solved": st.column_config.NumberColumn(format="%d"),
            "Seeds": st.column_config.NumberColumn(format="%d"),
        },
    )
    return ids


def _edit(experiment: Experiment) -> None:
    state, keys = st.session_state, (f"name {experiment.id}", f"notes {experiment.id}")

    def fill(source: Experiment) -> None:
        state["edited from"], state[keys[0]], state[keys[1]] = source, source.name, source.notes

    def save() -> None:
        seen, store = state["edited from"], open_store()
        try:
            store.library.edit(seen, *(state[key] for key in keys))
        except EditConflictError as conflict:
            state["edited from"] = replace(seen, **conflict.theirs)
            raise LabError(f"{conflict} What you typed is still in the form: save again to replace theirs.") from None
        fill(store.experiments.get(seen.id))

    if keys[0] not in state:
        fill(experiment)
    with st.popover("Name and notes", icon=":material/edit:"), st.form("edit", border=False, width=340):
        st.text_input("Name", max_chars=MAX_NAME_LENGTH, key=keys[0])
        st.text_area("Notes", max_chars=MAX_NOTES_LENGTH, key=keys[1])
        st.form_submit_button("Save", type="primary", on_click=reporting(save))


def _open(experiment: Experiment) -> None:
    if experiment.kind == "sweep" and st.button("Open in Tune", icon=":material/tune:"):
        st.switch_page("pages/tune.py", query_params={"sweep": experiment.id})
    if experiment.kind == "training" and st.button("Load into Train", icon=":material/play_circle:"):
        with layout.explained():
            open_in_train(Setup(checked_again(experiment.recipe), experiment.seeds), experiment)
    if experiment.kind in WITH_POLICIES and st.button("Replay", icon=":material/movie:"):
        st.switch_page("pages/replay.py", query_params={"id": experiment.id})


def _actions(view: CompareView, listed: list[str]) -> None:
    """They act on the ticked rows that can be seen."""
    experiments = [each for each in map(find, view.chosen) if each and each.id in listed]
    with st.container(horizontal=True, vertical_alignment="center"):
        if len(experiments) == 1:
            _open(experiments[0])
        own = [each for each in experiments if may_change(each.owner)]
        if len(experiments) == 1 and own:
            _edit(own[0])
        if live := [each for each in own if each.is_live]:
            action("Stop", training.stop_all, live, icon="stop")
        if own:
            several = f"Delete these {len(own)}" if own == experiments else f"Delete my {len(own)}"
            action(
                "Delete" if len(experiments) == 1 else several,
                view.set_deleted,
                [each.id for each in own],
                True,
                icon="delete",
                help="Moves to the bin. Nothing is erased until you empty that.",
            )
        if deleted := [each for each in view.just_deleted if is_in_bin(each)]:
            action(
                f"Undo deleting {count(len(deleted), 'experiment')}",
                view.set_deleted,
                deleted,
                False,
                icon="undo",
                type="primary",
            )
        if hidden := len(view.chosen) - len(experiments):
            layout.small_print(f"The search hides {count(hidden, 'ticked row')}: compared below, but left alone here.")
        elif len(experiments) != 1:
            newest = "With none ticked, the newest are shown. " * bool(view.compared and not view.chosen)
            layout.small_print(f"{newest}Tick rows to compare them, or just one to open or rename it.")


def library_panel(view: CompareView) -> None:
    if current_visitor():
        show = bound("whose", int(view.shows_everyones), lambda place: setattr(view, "shows_everyones", bool(place)))
        st.segmented_control(
            "Whose",
            (0, 1),
            format_func=("Mine", "Everyone's").__getitem__,
            required=True,
            label_visibility="collapsed",
            **show,
        )
    with st.container():
        for each in view.binned:
            with st.container(horizontal=True, vertical_alignment="center"):
                layout.notice(f"“{open_store().experiments.get(each).name}” is in the bin.", "warning")
                action("Restore it", view.set_deleted, [each], False, icon="undo", key=f"restore {each}")
    if not view.entries:
        nothing_yet("compare")
    if view.entries or view.just_deleted:
        _actions(view, _table(view) if view.entries else [])


def bin_panel() -> None:
    entries = open_store().library.entries(deleted=True)
    if not entries:
        layout.small_print("The bin is empty. Deleted experiments wait here until you empty it.")
        return
    labels = {entry.id: entry_label(entry) for entry in entries}
    ids = st.multiselect(
        f"{count(len(entries), 'experiment')} in the bin",
        list(labels),
        format_func=labels.__getitem__,
        placeholder="Choose some to restore",
    )

    def empty() -> None:
        open_store().library.erase(list(labels))  # Only those shown: another tab may have deleted one since.

    with st.container(horizontal=True):
        action("Restore", session().compare.set_deleted, ids, False, icon="undo", disabled=not ids)
        with st.popover("Empty the bin", icon=":material/delete_forever:"):
            action(f"Erase {count(len(entries), 'experiment')} for good", empty, type="primary")
