"""Setting up a sweep on the Tune page."""

import os
from typing import Any

import streamlit as st

from cartpole_core.agents.registry import get_agent
from cartpole_core.analysis.verdict import duration
from cartpole_core.experiments.cells import OBJECTIVES, Plan
from cartpole_core.experiments.recipes import Recipe
from cartpole_core.jobs.pool import shared_pool
from cartpole_core.jobs.setups import Setup
from cartpole_core.server.launch import SCHEDULER_VARIABLE
from cartpole_core.settings import Setting, show
from cartpole_core.sweeps.plan import TRIALS, invalid_values, main_settings, make_plan, suggested_values, sweepable
from cartpole_core.sweeps.running import estimate_seconds, start_sweep
from cartpole_core.ui.session import session
from cartpole_core.ui.widgets import layout
from cartpole_core.ui.widgets.controls import menu
from cartpole_core.ui.widgets.slider import own_slider

GRID, SEARCH = "A grid of one or two settings", "A search over many"


def scheduler() -> str | None:
    return os.environ.get(SCHEDULER_VARIABLE)


def _grid(recipe: Recipe, declared: dict[str, Setting]) -> dict[str, Any]:
    grid: dict[str, list[str]] = {}
    for label in ("Vary", "And also"):
        names, is_optional = [name for name in declared if name not in grid], bool(grid)
        which, values = st.columns([1, 2])
        name = which.selectbox(
            label,
            names,
            None if is_optional else 0,
            lambda name: declared[name].label,
            key=f"{label} {recipe.agent}",
            persist_state="session",
            placeholder="Nothing else",
            help="One of the agent's settings, or of the physics. The rest stay as in the sidebar.",
        )
        if name:
            typed = values.text_input(
                "Values, with commas between",
                ", ".join(map(show, suggested_values(declared[name], recipe))),
                key=f"values {recipe.agent} {name}",
                persist_state="session",
                help=f"Each is {declared[name].allowed}.",
            )
            grid[name] = [value.strip() for value in typed.split(",") if value.strip()]
    return {"grid": grid}


def _search(recipe: Recipe, declared: dict[str, Setting]) -> dict[str, Any]:
    which, count = st.columns([2, 1], gap="medium")
    names = which.multiselect(
        "Search over",
        list(declared),
        main_settings(recipe.agent),
        lambda name: declared[name].label,
        key=f"over {recipe.agent}",
        persist_state="session",
        placeholder="The agent's main settings",
        help="Each is searched across its slider's whole range.",
    )
    with count:
        trials = own_slider(TRIALS, "trials")
    return {"trials": trials, "over": dict.fromkeys(names)}


def _start(recipe: Recipe, plan: Plan) -> None:
    session().tune.choose(start_sweep(recipe, plan, scheduler=scheduler()).id)
    st.session_state.sweep_just_started = True
    st.rerun()


def sweep_form(setup: Setup) -> None:
    recipe, declared = setup.recipe, sweepable(get_agent(setup.recipe.agent))
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        kind = st.segmented_control(
            "Kind",
            [GRID, SEARCH],
            default=GRID,
            required=True,
            key="sweep kind",
            persist_state="session",
            help="A grid tries every combination. A search lets Optuna choose what to try next.",
        )
        titles = {key: each.title for key, each in OBJECTIVES.items()}
        help = "Always a validation figure. The test is kept for the confirmation."
        objective = menu("Look for", titles, "objective", help)
    choices = (_grid if kind == GRID else _search)(recipe, declared)
    with layout.explained():
        plan = make_plan(recipe, setup.seeds, objective=objective, **choices)
        warned, st.session_state.warned = st.session_state.get("warned"), (invalid := invalid_values(recipe, plan))
        layout.warnings(invalid, lead="Some cells will not run.")
        with st.container(horizontal=True, vertical_alignment="center"):
            # Not a callback, which would start the plan as it was before the values just typed.
            # A click that brings a new warning with it only shows that.
            if st.button("Start the sweep", type="primary") and invalid in ([], warned):
                _start(recipe, plan)
            with st.spinner("Timing a run"):
                seconds = estimate_seconds(recipe, plan.run_count, shared_pool().workers)
            layout.small_print(
                f"{plan.run_count:,} runs: {plan.cell_count:,} × {plan.seed_count:,} seeds, "
                f"and {plan.run_count - plan.cell_count * plan.seed_count} more to confirm the best few. "
                f"About {duration(seconds)} on this machine at the starting settings' speed."
                + (f" It will run on the cluster at {scheduler()}." if scheduler() else "")
            )
