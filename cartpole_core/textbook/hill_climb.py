"""Hill climbing in plain NumPy: add noise to the best linear rule, and keep the result if it earns more."""

import numpy as np

from cartpole_core.textbook import Array, Env, Learning, Rng, Settings, linear

FROM = "hill-climb"  # `check-agent` sets it against this agent of ours.
BUDGET = 30_000
SETTINGS = {
    "noise": {"default": 0.1, "low": 0.001, "high": 3.0, "log": True},
    "noise_growth": {"default": 1.1, "low": 1.0, "high": 2.0},
    "full_episodes": {"default": 10, "low": 1, "high": 50},
}


def learn(env: Env, settings: Settings, rng: Rng) -> Learning:
    best, best_return, noise, is_perfect = rng.random(4), -np.inf, settings.noise, False
    while not is_perfect:
        candidate = best + noise * rng.standard_normal(4)
        total, is_perfect = trial(env, candidate, settings.full_episodes)
        noise = next_noise(noise, total > best_return, settings.noise, settings.noise_growth)
        best, best_return = keep_better(best, best_return, candidate, total)
        yield linear(best)


def choose(weights: Array, observation: Array) -> int:
    """Push right (1) if the weighted sum of the four numbers is at least 0, and otherwise left (0)."""
    return int(weights @ observation >= 0)


def keep_better(best: Array, best_return: float, candidate: Array, total: float) -> tuple[Array, float]:
    """The rule that earned more, and what it earned. On a tie, the best so far stays."""
    return (candidate, total) if total > best_return else (best, best_return)


def next_noise(noise: float, has_improved: bool, first_noise: float, growth: float) -> float:
    """Back to the first noise after an improvement. Otherwise multiplied by the growth, up to 3 at most."""
    return first_noise if has_improved else min(noise * growth, 3.0)


def trial(env: Env, weights: Array, episodes: int) -> tuple[float, bool]:
    """Plays until the pole falls, or for `episodes`. Returns all the reward, and whether it never fell."""
    total = 0.0
    for _ in range(episodes):
        observation, terminated, truncated = env.reset()[0], False, False
        while not (terminated or truncated):
            observation, reward, terminated, truncated, _ = env.step(choose(weights, observation))
            total += float(reward)
        if not truncated:
            return total, False
    return total, True
