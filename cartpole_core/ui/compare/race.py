"""The Race tab: several agents on the same seeds and budget."""

import streamlit as st

from cartpole_core.agents.registry import BUILT_IN, agent_keys, agent_title
from cartpole_core.experiments.recipes import BUDGET, SEEDS, seed_range
from cartpole_core.jobs import training
from cartpole_core.jobs.setups import make_recipe
from cartpole_core.ui.compare.library import RACE, show_in_library
from cartpole_core.ui.views.compare import CompareView
from cartpole_core.ui.widgets.controls import action
from cartpole_core.ui.widgets.slider import own_slider, slider_value

_RIVALS = ["hill-climb", "reinforce", "ppo"]
_RACE_STEPS = 30_000


def set_up_race(view: CompareView) -> None:
    if view.racer:
        st.session_state.update({"compare tab": RACE, "racers": list(dict.fromkeys([view.racer, *_RIVALS]))})
        view.racer = None


def _race() -> None:
    """Reads the session, since a click can arrive together with a change that the page has not drawn yet."""
    seeds, steps = seed_range(0, slider_value("race seeds")), slider_value("race steps")
    show_in_library([training.start(make_recipe(key, steps=steps), seeds).id for key in st.session_state.racers])


def race_panel() -> None:
    keys, state = agent_keys(), st.session_state
    state.racers = [
        key for key in state.get("racers", [*[key for key in keys if key not in BUILT_IN][:2], *_RIVALS]) if key in keys
    ]
    racers = st.multiselect(
        "Agents",
        keys,
        format_func=agent_title,
        key="racers",
        persist_state="session",
        select_all=True,
        help="Each trains with its default settings, on the same seeds and budget.",
    )
    seeds, steps, start = st.columns(3, gap="medium", vertical_alignment="center")
    with seeds:
        own_slider(SEEDS, "race seeds")
    with steps:
        own_slider(BUDGET, "race steps", _RACE_STEPS)
    with start:
        action("Train and rank them", _race, type="primary", disabled=not racers)
