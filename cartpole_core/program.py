"""The lab as a program: the command that runs it, which depends on how it was installed, and its process."""

import atexit
import gc
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from cartpole_core.cores import on_every_core

NAME = "cartpole-lab"
PYTHON_MODULE = (sys.executable, "-P", "-u", "-m")
Result = TypeVar("Result")


def program() -> str:
    """A clone with only the requirements installed has no `cartpole-lab`. Its command runs from the clone's folder."""
    if shutil.which(NAME):
        return NAME
    python, clone = Path(sys.executable), Path(__file__).parents[1]
    return shell_line(
        [str(python.relative_to(clone) if python.is_relative_to(clone) else python), "-m", "cartpole_core"]
    )


def shell_line(words: Sequence[str]) -> str:
    """Windows' shells take no single quotes."""
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def start_module(
    module: str, *arguments: str, stderr: int | None = None, variables: Mapping[str, str] = {}
) -> subprocess.Popen[bytes]:
    """Runs one of our modules in a process of its own, with pipes for its input and output."""
    search_path = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    # In a session of its own (a group, on Windows), Ctrl-C reaches only us, and we end it in good order.
    with on_every_core():
        return subprocess.Popen(
            [*PYTHON_MODULE, module, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env={**os.environ, **variables, "PYTHONPATH": search_path},
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )


def collect_garbage_seldom(new_objects: int = 1_000_000) -> None:
    """For a process of our own. At Python's pace, collecting takes a tenth of starting up and of compiling."""
    gc.set_threshold(new_objects)
    atexit.register(gc.freeze)  # or it takes Numba's objects apart, one by one


def on_a_roomy_stack(function: Callable[..., Result], *arguments: object) -> Result:
    """For deep recursion. CPython maps 16 kB for frames at a time, and unmaps them as soon as they are empty.

    Calls that go to and fro across such an edge took a seventh of compiling. One huge frame is given twice its size,
    and all that it calls fits in the rest.
    """
    return function(*arguments)


on_a_roomy_stack.__code__ = on_a_roomy_stack.__code__.replace(co_stacksize=2**16)
