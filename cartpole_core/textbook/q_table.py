"""Q-learning with a table (Sutton and Barto, 2018, section 6.5) in plain NumPy."""

from bisect import bisect

import numpy as np

from cartpole_core.textbook import Array, Env, Learning, Rng, Settings, table

FROM = "q-table"  # `check-agent` sets it against this agent of ours.
BUDGET = 15_000
SETTINGS = {
    "learning_rate": {"default": 0.1, "low": 0.001, "high": 1.0, "log": True},
    "discount": {"default": 0.99, "low": 0.0, "high": 0.9999},
    "epsilon": {"default": 0.1, "low": 0.0, "high": 1.0},
    "optimism": {"default": 1.0, "low": 0.0, "high": 1.0},
}
BINS, REACHES = (3, 3, 6, 5), (2.4, 1.5, 0.15, 1.2)  # of position, velocity, angle and spin
EDGES = [np.linspace(-reach, reach, bins + 1)[1:-1].tolist() for bins, reach in zip(BINS, REACHES, strict=True)]


def learn(env: Env, settings: Settings, rng: Rng) -> Learning:
    q = np.full((*BINS, 2), settings.optimism / (1 - settings.discount))
    while True:
        yield table(EDGES, q)
        cell, terminated, truncated = cell_of(env.reset()[0]), False, False
        while not (terminated or truncated):
            action = int(rng.random() < chance_of_right(q[cell], settings.epsilon))
            observation, reward, terminated, truncated, _ = env.step(action)
            next_cell = cell_of(observation)
            target = td_target(float(reward), q[next_cell], terminated, settings.discount)
            q[cell][action] = moved_towards(q[cell][action], target, settings.learning_rate)
            cell = next_cell


def chance_of_right(values: Array, epsilon: float) -> float:
    """ε-greedy: with the chance ε it flips a coin, and otherwise takes the push of higher value. A tie goes right."""
    return epsilon / 2 + (1 - epsilon) * float(values[1] >= values[0])


def td_target(reward: float, next_values: Array, terminated: bool, discount: float) -> float:
    """r + γ max Q(s′, ·), where `next_values` is Q(s′, ·). Nothing follows a fall, so then it is only r."""
    return reward if terminated else reward + discount * max(next_values)


def moved_towards(value: float, target: float, rate: float) -> float:
    """The new Q(s, a): the old one, moved the share `rate` of the way to the target."""
    return value + rate * (target - value)


def cell_of(observation: Array) -> tuple[int, ...]:
    return tuple(bisect(edges, value) for edges, value in zip(EDGES, observation.tolist(), strict=True))
