"""The cross-entropy method (Rubinstein, 1999) in plain NumPy: try many linear rules, and refit to the best few."""

import numpy as np

from cartpole_core.textbook import Array, Env, Learning, Rng, Settings, linear

FROM = "cem"  # `check-agent` sets it against this agent of ours.
BUDGET = 30_000
SETTINGS = {
    "population": {"default": 20, "low": 2, "high": 128, "log": True},
    "elite_share": {"default": 0.2, "low": 0.01, "high": 1.0},
    "extra_spread": {"default": 0.25, "low": 0.0, "high": 2.0},
}


def learn(env: Env, settings: Settings, rng: Rng) -> Learning:
    mean, spread = np.zeros(4), np.ones(4)
    while True:
        yield linear(mean)
        rules = mean + spread * rng.standard_normal((settings.population, 4))
        returns = np.array([episode_return(env, rule) for rule in rules])
        elite = elite_of(rules, returns, max(round(settings.elite_share * settings.population), 1))
        mean, spread = refit(np.asarray(elite), settings.extra_spread)


def choose(weights: Array, observation: Array) -> int:
    """Push right (1) if the weighted sum of the four numbers is at least 0, and otherwise left (0)."""
    return int(weights @ observation >= 0)


def elite_of(rules: Array, returns: Array, count: int) -> Array:
    """The `count` rules (rows) with the highest returns, and any that tie with the last of them, in any order."""
    return rules[returns >= np.sort(returns)[-count]]


def refit(elite: Array, extra_spread: float) -> tuple[Array, Array]:
    """For each weight: its mean over the elite, and its spread, √(variance + extra_spread²), as `np.var` counts."""
    return elite.mean(axis=0), np.sqrt(elite.var(axis=0) + extra_spread**2)


def episode_return(env: Env, weights: Array) -> float:
    observation, total, terminated, truncated = env.reset()[0], 0.0, False, False
    while not (terminated or truncated):
        observation, reward, terminated, truncated, _ = env.step(choose(weights, observation))
        total += float(reward)
    return total
