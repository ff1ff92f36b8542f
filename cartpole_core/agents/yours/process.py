"""The lab's handle on the process of a user's agent: starting it, hearing from it and ending it."""

import json
import queue
import re
import threading
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import IO, Any

from cartpole_core.agents.yours.wire import END, END_STUCK, ENDED
from cartpole_core.errors import LabError
from cartpole_core.program import PYTHON_MODULE, start_module

STUCK_SECONDS = 60
_PATIENCE_SECONDS = 0.005  # then other work gets a turn, and Stop is noticed
_LONGEST_GAP_SECONDS = 1  # A longer gap between two looks is a pause, or a sleeping computer.
_VARIABLES = {
    "PYTHONHASHSEED": "0",  # A run must not depend on the order of a set.
    "MPLBACKEND": "Agg",  # A script's plots must not wait for someone to close them.
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"),
}


def _forward(pipe: IO[bytes], lines: queue.SimpleQueue[bytes]) -> None:
    with pipe:
        for line in pipe:
            lines.put(line)
    lines.put(ENDED + b"unknown")  # This is read only if the keeper was itself killed.


def _line_in(path: Path, traceback: bytes) -> str:
    """The innermost line of `path` in faulthandler's text. The main thread comes last there, and matters most."""
    place = re.compile(b'File "%s", line ([0-9]+)' % re.escape(str(path).encode("ascii", "backslashreplace")))
    found = [match for thread in re.split(rb"\n\r?\n", traceback) if (match := place.search(thread))]
    return f", line {int(found[-1][1])}" if found else ""


class AgentProcess:
    def __init__(self, path: Path, stuck_seconds: int | None = None) -> None:
        self.silent_seconds, self._stuck_seconds = 0.0, stuck_seconds
        self._path, self._keeper, self._looked = (
            path,
            start_module(f"{__package__}.keeper", *PYTHON_MODULE, f"{__package__}.child", variables=_VARIABLES),
            monotonic(),
        )
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=_forward, args=(self._keeper.stdout, self._lines), daemon=True).start()

    def send(self, message: object) -> None:
        self._write(json.dumps(message).encode() + b"\n")

    def receive(self) -> Any:
        """The next message, or None if there is none yet. Raises if the agent has died or is stuck."""
        try:
            line = self._lines.get(timeout=_PATIENCE_SECONDS)
        except queue.Empty:
            self._count_silence()
            return None
        if ENDED in line:
            code = line.partition(ENDED)[2].decode().strip()
            raise LabError(f"{self._path}: its process ended without a word (exit code {code}).")
        self.silent_seconds, self._looked = 0.0, monotonic()
        return json.loads(line) if line.startswith(b"{") else None  # Anything else is only a sign of life.

    def close(self) -> None:
        """Returns once the agent and all that it started have ended."""
        self._write(END)
        self._keeper.wait()
        with suppress(OSError):
            self._keeper.stdin.close()  # type: ignore[union-attr]

    def _write(self, order: bytes) -> None:
        assert self._keeper.stdin
        with suppress(OSError):  # If it has ended, its last line says how.
            self._keeper.stdin.write(order)
            self._keeper.stdin.flush()

    def _count_silence(self) -> None:
        before, self._looked = self._looked, monotonic()
        self.silent_seconds += min(self._looked - before, _LONGEST_GAP_SECONDS)
        if self.silent_seconds > (limit := self._stuck_seconds or STUCK_SECONDS):
            self._write(END_STUCK)
            self._keeper.wait()
            traceback = b""
            with suppress(queue.Empty):
                while ENDED not in traceback:
                    traceback += self._lines.get(timeout=5)
            place = f"{self._path}{_line_in(self._path, traceback)}"
            raise LabError(f"{place}: It took no step for {limit} seconds. Is this an endless loop?")
