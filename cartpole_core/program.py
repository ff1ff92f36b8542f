"""The lab as a program: the command that runs it, which depends on how it was installed, and its process."""

import gc
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

NAME = "cartpole-lab"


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


def collect_garbage_seldom() -> None:
    """For a process of our own. At Python's pace, collecting takes a tenth of starting up and of compiling."""
    gc.set_threshold(50_000)
