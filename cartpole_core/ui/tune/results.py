"""A sweep's results on the Tune page, filling in as it runs."""

from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from cartpole_core.agents.registry import get_agent
from cartpole_core.analysis.wording import differences_in_words, settings_of, setup_in_words
from cartpole_core.charts import sweeping
from cartpole_core.exchange.exporting import export_bytes
from cartpole_core.experiments.cells import OBJECTIVES, Cell
from cartpole_core.experiments.kinds import Sweep
from cartpole_core.jobs import training
from cartpole_core.jobs.setups import Setup, checked_again, save_preset
from cartpole_core.settings import fields
from cartpole_core.store import open_store
from cartpole_core.sweeps.outcome import Outcome, confirmation_table, idle_sentences, objective_text, outcome_of
from cartpole_core.sweeps.plan import changed, sweepable
from cartpole_core.sweeps.running import resume_sweep, start_again, why_not_resumed
from cartpole_core.ui.session import session
from cartpole_core.ui.tune.form import scheduler
from cartpole_core.ui.views.tune import TuneView
from cartpole_core.ui.widgets import layout
from cartpole_core.ui.widgets.controls import action, download
from cartpole_core.ui.widgets.layout import reporting
from cartpole_core.ui.widgets.plot import plot
from cartpole_core.ui.widgets.setup_form import open_in_train
from cartpole_core.visitors import may_change
from cartpole_core.world.rewards import Reward
from cartpole_core.world.task import Physics


def _start_again(sweep: Sweep) -> None:
    session().tune.choose(start_again(sweep, scheduler()).id)


def starting_settings(sweep: Sweep, in_sidebar: Setup) -> None:
    setup = Setup(sweep.recipe, sweep.plan.seeds)
    with st.container(horizontal=True, vertical_alignment="center"):
        layout.small_print(f"This sweep started from: {setup_in_words(setup)}.")
        if setup.recipe.agent != in_sidebar.recipe.agent or differences_in_words(setup, in_sidebar):
            view = session().train
            action(
                "Put these in the sidebar",
                lambda: view.open(setup._replace(recipe=checked_again(setup.recipe))),
                type="tertiary",
            )


def _resume_button(sweep: Sweep) -> None:
    if reason := why_not_resumed(sweep):
        layout.notice(reason, "warning", lead="It cannot be resumed.")
        action("Start a new sweep of the same plan", _start_again, sweep)
    else:
        action("Resume", resume_sweep, sweep, scheduler(), type="primary", help="Finished runs are not repeated.")


def _status(sweep: Sweep, cells: list[Cell]) -> None:
    done = sum(len(cell.scores) for cell in cells)
    doing = "Confirming the best on fresh seeds" if len(cells) > sweep.plan.cell_count else "Running"
    with st.container(horizontal=True, vertical_alignment="center"):
        if sweep.status != "finished":
            words = (
                f"{doing if sweep.is_live else sweep.status.capitalize()}: {done:,} of {sweep.plan.run_count:,} runs"
            )
            st.progress(min(done / sweep.plan.run_count, 1.0), words)
        if sweep.is_live and may_change(sweep.owner):
            action("Stop", training.ask, sweep.id, "stop", icon="stop")
    if sweep.status in ("stopped", "interrupted") and may_change(sweep.owner):
        with layout.explained():
            _resume_button(sweep)
    if sweep.error:
        layout.notice(sweep.error, "error")


def _overview(view: TuneView, sweep: Sweep, cells: list[Cell], drawn: list[Cell]) -> None:
    objective, budget = OBJECTIVES[sweep.plan.objective], sweep.recipe.most_steps
    title, is_lower_better = objective.title.partition(" (")[0], objective.sign < 0
    means = np.full(sweep.plan.cell_count, np.nan)
    means[: len(cells)] = [sweep.mean_of(cell) for cell in cells]
    faulty = [cell.number for cell in cells if cell.error or cell.failures]
    declared = fields(Physics) | fields(Reward) | settings_of(sweep.recipe.agent)
    axes = {declared[name].label if name in declared else name: values for name, values in sweep.plan.grid.items()}
    if len(axes) == 2:
        chart = sweeping.grid_map(axes, means, [sweep.plan.place_of(cell) for cell in faulty], title, is_lower_better)
    elif axes:
        seeds = [cell.values(sweep.plan.objective, budget) for cell in cells] or [[]]
        chart = sweeping.grid_line(*next(iter(axes.items())), seeds, faulty, title)
    else:
        chart = sweeping.history_chart(
            means[: len(cells)], [cell.label for cell in cells], faulty, title, is_lower_better
        )

    def choose(click: dict[str, Any]) -> None:
        place = [round(click[side]) for side in "xy"]
        number = sweep.plan.cell_at(*place[: len(axes)]) if axes else place[0] - 1
        view.toggle(number, [each.number for each in drawn])

    def point_of(number: int) -> tuple[float, ...]:
        place = sweep.plan.place_of(number) if axes else (number + 1,)
        return (*place, float(np.nan_to_num(means[number])))[:2]

    sweeping.mark_chosen(chart, [point_of(each.number) for each in drawn if each.number < len(means)])
    plot(chart, "sweep chart", "The sweep's results", view=sweep.id, on_click=choose)
    layout.small_print(
        f"{'Lower' if is_lower_better else 'Higher'} is better. Click results to add or remove their curves."
    )


def _load_button(sweep: Sweep, cell: Cell, label: str) -> None:
    if st.button(label, icon=":material/play_circle:"):
        with layout.explained():
            recipe = checked_again(sweep.recipe)
            open_in_train(Setup(changed(get_agent(recipe.agent), recipe, cell.changes), sweep.plan.seeds))


def _cells_panel(sweep: Sweep, drawn: list[Cell], remarks: dict[int, str]) -> None:
    """The heading and the button are about the cell that was chosen last."""
    cell, runs = drawn[-1], {each.label: open_store().sweeps.runs_in(sweep.id, each.number) for each in drawn}
    value = objective_text(sweep.plan.objective, sweep.mean_of(cell))
    remark = f" It is the {remarks[cell.number]}." if cell.number in remarks else ""
    layout.heading(
        cell.label,
        f"{OBJECTIVES[sweep.plan.objective].title.partition(' (')[0]} in the sweep: {value}.{remark}",
        level=3,
    )
    chart = sweeping.cells_chart(sweep.recipe.task, {name: [curve for _, curve in each] for name, each in runs.items()})
    plot(chart, "cell chart", "The chosen cells' curves", height=260 + 18 * len(drawn), view=list(runs))
    layout.small_print("Each line is a cell's median seed, and its band covers the middle half of the seeds.")
    if error := next((run.error for run, _ in runs[cell.label] if run.error), None):
        layout.notice(error, "error", lead=f"{cell.failures} of {len(runs[cell.label])} seeds failed.")
    _load_button(sweep, cell, "Load into Train")


def _search_views(sweep: Sweep, cells: list[Cell]) -> None:
    from cartpole_core.sweeps.search import importances

    cells, declared, objective = (
        [cell for cell in cells if cell.scores],
        sweepable(get_agent(sweep.recipe.agent)),
        OBJECTIVES[sweep.plan.objective],
    )
    if len(cells) < 2 or not set(sweep.plan.names) <= set(declared):
        return
    parallel, importance = st.columns([3, 2], gap="medium")
    with parallel:
        layout.heading("Every trial", "One line a trial, through its settings to its result.", level=3)
        columns = [(declared[name], [cell.changes[name] for cell in cells]) for name in sweep.plan.names]
        means = np.array([sweep.mean_of(cell) for cell in cells])
        plot(
            sweeping.parallel_chart(columns, means, objective.title, objective.sign < 0),
            "parallel",
            "Parallel coordinates",
            height=280,
        )
    with importance:
        layout.heading("What mattered", level=3)
        if shares := {} if sweep.is_live else importances(get_agent(sweep.recipe.agent), sweep, cells):
            plot(
                sweeping.importance_chart({declared[name].label: share for name, share in shares.items()}),
                "importance",
                "Importances",
                height=280,
            )
        else:
            layout.small_print(
                "This shows at the end of a search of two or more settings, with 12 or more trials that differ."
            )


def _outcome_panel(sweep: Sweep, cells: list[Cell], outcome: Outcome) -> None:
    def save() -> None:
        name = st.session_state["preset name"].strip()
        agent = get_agent(sweep.recipe.agent)
        save_preset(agent, name, changed(agent, sweep.recipe, outcome.winner.changes))
        st.toast("Saved. It is now under Preset on the Train page.")

    layout.table(*confirmation_table(sweep, cells, outcome))
    with st.container(horizontal=True):
        _load_button(sweep, outcome.winner, "Load the winner into Train")
        with st.popover("Save the winner as a preset", icon=":material/bookmark_add:"), st.form("preset", border=False):
            st.text_input(
                "Name", key="preset name", help="A preset holds the agent's settings and the budget, and no physics."
            )
            st.form_submit_button("Save", type="primary", on_click=reporting(save))


def sweep_results(view: TuneView, sweep: Sweep) -> None:
    cells = open_store().sweeps.cells(sweep.id)
    searched, outcome = cells[: sweep.plan.cell_count], outcome_of(sweep, cells)
    with st.container():
        _status(sweep, cells)
        if outcome:
            layout.notice(outcome.sentence, "good" if outcome.holds else "info")
    best = outcome.winner if outcome else next(iter(sweep.ranked(searched)), None)
    best = next((each for each in searched if best and each.changes == best.changes), best)
    drawn = [searched[each] for each in view.cells if each < len(searched)] or ([best] if best else [])
    overview, detail = st.columns([3, 2], gap="medium")
    with overview:
        _overview(view, sweep, searched, drawn)
    with detail:
        if drawn:
            _cells_panel(
                sweep, drawn, {best.number: "best on fresh seeds" if outcome else "best so far"} if best else {}
            )
    with st.container():
        for error in list(dict.fromkeys(cell.error for cell in cells if cell.error))[:3]:
            layout.notice(error, "warning", lead="Some cells are invalid.")
        for sentence in idle_sentences(sweep, searched):
            layout.notice(sentence)
        if outcome:
            _outcome_panel(sweep, cells, outcome)
    if sweep.plan.trials:
        with layout.explained():
            _search_views(sweep, searched)
    download("Every run (CSV)", partial(export_bytes, [sweep], ".csv"), f"{sweep.id}.csv")
