"""Hill climbing: add noise to the best linear rule, and keep the result if it earns more."""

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

WIDEST_NOISE = 3.0


def learn(settings: Settings, task: Task, rng: np.random.Generator) -> Learning:
    env = make_env(task, rng)
    rules = np.zeros((2, 5), np.float32)  # the best and the candidate
    rules[0] = rng.random(5) * [1, 1, 1, 1, settings.use_bias]
    so_far = Climb(best_return=-np.inf, noise=settings.noise, tried=0, done=False)
    yield rule_progress(env, task, rules[0])
    while not so_far.done:
        so_far = climb(settings, env, rules, so_far, chunk_end(env, linear.CHUNK_STEPS), rng)
        yield rule_progress(env, task, rules[0], best_return=so_far.best_return, noise=so_far.noise)


class Climb(NamedTuple):
    best_return: float
    noise: float
    tried: int
    done: bool


@kernel
def climb(
    settings: Settings, env: Env, rules: np.ndarray, so_far: Climb, until: int, rng: np.random.Generator
) -> Climb:
    """Tries candidates until one is better, or until the step `until`."""
    best, candidate = rules[0], rules[1]
    best_return, noise, tried, done = so_far
    while env.steps[0] < until and not done and best_return == so_far.best_return:
        for index in range(5 if settings.use_bias else 4):
            candidate[index] = best[index] + noise * rng.standard_normal()
        total, is_perfect = try_rule(env, candidate, settings.full_episodes, rng)
        tried += 1
        if total > best_return:
            best_return, noise = total, settings.noise
            copy_into(best, candidate)
        else:
            noise = min(noise * settings.noise_growth, WIDEST_NOISE)
        done = is_perfect or tried == settings.max_candidates
    return Climb(best_return, noise, tried, done)


# fmt: off
class Settings(NamedTuple):
    noise: Annotated[float, Setting(
        "Noise (σ)", "How far a candidate strays from the best. Too low gets stuck; too high is guessing.",
        0.001, WIDEST_NOISE, log=True, main=True,
    )] = 0.1
    noise_growth: Annotated[float, Setting(
        "Noise growth",
        "Each failure multiplies the noise by this, and a success resets it. At 1, a rule on a "
        "plateau stays there.",
        1, 2, main=True,
    )] = 1.1
    full_episodes: Annotated[int, linear.FULL_EPISODES] = 30
    use_bias: Annotated[bool, linear.USE_BIAS] = False
    max_candidates: Annotated[int, linear.MAX_CANDIDATES] = 10_000
# fmt: on


AGENT = Agent(
    "hill-climb",
    "Hill climbing",
    "Nudges its best rule at random, and keeps each change that scores higher.",
    Settings,
    learn,
    budget=500_000,
    task_defaults=dict.fromkeys(("park", "swing-up"), (Settings(use_bias=True), 1_000_000)),
    cannot=limitations.LINEAR_RULE,
    presets={
        "classic": Preset(
            "Fixed noise of 0.1; stops at the first full-length episode, lucky or not.",
            Settings(noise=0.1, noise_growth=1, full_episodes=1, use_bias=True, max_candidates=10_000),
            budget=5_000_000,
        )
    },
)
