"""A table of action values over bins, learned by Q-learning, SARSA or Monte Carlo (Sutton and Barto, 2018)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np

from cartpole_core.agents.common import limitations
from cartpole_core.agents.common import settings as shared
from cartpole_core.agents.common.bins import bin_count, edges_of
from cartpole_core.agents.common.equations import (
    epsilon_greedy,
    greedy_action,
    linear_schedule,
    optimistic_value,
    td_error,
)
from cartpole_core.agents.contract import Agent, Learning, Preset, chunk_end, progress
from cartpole_core.jit import kernel, small_kernel
from cartpole_core.limits import MAX_EPISODES, MAX_STEPS
from cartpole_core.policies.forms import Table
from cartpole_core.policies.table import Bins, cell_count, cell_of, make_bins
from cartpole_core.settings import Setting
from cartpole_core.world.env import Env, episodes_ended, make_env, step
from cartpole_core.world.task import Task

Q_LEARNING, SARSA, MONTE_CARLO = range(3)
LINEAR, HARMONIC, FACTOR = range(3)


def learn(settings: Settings, task: Task, rng: np.random.Generator) -> Learning:
    env, edges = make_env(task, rng), edges_of(settings, task)
    bins, episode = make_bins(edges), Episode(*(np.zeros(task.max_steps, kind) for kind in (int, int, float)))
    q = np.full((cell_count(bins), 2), optimistic_value(settings.optimism, task.best_reward, settings.discount))
    action, epsilon = int(rng.integers(2)), settings.epsilon_start
    while True:
        yield progress(env, Table(edges, q.astype(np.float32)), exploration=epsilon)
        if settings.method == MONTE_CARLO:
            epsilon = monte_carlo(settings, env, bins, q, episode, chunk_end(env, 20_000), rng)
        else:
            action, epsilon = practise(settings, env, bins, q, action, chunk_end(env, 20_000), rng)


@kernel
def practise(
    settings: Settings, env: Env, bins: Bins, q: np.ndarray, action: int, until: int, rng: np.random.Generator
) -> tuple[int, float]:
    """SARSA's loop (section 6.4), in which Q-learning (6.5) changes only the target. Returns the next action, and ε."""
    cell, epsilon = cell_of(bins, env.observation[0]), settings.epsilon_start
    for now in range(env.steps[0], until):
        epsilon = exploration(settings, now, episodes_ended(env))
        rate = linear_schedule(settings.learning_rate, settings.final_rate, settings.rate_steps, now)
        reward, terminated, truncated = step(env, 0, action, rng)
        next_cell = cell_of(bins, env.next_observation[0])
        next_action = epsilon_greedy(q[next_cell], epsilon, rng)
        next_value = q[next_cell, next_action if settings.method == SARSA else greedy_action(q[next_cell])]
        q[cell, action] += rate * td_error(reward, settings.discount, next_value, terminated, q[cell, action])

        cell, action = next_cell, next_action
        if terminated or truncated:
            cell = cell_of(bins, env.observation[0])
            action = epsilon_greedy(q[cell], epsilon, rng)
    return action, epsilon


@kernel
def monte_carlo(
    settings: Settings, env: Env, bins: Bins, q: np.ndarray, episode: Episode, until: int, rng: np.random.Generator
) -> float:
    """Monte Carlo control (section 5.4), which learns only when an episode has ended. Returns ε."""
    epsilon = settings.epsilon_start
    for now in range(env.steps[0], until):
        epsilon, time = exploration(settings, now, episodes_ended(env)), env.age[0]
        episode.cells[time] = cell_of(bins, env.observation[0])
        episode.actions[time] = epsilon_greedy(q[episode.cells[time]], epsilon, rng)
        episode.rewards[time], terminated, truncated = step(env, 0, episode.actions[time], rng)
        if terminated or truncated:
            last = q[cell_of(bins, env.next_observation[0])]
            beyond = 0.0 if terminated else last[greedy_action(last)]  # A time limit is no failure.
            rate = linear_schedule(settings.learning_rate, settings.final_rate, settings.rate_steps, now)
            move_to_returns(q, episode, time + 1, beyond, settings.discount, rate)
    return epsilon


@small_kernel
def move_to_returns(q: np.ndarray, episode: Episode, length: int, beyond: float, discount: float, rate: float) -> None:
    """Q(s, a) ← Q(s, a) + α (G − Q(s, a)) for every visit, where G is the return that followed it (equation 6.1)."""
    following = beyond
    for time in range(length - 1, -1, -1):
        following = episode.rewards[time] + discount * following
        cell, action = episode.cells[time], episode.actions[time]
        q[cell, action] += rate * (following - q[cell, action])


@small_kernel
def exploration(settings: Settings, steps: int, episodes: int) -> float:
    """ε. As a / (a + episodes) it never quite ends, yet grows greedy in the limit (Singh et al., 2000)."""
    if settings.epsilon_decay == LINEAR:
        return linear_schedule(settings.epsilon_start, settings.epsilon_end, settings.epsilon_steps, steps)
    if settings.epsilon_decay == HARMONIC:
        share = settings.epsilon_episodes / (settings.epsilon_episodes + episodes)
    else:
        share = settings.epsilon_factor**episodes
    return max(settings.epsilon_start * share, settings.epsilon_end)


class Episode(NamedTuple):
    """The one that is being played, a row for each step."""

    cells: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray


# fmt: off
class Settings(NamedTuple):
    method: Annotated[int, Setting(
        "Method",
        "Q-learning learns the value of playing greedily; SARSA, of playing as it does, "
        "exploration included. Monte Carlo waits for the episode's end, and learns from the returns that followed.",
        choices=("q-learning", "sarsa", "monte-carlo"), main=True,
    )] = Q_LEARNING
    learning_rate: Annotated[float, Setting(
        "Learning rate (α)", "How far a value moves to each new estimate. Too high never settles.",
        0.001, 1, log=True, main=True,
    )] = 0.1
    final_rate: Annotated[float, Setting(
        "Learning rate at last (α)", "The rate moves to this in a straight line, so that values settle.",
        0.0001, 1, log=True,
    )] = 0.01
    rate_steps: Annotated[int, Setting(
        "Learning rate steps", "The steps that this takes.", 1, MAX_STEPS, log=True
    )] = 100_000
    position_bins: Annotated[int, bin_count("Position")] = 3
    velocity_bins: Annotated[int, bin_count("Velocity")] = 3
    angle_bins: Annotated[int, bin_count("Angle", main=True)] = 6
    angular_velocity_bins: Annotated[int, bin_count("Spin")] = 5
    discount: Annotated[float, replace(shared.DISCOUNT, high=0.9999)] = 0.99
    optimism: Annotated[float, shared.OPTIMISM] = 1.0
    epsilon_start: Annotated[float, shared.EPSILON_START] = 0.5
    epsilon_end: Annotated[float, shared.EPSILON_END] = 0.02
    epsilon_steps: Annotated[int, shared.EPSILON_STEPS] = 50_000
    epsilon_decay: Annotated[int, Setting(
        "How exploration falls",
        "Linear: in a straight line over the steps. Harmonic: ε at first × a / (a + episodes). "
        "Factor: by a factor after each episode. None goes below ε at last.",
        choices=("linear", "harmonic", "factor"),
    )] = LINEAR
    epsilon_episodes: Annotated[int, Setting(
        "Episodes to halve exploration (a)", "The a of the harmonic fall, a / (a + episodes).",
        1, MAX_EPISODES, log=True,
    )] = 100
    epsilon_factor: Annotated[float, Setting(
        "Exploration factor", "What ε is multiplied by after each episode, when it falls by a factor.", 0.5, 1
    )] = 0.99
# fmt: on


def idle_settings(settings: Settings) -> Iterator[tuple[str, str]]:
    yield from shared.idle_exploration(settings)
    for decay, name in enumerate(("epsilon_steps", "epsilon_episodes", "epsilon_factor")):
        if decay != settings.epsilon_decay:
            yield name, "Exploration is set to fall in another way."
        elif decay != LINEAR and settings.epsilon_start <= settings.epsilon_end:
            yield name, "Exploration starts no higher than it ends."
    if settings.learning_rate == settings.final_rate:
        yield "rate_steps", "The learning rate is the same at first and at last."


# fmt: off
_PARK = Settings(
    position_bins=7, velocity_bins=6, angle_bins=4, angular_velocity_bins=8, discount=0.997, optimism=0.5,
    learning_rate=0.4, rate_steps=3_000_000, epsilon_start=0.05, epsilon_steps=1_500_000,
)
_SWING_UP = Settings(
    position_bins=3, velocity_bins=12, angle_bins=16, angular_velocity_bins=15, discount=0.995, optimism=0.5,
    learning_rate=0.45, final_rate=0.003, rate_steps=5_000_000, epsilon_end=0, epsilon_steps=2_500_000,
)
# fmt: on

AGENT = Agent(
    "q-table",
    "Q-learning with a table",
    "Sorts what it sees into bins, and learns in a table what each push is worth there.",
    Settings,
    learn,
    budget=200_000,
    task_defaults={"park": (_PARK, 3_000_000), "swing-up": (_SWING_UP, 5_000_000)},
    cannot=limitations.COARSE_CELLS,
    idle_settings=idle_settings,
    presets={"sarsa": Preset("The defaults, learned by SARSA.", Settings(method=SARSA))},
)
