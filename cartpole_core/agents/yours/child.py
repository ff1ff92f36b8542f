"""The process that runs one seed of a user's agent. It talks to `adapter` in lines of JSON."""

import base64
import faulthandler
import inspect
import json
import os
import pickle
import random
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import IO, Any

import numpy as np

from cartpole_core.agents.yours import reporter as reporting
from cartpole_core.agents.yours.calls import answer_to
from cartpole_core.agents.yours.carts import Carts
from cartpole_core.agents.yours.reporter import WHAT_TO_YIELD, Reporter
from cartpole_core.errors import LabError
from cartpole_core.world.practice import Practice
from cartpole_core.world.rewards import Reward
from cartpole_core.world.task import Physics

# By a part of an error's own words.
_HINTS = {
    "too many values to unpack (expected 4": "Old gym's env.step gave four values. Gymnasium's gives five: "
    "observation, reward, terminated, truncated and info. Its env.reset() gives two: observation and info.",
    "No module named 'gym'": "Write `import gymnasium as gym`.",
}


def _listen(orders: IO[str], channel: IO[bytes], reporter: Reporter) -> None:
    for _ in orders:
        reporter.go_on.release()
    faulthandler.dump_traceback(channel)  # Without signals, this is how the keeper asks where the agent is stuck.
    os._exit(1)


def _load(job: dict[str, Any]) -> ModuleType:
    """A script, which has no `learn`, runs here as the main module."""
    source, module = base64.b64decode(job["source"]), ModuleType("__main__" if job["is_script"] else "your_agent")
    sys.modules[module.__name__], module.__file__, sys.argv = module, job["path"], [job["path"]]
    if job["search_path"]:
        module.learn = pickle.loads(source)  # type: ignore[attr-defined]  # The lab's own process pickled it.
    else:
        try:
            exec(compile(source, job["path"], "exec"), vars(module))
        except SystemExit as ending:
            if ending.code or not job["is_script"]:
                raise
    return module


def _seed_libraries(seed: int, uses_torch: bool) -> None:
    """For agents that use the global generators."""
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    if uses_torch:
        with suppress(ImportError):  # The agent's own import will say so, or may be optional.
            import_module("torch").manual_seed(seed)


def _answer(job: dict[str, Any], reporter: Reporter) -> None:
    module = _load(job)
    reporter.send(is_last=True, answers=[answer_to(module, *call) for call in job["calls"]])


def _run(job: dict[str, Any], reporter: Reporter) -> None:
    env_rng, rng = np.random.default_rng(job["seed"]).spawn(2)
    weights, ranges, steps = job["practice"]
    task = Practice(job["task"], Physics(**job["physics"]), Reward(*weights), tuple(map(tuple, ranges)), steps)
    carts = Carts(task, reporter, job["seed"], env_rng)
    carts.take_over_gymnasium()
    reporting.current.append(reporter)
    _seed_libraries(job["seed"], job["uses_torch"])

    module = _load(job)
    if not job["is_script"]:
        if not callable(getattr(module, "learn", None)):
            raise LabError("It has no function learn(env, settings, rng), and never calls report(policy).")
        if job["search_path"] and inspect.isfunction(module.learn):  # Pickling may have renamed its file.
            reporter.path = module.learn.__code__.co_filename
        reporter.began = time.perf_counter()  # Imports are not learning.
        _follow(module.learn(carts.first, SimpleNamespace(**job["settings"]), rng), reporter)
    elif not reporter.steps:
        raise LabError('It took no step that the lab could count. Make its environment with gym.make("CartPole-v1").')
    if not reporter.has_yielded:
        unsaid = f"It ended without reporting {WHAT_TO_YIELD}."
        raise LabError(
            unsaid if job["is_script"] else f"learn ended without yielding {WHAT_TO_YIELD}. Use yield, not return."
        )
    reporter.send(is_last=True)


def _follow(learning: Any, reporter: Reporter) -> None:
    for yielded in learning if inspect.isgenerator(learning) else ():
        try:
            reporter.take(yielded)
        except Exception as error:
            frame = learning.gi_frame
            reporter.fail([(frame, frame.f_lineno)] if frame else [], _reason(error))


def _reason(error: BaseException) -> str:
    if isinstance(error, LabError):
        return str(error)
    hints = [f". {hint}" for words, hint in _HINTS.items() if words in str(error)]
    return f"{type(error).__name__}: {error}{''.join(hints)}"


def main() -> None:
    # The agent's print goes to standard error, and its input() finds nothing.
    orders, channel = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    sys.stdout = sys.stderr  # On Windows, ours began as a pipe in a code page that has no ε.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    if hasattr(os, "nice"):
        os.nice(5)  # Pages come first.
    if sys.platform != "win32":
        faulthandler.register(signal.SIGUSR1, channel, chain=True)  # The keeper's signal: say where, and exit.
    job = json.loads(orders.readline())
    # Last, so that an agent called random.py hides no library.
    sys.path += job["search_path"] or [str(Path(job["path"]).parent)]
    reporter = Reporter(job["path"], job["called"], channel)
    threading.Thread(target=_listen, args=(orders, channel, reporter), daemon=True).start()
    try:
        (_answer if "calls" in job else _run)(job, reporter)
    except BaseException as error:
        reporter.fail(traceback.walk_tb(error.__traceback__), _reason(error))
    os._exit(0)


if __name__ == "__main__":
    main()
