"""Value iteration (Bellman, 1957) on a model that is counted from the steps between bins.

After each episode it solves the model as if that were the truth, which is called certainty equivalence.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np

from cartpole_core.agents.common import limitations
from cartpole_core.agents.common import settings as shared
from cartpole_core.agents.common.bins import bin_count, edges_of
from cartpole_core.agents.common.equations import epsilon_greedy, greedy_action, optimistic_value, td_target
from cartpole_core.agents.contract import Agent, Learning, progress
from cartpole_core.jit import kernel
from cartpole_core.policies.forms import Table
from cartpole_core.policies.table import Bins, cell_count, cell_of, make_bins
from cartpole_core.settings import Setting
from cartpole_core.world.env import Env, make_env, step
from cartpole_core.world.task import Task

_BACKUPS_AT_ONCE = 2_000_000  # Some 10 ms of work, after which it can be paused.


def learn(settings: Settings, task: Task, rng: np.random.Generator) -> Learning:
    env, edges = make_env(task, rng), edges_of(settings, task)
    bins, model = make_bins(edges), Model(np.zeros((0, 3), int), *np.zeros((3, 0)))
    q = np.full((cell_count(bins), 2), optimistic_value(settings.optimism, task.best_reward, settings.discount))
    transitions, rewards, values = np.zeros((task.max_steps, 3), int), np.zeros(task.max_steps), np.zeros(len(q) + 1)
    yield progress(env, Table(edges, q.astype(np.float32)))
    while True:
        length = play(env, bins, q, settings.epsilon, transitions, rewards, rng)
        model = count_in(model, transitions[:length], rewards[:length], len(q))

        # The last solution is the first guess, so a few sweeps usually do.
        sweeps, is_solved = 0, False
        while not is_solved:
            more, is_solved = solve(model, q, values, settings, _BACKUPS_AT_ONCE // (len(model.counts) + len(q)) + 1)
            sweeps += more
            yield None
        yield progress(env, Table(edges, q.astype(np.float32)), sweeps=sweeps, known_transitions=len(model.counts))


class Model(NamedTuple):
    """A row for each transition that has been seen. A failure leads to one more cell, the last, which is worth 0."""

    transitions: np.ndarray  # s, a and s′, in that order
    counts: np.ndarray
    chances: np.ndarray  # P(s′ | s, a)
    rewards: np.ndarray  # the mean


def count_in(model: Model, transitions: np.ndarray, rewards: np.ndarray, cells: int) -> Model:
    """P(s′ | s, a) = the times that a led from s to s′, over the times that a was taken in s."""
    every = np.concatenate([model.transitions, transitions])
    pairs = 2 * every[:, 0] + every[:, 1]
    _, firsts, rows = np.unique(pairs * (cells + 1) + every[:, 2], return_index=True, return_inverse=True)
    counts = np.bincount(rows, np.concatenate([model.counts, np.ones(len(rewards))]))
    paid = np.bincount(rows, np.concatenate([model.counts * model.rewards, rewards]))
    taken = np.bincount(pairs[firsts], counts)
    return Model(every[firsts], counts, counts / taken[pairs[firsts]], paid / counts)


@kernel
def bellman_sweep(model: Model, q: np.ndarray, values: np.ndarray, discount: float) -> float:
    """Q(s, a) ← Σ P(s′|s, a) (r + γV(s′)), then V(s) ← max Q(s, a) (Sutton and Barto, 2018, equation 4.10).

    A push that was never tried keeps its first value. Returns the largest change in V.
    """
    for cell, action, _ in model.transitions:
        q[cell, action] = 0
    for row, (cell, action, next_cell) in enumerate(model.transitions):
        target = td_target(model.rewards[row], discount, values[next_cell], next_cell == len(q))
        q[cell, action] += model.chances[row] * target
    change = 0.0
    for cell in range(len(q)):
        best = q[cell, greedy_action(q[cell])]
        change, values[cell] = max(change, abs(best - values[cell])), best
    return change


@kernel
def solve(model: Model, q: np.ndarray, values: np.ndarray, settings: Settings, most: int) -> tuple[int, bool]:
    """Returns how many sweeps it made, and whether the values have settled."""
    for sweeps in range(1, most + 1):
        if bellman_sweep(model, q, values, settings.discount) < settings.tolerance:
            return sweeps, True
    return most, False


@kernel
def play(
    env: Env,
    bins: Bins,
    q: np.ndarray,
    epsilon: float,
    transitions: np.ndarray,
    rewards: np.ndarray,
    rng: np.random.Generator,
) -> int:
    """Records one episode, and returns its length."""
    time, terminated, truncated = 0, False, False
    while not (terminated or truncated):
        cell = cell_of(bins, env.observation[0])
        action = epsilon_greedy(q[cell], epsilon, rng)
        rewards[time], terminated, truncated = step(env, 0, action, rng)
        next_cell = len(q) if terminated else cell_of(bins, env.next_observation[0])
        transitions[time, 0], transitions[time, 1], transitions[time, 2] = cell, action, next_cell
        time += 1
    return time


# fmt: off
class Settings(NamedTuple):
    discount: Annotated[float, replace(shared.DISCOUNT, high=0.999, main=True)] = 0.99
    optimism: Annotated[float, replace(shared.OPTIMISM, main=True)] = 1.0
    position_bins: Annotated[int, bin_count("Position")] = 3
    velocity_bins: Annotated[int, bin_count("Velocity")] = 3
    angle_bins: Annotated[int, bin_count("Angle", main=True)] = 6
    angular_velocity_bins: Annotated[int, bin_count("Spin")] = 5
    epsilon: Annotated[float, Setting(
        "Exploration (ε)", "The share of pushes that are random. At 0, a push that was unlucky once is not tried again."
    )] = 0.05
    tolerance: Annotated[float, Setting(
        "Tolerance", "It sweeps until no value changes by this much. Tighter takes longer.", 1e-4, 10, log=True
    )] = 0.01
# fmt: on


AGENT = Agent(
    "value-iteration",
    "Value iteration",
    "Counts where each push leads from each cell of a table, and solves that model after every episode.",
    Settings,
    learn,
    budget=50_000,
    task_defaults={"swing-up": (Settings(velocity_bins=5, angle_bins=16, angular_velocity_bins=15), 200_000)},
    cannot=limitations.COARSE_CELLS,
)
