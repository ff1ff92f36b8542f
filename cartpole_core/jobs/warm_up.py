"""Compiling every kernel in the background, so that a first click need not wait for it.

Numba compiles on one thread at a time, so at a first start other processes fill the cache on the other cores.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress

import numpy as np

from cartpole_core.agents.registry import BUILT_IN, DEFAULT_AGENT, get_agent
from cartpole_core.cores import CORES
from cartpole_core.experiments.run import run_to_end
from cartpole_core.jobs.setups import make_recipe
from cartpole_core.kernels import cache
from cartpole_core.policies.forms import from_bytes
from cartpole_core.policies.scores import scores
from cartpole_core.program import collect_garbage_seldom, start_module

_ENOUGH_STEPS = 1_500  # for every agent to have made an update
_MOST_HELPERS = 3  # Each takes about 300 MB.

ready: set[str] = set()
is_running = threading.Event()


def compile_agent(key: str) -> None:
    update = run_to_end(make_recipe(key, steps=_ENOUGH_STEPS), seed=0, keep_policies=True)
    if get_agent(key).fixed_policy is None:  # what a policy map needs
        scores(from_bytes(next(filter(None, update.policies.values()))), np.zeros((1, 4)))


def start_helper(keys: Sequence[str]) -> subprocess.Popen[bytes]:
    return start_module(__name__, *keys, stderr=subprocess.DEVNULL)


def _help(keys: Iterable[str]) -> None:
    """Prints a line for each agent that is in the cache. With the server gone, printing ends it."""
    collect_garbage_seldom()
    if hasattr(os, "nice"):
        os.nice(10)
    for key in keys:
        compile_agent(key)
        print(key, flush=True)


def _compile_the_rest(others: Sequence[str]) -> None:
    mark = cache.FOLDER / "filled"
    count = min(CORES - 1, _MOST_HELPERS) if os.access(cache.FOLDER, os.W_OK) and not mark.exists() else 0
    with ExitStack() as stack:
        helpers = [stack.enter_context(start_helper(others[first::count])) for first in range(count)]
        for place, key in enumerate(others):
            if helpers and (lines := helpers[place % count].stdout):
                lines.readline()  # If the helper has failed, the agent is compiled here.
            compile_agent(key)
            ready.add(key)
    with suppress(OSError):
        mark.touch()


def warm_up() -> None:
    """The first click is on the default agent, so that has the machine to itself."""
    is_running.set()
    try:
        compile_agent(DEFAULT_AGENT)
        ready.add(DEFAULT_AGENT)
        _compile_the_rest([key for key in BUILT_IN if key != DEFAULT_AGENT])
    finally:
        is_running.clear()


def is_ready(agent: str) -> bool:
    """Whether a page can play and map this agent's policies without waiting for the compiler."""
    return agent in ready or not is_running.is_set()


if __name__ == "__main__":
    _help(sys.argv[1:])
