"""Random guessing: draw a linear rule, try it, and keep it if it beats the best so far."""

from __future__ import annotations

from typing import Annotated, NamedTuple

import numpy as np

from cartpole_core.agents.common import limitations, linear
from cartpole_core.agents.common.equations import copy_into
from cartpole_core.agents.common.linear import rule_progress, try_rule
from cartpole_core.agents.contract import Agent, Learning, Preset, chunk_end
from cartpole_core.jit import kernel
from cartpole_core.settings import Setting
from cartpole_core.world.env import Env, make_env
from cartpole_core.world.task import Task


def learn(settings: Settings, task: Task, rng: np.random.Generator) -> Learning:
    env = make_env(task, rng)
    rules = np.zeros((2, 5), np.float32)  # the best and the candidate
    best_return, tried, done = -np.inf, 0, False
    yield rule_progress(env, task, rules[0])
    while not done:
        until = chunk_end(env, linear.CHUNK_STEPS)
        best_return, tried, done = guess(settings, env, rules, best_return, tried, until, rng)
        yield rule_progress(env, task, rules[0], best_return=best_return)


@kernel
def guess(
    settings: Settings,
    env: Env,
    rules: np.ndarray,
    best_return: float,
    tried: int,
    until: int,
    rng: np.random.Generator,
) -> tuple[float, int, bool]:
    """Guesses until one is better, or until the step `until`. Returns the best return, the count, and if done."""
    best, candidate, to_beat = rules[0], rules[1], best_return
    while env.steps[0] < until and best_return == to_beat:
        for index in range(5 if settings.use_bias else 4):
            candidate[index] = settings.lowest_weight + (1 - settings.lowest_weight) * rng.random()
        total, is_perfect = try_rule(env, candidate, settings.full_episodes, rng)
        tried += 1
        if total > best_return:
            best_return = total
            copy_into(best, candidate)
        if is_perfect or tried == settings.max_candidates:
            return best_return, tried, True
    return best_return, tried, False


# fmt: off
class Settings(NamedTuple):
    full_episodes: Annotated[int, linear.FULL_EPISODES] = 30
    lowest_weight: Annotated[float, Setting(
        "Lowest weight",
        "Weights are drawn between this and 1. Good rules have positive weights, so 0 is a hint.",
        -1, 0.9, main=True,
    )] = -1.0
    use_bias: Annotated[bool, linear.USE_BIAS] = False
    max_candidates: Annotated[int, linear.MAX_CANDIDATES] = 10_000
# fmt: on


AGENT = Agent(
    "random-guess",
    "Random guessing",
    "Draws rules at random and keeps the best one. Crude, and surprisingly good at CartPole.",
    Settings,
    learn,
    budget=500_000,
    task_defaults={
        "park": (Settings(use_bias=True, lowest_weight=-0.3, max_candidates=100_000), 5_000_000),
        "swing-up": (Settings(use_bias=True), 1_000_000),
    },
    cannot=limitations.LINEAR_RULE,
    presets={
        "classic": Preset(
            "Five numbers from 0 to 1; stops at the first full-length episode, lucky or not.",
            Settings(full_episodes=1, lowest_weight=0, use_bias=True, max_candidates=10_000),
            budget=5_000_000,
        ),
        "centred": Preset(
            "Four weights from -1 to 1 and no bias; stops at the first full-length episode.",
            Settings(full_episodes=1, lowest_weight=-1, use_bias=False, max_candidates=10_000),
            budget=5_000_000,
        ),
    },
)
