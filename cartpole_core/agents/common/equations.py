"""Equations that several agents share. One that is learned from returns its value and its slope.

With two pushes, a policy's chances come down to one logit z: the chance of right is p = 1 / (1 + e^-z).
"""

import math

import numpy as np

from cartpole_core.jit import kernel, small_kernel


@small_kernel
def td_target(reward: float, discount: float, next_value: float, terminated: bool) -> float:
    """r + γV(s′) (Sutton and Barto, 2018, section 6.1). Nothing follows a failure, but a time limit is no failure."""
    return reward if terminated else reward + discount * next_value


@small_kernel
def td_error(reward: float, discount: float, next_value: float, terminated: bool, value: float) -> float:
    """δ = r + γV(s′) − V(s) (Sutton and Barto, 2018, equation 6.5)."""
    return td_target(reward, discount, next_value, terminated) - value


@small_kernel
def squared_error(value: float, target: float) -> tuple[float, float]:
    """(value − target)², and its slope in the value."""
    return (value - target) * (value - target), 2 * (value - target)


@small_kernel
def greedy_action(values: np.ndarray) -> int:
    """argmax over left (0) and right (1). A tie goes right."""
    return int(values[1] >= values[0])


@small_kernel
def epsilon_greedy(values: np.ndarray, epsilon: float, rng: np.random.Generator) -> int:
    """Usually the action of the higher value, and with the chance ε a coin flip (Sutton and Barto's section 2.2)."""
    return int(rng.random() < 0.5) if rng.random() < epsilon else greedy_action(values)


def optimistic_value(optimism: float, best_reward: float, discount: float) -> float:
    """A share of r_max / (1 − γ), the most that any return can be: an optimistic start."""
    return optimism * best_reward / (1 - discount)


@small_kernel
def chance_of(action: int, right: float) -> float:
    """π(a|s): the chance of right if the action is 1, and otherwise one less that."""
    return abs(1 - action - right)


@small_kernel
def log_chance(action: int, right: float) -> tuple[float, float]:
    """ln π(a|s), and its slope in the logit (Williams, 1992, section 4)."""
    return math.log(max(chance_of(action, right), 1e-30)), action - right


@small_kernel
def entropy(right: float, logit: float) -> tuple[float, float]:
    """H = −Σ π ln π, from 0 for a certainty to ln 2 for a coin flip (Shannon, 1948), and its slope in the logit."""
    left = 1 - right
    return -right * math.log(right + 1e-30) - left * math.log(left + 1e-30), -logit * right * left


@small_kernel
def linear_schedule(start: float, end: float, duration: int, steps: int) -> float:
    """Schedules count steps and ignore the budget, so that a longer budget extends the same curve."""
    return start + (end - start) * min(steps / duration, 1.0)


@kernel
def standardise(values: np.ndarray) -> None:
    """Shifts and scales to mean 0 and standard deviation 1. Equal values all become 0."""
    mean = variance = 0.0
    for value in values:
        mean += value
    mean /= len(values)
    for value in values:
        variance += (value - mean) * (value - mean)
    scale = 1 / (math.sqrt(variance / len(values)) + 1e-8)
    for index in range(len(values)):
        values[index] = (values[index] - mean) * scale


@small_kernel
def copy_into(target: np.ndarray, source: np.ndarray) -> None:
    """`target[:] = source`, which would take Numba seconds to compile."""
    for index in range(len(source)):
        target[index] = source[index]
