"""Compiling every kernel in the background, so that a first click need not wait for it."""

import threading
from collections.abc import Iterable

import numpy as np

from cartpole_core.agents.registry import BUILT_IN, DEFAULT_AGENT, get_agent
from cartpole_core.experiments.run import run_to_end
from cartpole_core.jobs.setups import make_recipe
from cartpole_core.policies.forms import from_bytes
from cartpole_core.policies.scores import scores

_ENOUGH_STEPS = 1_500  # for every agent to have made an update

ready: set[str] = set()
is_running = threading.Event()


def warm_up(agents: Iterable[str] = (DEFAULT_AGENT, *BUILT_IN)) -> None:
    is_running.set()
    for key in dict.fromkeys(agents):
        update = run_to_end(make_recipe(key, steps=_ENOUGH_STEPS), seed=0, keep_policies=True)
        if get_agent(key).fixed_policy is None:  # what a policy map needs
            scores(from_bytes(next(filter(None, update.policies.values()))), np.zeros((1, 4)))
        ready.add(key)
    is_running.clear()


def is_ready(agent: str) -> bool:
    """Whether a page can play and map this agent's policies without waiting for the compiler."""
    return agent in ready or not is_running.is_set()
