"""A run that is computed in a side process if there is one, and otherwise on the thread that has its turn."""

import itertools
import time
from contextlib import suppress

from cartpole_core.agents.contract import Agent
from cartpole_core.cores import on_every_core
from cartpole_core.errors import LabError
from cartpole_core.experiments.recipes import Recipe
from cartpole_core.experiments.records import LIVE, Turn, Update
from cartpole_core.experiments.run import Run
from cartpole_core.jit import work_clock
from cartpole_core.jobs.side_processes import SideProcess, side_processes

_SIDE_TURN_SECONDS = 0.02  # Between two turns the worker waits for the GIL, while a core stands idle.
START_SECONDS = 1.0  # about what starting the side processes costs
_numbers = itertools.count()
_held: dict[int, Run] = {}  # in a side process

Definition = tuple[Recipe, int, bool]  # of a `Run`


class Placer:
    """Makes a job's runs, and starts the side processes if those to come would lose more time than that takes."""

    def __init__(self, agent: Agent, runs: int, keep_policies: bool = True) -> None:
        self.agent, self._runs, self._keep_policies = agent, runs, keep_policies
        self.lost_seconds = 0.0  # in which a worker had a turn, and did not run
        self._made = 0

    def new_run(self, recipe: Recipe, seed: int) -> "PlacedRun":
        self._made += 1
        is_telling = self.lost_seconds > START_SECONDS / 10 and not self.agent.is_yours
        if is_telling and self.lost_seconds / self._made * (self._runs - self._made) > START_SECONDS:
            side_processes.start()
        return PlacedRun(self, (recipe, seed, self._keep_policies))


class PlacedRun:
    """It is placed at its first turn, and stays there. A user's agent has a process already."""

    def __init__(self, placer: Placer, definition: Definition) -> None:
        self.steps, self.is_over = 0, False
        self._placer, self._definition, self._agent = placer, definition, placer.agent
        self._number = next(_numbers)
        self._here: Run | None = None
        self._side: SideProcess | None = None

    def take_turn(self, turn: Turn) -> Update:
        if self._side:
            update = self._side.call(_take_turn, self._number, None, turn)
        else:
            update = (not self._here and self._begin_aside(turn)) or self._take_turn_here(turn)
        self.steps, self.is_over = update.result.steps, update.result.status not in LIVE
        return update

    def _begin_aside(self, turn: Turn) -> Update | None:
        if not self._agent.is_yours and (side := side_processes.least_busy()):
            with suppress(LabError):  # It may have died while it was idle.
                update = side.call(_take_turn, self._number, self._definition, turn)
                self._side = side
                return update
        return None

    def _take_turn_here(self, turn: Turn) -> Update:
        run = self._here = self._here or Run(*self._definition, self._agent)
        idle_before = work_clock() - time.thread_time()
        with on_every_core():
            update = run.take_turn(turn)
        lost = work_clock() - time.thread_time() - idle_before  # less than nothing, if it compiled
        self._placer.lost_seconds = max(self._placer.lost_seconds + lost, 0)
        return update

    def close(self) -> None:
        if self._here:
            self._here.close()
        if self._side and not self.is_over:
            with suppress(LabError):
                self._side.call(_drop, self._number)


def _take_turn(number: int, definition: Definition | None, turn: Turn) -> Update:
    run = Run(*definition) if definition else _held.pop(number)
    update = run.take_turn(turn._replace(seconds=_SIDE_TURN_SECONDS))
    if not run.is_over:
        _held[number] = run
    return update


def _drop(number: int) -> None:
    _held.pop(number, None)
