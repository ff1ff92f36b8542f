"""The runs of one experiment or sweep, taking turns on the workers and saving as they go."""

import math
import threading
import time
from abc import abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

from cartpole_core.errors import LabError
from cartpole_core.experiments.records import Status, Turn, Update
from cartpole_core.jobs.job import Job
from cartpole_core.store import Store
from cartpole_core.store.database import StoreError
from cartpole_core.store.liveness import Request

TURN_SECONDS = 0.005
_SAVE_SECONDS = 0.2
_ROOM_SECONDS = 2
_EAGER_SECONDS = 0.5  # A new job saves at every chance, so that its first points show at once.


class Runner(Protocol):
    """A run, wherever it is computed. If that place fails, a turn raises."""

    steps: int
    is_over: bool

    def take_turn(self, turn: Turn) -> Update: ...
    def close(self) -> None: ...


@dataclass(eq=False)
class Slot:
    """A live run and its place in the queue."""

    run: Runner
    key: Any  # the job's own name for it
    is_busy: bool = False
    wake_at: float = 0.0


class StoredJob(Job):
    def __init__(self, store: Store, experiment_id: str, most_live: int) -> None:
        super().__init__(experiment_id)
        self.store = store
        self.has_episodes = threading.Event()  # in the store, to be drawn
        self._most_live = most_live
        self._slots: list[Slot] = []
        self._outbox: dict[Any, Update] = {}
        self._request: Request = "run"
        self._status: Status = "running"
        self._is_warm = False
        self._problem: Exception | None = None  # It interrupts the job, once what is there has been saved.
        self._started = self._saved = self._room_checked = self._last_paused = time.monotonic()

    @abstractmethod
    def _next_slot(self) -> Slot | None:
        """A run to start, if one is ready."""

    @abstractmethod
    def _has_more(self) -> bool:
        """Whether any run has yet to be started."""

    @abstractmethod
    def _write(self, updates: dict[Any, Update]) -> None: ...

    def _outcome(self) -> Status:
        return "finished"

    def _most_checkpoints(self, slot: Slot) -> float:
        """In the run's next turn."""
        return math.inf

    def _after_turn(self, slot: Slot, update: Update) -> None:
        """Called on the worker. A job that wants the run to wait sets `wake_at`."""

    def _is_ready_to_write(self, key: Any, update: Update) -> bool:
        return True

    def _after_saving(self) -> None:
        """Called on the saving thread."""

    def _give_up(self) -> None:
        self.store.liveness.set_status(self.id, "interrupted", str(self.error))

    # The workers' side

    def claim(self, now: float) -> Slot | float:
        """The run that is furthest behind, or else the time at which to ask again."""
        is_stopping = self._request == "stop"
        # Its first chunk may have to compile, and that must not hold up a second worker.
        if self._problem or self._request == "pause" or (not self._is_warm and self._is_busy()):
            return math.inf
        while not is_stopping and len(self._slots) < self._most_live and (new := self._next_slot()):
            self._slots.append(new)
        idle = [slot for slot in self._slots if not slot.is_busy]
        awake = [slot for slot in idle if is_stopping or slot.wake_at <= now]
        if not awake:
            return min((slot.wake_at for slot in idle), default=math.inf)
        slot = min(awake, key=lambda slot: slot.run.steps)
        slot.is_busy = True
        return slot

    def work(self, slot: Slot) -> Update | None:
        try:
            update = slot.run.take_turn(Turn(TURN_SECONDS, self._request == "stop", self._most_checkpoints(slot)))
        except LabError as error:
            self._problem = error
            return None
        self._after_turn(slot, update)
        return update

    def release(self, slot: Slot, update: Update | None) -> None:
        slot.is_busy = False
        if update is None:
            return
        self._is_warm |= slot.run.steps > 0
        if slot.key in self._outbox:
            self._outbox[slot.key].extend(update)
        else:
            self._outbox[slot.key] = update
        if slot.run.is_over:
            self._slots.remove(slot)

    def abandon(self, slot: Slot) -> None:
        slot.run.close()

    def _is_busy(self) -> bool:
        return any(slot.is_busy for slot in self._slots)

    # The saving thread's side

    @property
    def is_idle(self) -> bool:
        return not self._slots

    def keep_up(self, lock: threading.Condition, is_closing: bool) -> bool:
        now = time.monotonic()
        is_due = now - self._started < _EAGER_SECONDS or now - self._saved >= _SAVE_SECONDS
        if not (is_due or is_closing or self.is_idle):
            return False
        with lock:
            updates, status = self._collect(is_closing)
        return self._save(updates, status)

    def hurry(self) -> None:
        self._saved = -math.inf

    def _collect(self, is_closing: bool) -> tuple[dict[Any, Update], Status]:
        """What there is to write, and the status that goes with it."""
        ready = {key: new for key, new in self._outbox.items() if self._is_ready_to_write(key, new)}
        for key in ready:
            del self._outbox[key]
        if self._problem:
            return ready, "running"
        if self.is_idle and self._request == "stop":
            return ready, "stopped"
        if self.is_idle and not self._has_more():
            return ready, self._outcome()
        if is_closing:
            return ready, "interrupted"
        return ready, "paused" if self._request == "pause" else "running"

    def _save(self, updates: dict[Any, Update], status: Status) -> bool:
        """Writes results and reads requests. Returns whether the job is over."""
        try:
            if updates or status != self._status:
                with self.store.database.writing():
                    if not self.store.experiments.exists(self.id):
                        return True  # It has been erased.
                    self._write(updates)
                    self.store.liveness.set_status(self.id, status)
            if any(update.episodes for update in updates.values()):
                self.has_episodes.set()
            self._status, self._saved = status, time.monotonic()
            if status not in ("running", "paused"):
                return True
            if self._problem:
                raise self._problem
            if self._request == "pause":
                self._last_paused = self._saved
            self._request = self.store.liveness.requested(self.id)
            if self._saved - self._room_checked > _ROOM_SECONDS:
                self._room_checked = self._saved
                self.store.experiments.require_room(self.id)
            self._after_saving()
        except Exception as error:
            self.error = error if isinstance(error, LabError) else LabError(repr(error))
            with suppress(StoreError):
                self._give_up()
            return True
        return False

    def end(self) -> None:
        """Lets go of everything, once no worker can claim a turn any more."""
        for slot in self._slots:
            if not slot.is_busy:
                slot.run.close()
        self.store.liveness.release(self.id)
        super().end()
