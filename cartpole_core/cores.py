"""Which cores our threads and processes run on, and who goes first. Only Linux lets a single thread choose."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_LOW_PRIORITY = 12

# Both are empty until the first `gather`, so a program that chooses its own cores keeps them.
_every_core: set[int] = set()
_usual_cores: set[int] = set()


def give_way(task: int) -> None:
    """Lowers the priority of a thread or a new process, by its id."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, task, _LOW_PRIORITY)


def _keep_to(cores: set[int], thread: int = 0) -> None:
    if sys.platform == "linux" and cores:
        with suppress(OSError):
            os.sched_setaffinity(thread, cores)


def _keep_all_to(cores: set[int]) -> None:
    global _usual_cores
    _usual_cores = cores
    for thread in threading.enumerate():
        _keep_to(cores, thread.native_id or 0)


def gather() -> None:
    """Keeps every thread, and those that they start, to the core that this process is on."""
    if sys.platform == "linux":
        import psutil

        _every_core.update(os.sched_getaffinity(0))
        _keep_all_to({psutil.Process().cpu_num()})


def disperse() -> None:
    _keep_all_to(_every_core)


@contextmanager
def on_every_core() -> Iterator[None]:
    """For work that needs little of the GIL, and for starting a process."""
    _keep_to(_every_core)
    try:
        yield
    finally:
        _keep_to(_usual_cores)
