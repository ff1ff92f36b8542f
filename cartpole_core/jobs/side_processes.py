"""Processes that compute for our threads, which would otherwise wait for the GIL.

A thread hands over a call and waits for it, so the pool alone still decides what runs, and how much at once.
"""

import itertools
import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener
from typing import TypeVar, cast

from cartpole_core.agents.registry import DEFAULT_AGENT
from cartpole_core.cores import CORES, give_way
from cartpole_core.errors import LabError
from cartpole_core.experiments.versions import current_versions
from cartpole_core.kernels.cache import PACKAGE_HASH
from cartpole_core.program import collect_garbage_seldom, start_module

MOST_PROCESSES = 4  # Each takes 170 MB before it holds a run.
# Runs go from thread to thread. With a heap for each, glibc holds on to ever more of what they have freed.
_ONE_HEAP = {"MALLOC_ARENA_MAX": "1"}
Answer = TypeVar("Answer")


def _versions() -> dict[str, str]:
    return current_versions(DEFAULT_AGENT) | {"package": PACKAGE_HASH}


class SideProcess:
    """It serves each connection on a thread of its own, and ends when we do."""

    def __init__(self) -> None:
        self.process = start_module(__name__, stderr=subprocess.DEVNULL, variables=_ONE_HEAP)
        self.calls: set[Connection] = set()
        self.is_usable, self.last_chosen = False, 0
        self._idle: deque[Connection] = deque()
        self._address, self._key = "", b""

    def await_start(self) -> None:
        """It reads the source afresh, so after an edit or an upgrade it would compute other results than we do."""
        assert self.process.stdout
        with suppress(Exception):  # Whatever went wrong, the threads can do without it.
            self._address, self._key, versions = pickle.load(self.process.stdout)
            self.is_usable = versions == _versions()
        if not self.is_usable:
            self.close()

    def call(self, function: Callable[..., Answer], *arguments: object) -> Answer:
        try:
            connection = self._connection()
            self.calls.add(connection)
            connection.send((function, arguments))
            fault, answer = connection.recv()
        except Exception as error:
            self.is_usable = False
            raise LabError(
                "A process that was training it has ended, perhaps for lack of memory. Resume it to go on."
            ) from error
        self.calls.discard(connection)
        self._idle.append(connection)
        if fault:
            raise LabError(f"A process that was training it failed ({fault}). Resume it to go on.")
        return cast(Answer, answer)

    def _connection(self) -> Connection:
        with suppress(IndexError):
            return self._idle.pop()
        return Client(self._address, authkey=self._key)

    def close(self) -> None:
        self.is_usable = False
        with self.process:  # This closes its input, and waits.
            pass


class SideProcesses:
    def __init__(self) -> None:
        self.gives_way, self._choices = False, itertools.count(1)
        self.forget()

    def forget(self) -> None:
        self.started: list[SideProcess] = []
        self._starting = threading.Lock()

    def start(self) -> None:
        """In the background, once."""
        if CORES > 1 and self._starting.acquire(blocking=False):
            threading.Thread(target=self._start, daemon=True).start()

    def _start(self) -> None:
        with suppress(OSError):
            for _ in range(min(CORES, MOST_PROCESSES)):
                self.started.append(SideProcess())
                if self.gives_way:
                    give_way(self.started[-1].process.pid)
        for each in self.started:
            each.await_start()

    def least_busy(self) -> SideProcess | None:
        """Ties go round, or one process would get all the long runs."""
        usable = [each for each in self.started if each.is_usable]
        if side := min(usable, key=lambda each: (len(each.calls), each.last_chosen), default=None):
            side.last_chosen = next(self._choices)
        return side

    def compute(self, function: Callable[..., Answer], *arguments: object) -> Answer:
        """A pure function: in a side process if there is one, and otherwise here."""
        if side := self.least_busy():
            with suppress(LabError):
                return side.call(function, *arguments)
        return function(*arguments)


side_processes = SideProcesses()
if hasattr(os, "register_at_fork"):  # A fork that shared our connections would read our answers.
    os.register_at_fork(after_in_child=side_processes.forget)


def _serve(connection: Connection) -> None:
    with connection, suppress(OSError, EOFError):
        while True:
            function, arguments = connection.recv()
            try:
                connection.send((None, function(*arguments)))
            except Exception as error:
                connection.send((repr(error), None))


def _accept(listener: Listener) -> None:
    while True:
        with suppress(OSError, EOFError, AuthenticationError):
            threading.Thread(target=_serve, args=(listener.accept(),), daemon=True).start()


def _main() -> None:
    collect_garbage_seldom()
    key, lifeline = os.urandom(32), os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # On Windows, loading a library would wait for a read of it to end.
    with Listener(authkey=key, backlog=64) as listener:  # a local socket or pipe, never a port
        threading.Thread(target=_accept, args=(listener,), daemon=True).start()
        pickle.dump((listener.address, key, _versions()), sys.stdout.buffer)
        sys.stdout.flush()
        os.read(lifeline, 1)


if __name__ == "__main__":
    _main()
