"""What the pool needs of a job, and the plainest job: a batch of parts with nothing to store."""

import math
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from typing import Any

from cartpole_core.cores import on_every_core
from cartpole_core.experiments.kinds import new_id
from cartpole_core.nn.blas import one_blas_thread


class Job(ABC):
    """The pool calls `claim` and `release` under its lock, and the rest outside it."""

    weight = 1.0  # its share of the workers, against other jobs

    def __init__(self, name: str) -> None:
        self.id, self.served = name, 0.0
        self.error: Exception | None = None
        self.ended = threading.Event()

    @abstractmethod
    def claim(self, now: float) -> Any:
        """A turn for a worker to take or, as a float, the time at which to ask again."""

    @abstractmethod
    def work(self, turn: Any) -> Any: ...

    @abstractmethod
    def release(self, turn: Any, outcome: Any) -> None: ...

    @property
    @abstractmethod
    def is_idle(self) -> bool:
        """It has no work in hand, so it may be over."""

    def keep_up(self, lock: threading.Condition, is_closing: bool) -> bool:
        """Called often, on the pool's one saving thread. Returns whether the job is over."""
        with lock:
            return is_closing or self.is_idle

    def abandon(self, turn: Any) -> None:  # noqa: B027 (optional)
        """The job ended while a worker had this turn."""

    def end(self) -> None:
        self.ended.set()

    def wait(self, timeout: float | None = None) -> bool:
        """Returns whether the job has ended. Raises what ended it, if that was a fault."""
        has_ended = self.ended.wait(timeout)
        if self.error:
            raise self.error
        return has_ended


class Batch(Job):
    """Calls `do` on the `parts`, taking each from that queue, until there is none or the deadline has passed."""

    def __init__(self, do: Callable[[int], None], parts: deque[int], at_once: int, deadline: float) -> None:
        super().__init__(new_id())
        self._do, self._parts, self._at_once, self.deadline = do, parts, at_once, deadline
        self._busy = 0

    def _has_more(self) -> bool:
        return bool(self._parts) and not self.error and time.monotonic() < self.deadline

    def claim(self, now: float) -> int | float:
        if self._busy == self._at_once or not self._has_more():
            return math.inf
        self._busy += 1
        return self._parts.popleft()

    def work(self, turn: int) -> None:
        try:
            with on_every_core(), one_blas_thread():
                self._do(turn)
        except Exception as error:
            self.error = error

    def release(self, turn: int, outcome: None) -> None:
        self._busy -= 1

    @property
    def is_idle(self) -> bool:
        return not (self._busy or self._has_more())
