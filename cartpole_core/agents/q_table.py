"""A table of action values over bins, learned by Q-learning or SARSA (Sutton and Barto, 2018, chapter 6)."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np

from cartpole_core.agents.common import settings as shared
from cartpole_core.agents.common.equations import greedy_action, linear_schedule, optimistic_value, td_error
from cartpole_core.agents.contract import Agent, Learning, Preset, chunk_end, progress
from cartpole_core.jit import kernel, small_kernel
from cartpole_core.limits import MAX_STEPS
from cartpole_core.policies.forms import Table
from cartpole_core.policies.table import Bins, cell_count, cell_of, make_bins
from cartpole_core.settings import Setting
from cartpole_core.world.env import Env, make_env, step
from cartpole_core.world.task import Task

Q_LEARNING, SARSA = range(2)
# The bins of each variable share out ± this; the outer two also take all that lies beyond.
RANGES, SWINGING_RANGES = (2.4, 1.5, 0.15, 1.2), (2.4, 3.0, math.pi, 8.0)


def learn(settings: Settings, task: Task, rng: np.random.Generator) -> Learning:
    env, edges = make_env(task, rng), edges_of(settings, task)
    bins = make_bins(edges)
    q = np.full((cell_count(bins), 2), optimistic_value(settings.optimism, task.best_reward, settings.discount))
    action, epsilon = int(rng.integers(2)), settings.epsilon_start
    while True:
        yield progress(env, Table(edges, q.astype(np.float32)), exploration=epsilon)
        action, epsilon = practise(settings, env, bins, q, action, chunk_end(env, 20_000), rng)


@kernel
def practise(
    settings: Settings, env: Env, bins: Bins, q: np.ndarray, action: int, until: int, rng: np.random.Generator
) -> tuple[int, float]:
    """SARSA's loop (section 6.4), in which Q-learning (6.5) changes only the target. Returns the next action, and ε."""
    cell, epsilon = cell_of(bins, env.observation[0]), settings.epsilon_start
    for now in range(env.steps[0], until):
        epsilon = linear_schedule(settings.epsilon_start, settings.epsilon_end, settings.epsilon_steps, now)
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


@small_kernel
def epsilon_greedy(values: np.ndarray, epsilon: float, rng: np.random.Generator) -> int:
    """Usually the action of the higher value, and with the chance ε a coin flip (section 2.2)."""
    return int(rng.random() < 0.5) if rng.random() < epsilon else greedy_action(values)


def edges_of(settings: Settings, task: Task) -> tuple[np.ndarray, ...]:
    counts = (settings.position_bins, settings.velocity_bins, settings.angle_bins, settings.angular_velocity_bins)
    return tuple(
        np.linspace(-reach, reach, count + 1)[1:-1].astype(np.float32)
        for reach, count in zip(SWINGING_RANGES if task.rules.swings else RANGES, counts, strict=True)
    )


def _bins(variable: str, main: bool = False) -> Setting:
    advice = "Too few blur situations that differ; too many take long to fill. 1 ignores it."
    return Setting(f"{variable} bins", advice, 1, 16, main=main)


# fmt: off
class Settings(NamedTuple):
    method: Annotated[int, Setting(
        "Method",
        "Q-learning learns the value of playing greedily; SARSA, of playing as it does, "
        "exploration included.",
        choices=("q-learning", "sarsa"), main=True,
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
    position_bins: Annotated[int, _bins("Position")] = 3
    velocity_bins: Annotated[int, _bins("Velocity")] = 3
    angle_bins: Annotated[int, _bins("Angle", main=True)] = 6
    angular_velocity_bins: Annotated[int, _bins("Spin")] = 5
    discount: Annotated[float, replace(shared.DISCOUNT, high=0.9999)] = 0.99
    optimism: Annotated[float, shared.OPTIMISM] = 1.0
    epsilon_start: Annotated[float, shared.EPSILON_START] = 0.5
    epsilon_end: Annotated[float, shared.EPSILON_END] = 0.02
    epsilon_steps: Annotated[int, shared.EPSILON_STEPS] = 50_000
# fmt: on


def idle_settings(settings: Settings) -> Iterator[tuple[str, str]]:
    yield from shared.idle_exploration(settings)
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
    cannot=dict.fromkeys(
        ("park", "swing-up"),
        "Its cells are too coarse to hold a narrow goal. It gets most of the way, and seldom passes.",
    ),
    idle_settings=idle_settings,
    presets={"sarsa": Preset("The defaults, learned by SARSA.", Settings(method=SARSA))},
)
