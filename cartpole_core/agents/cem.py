"""The cross-entropy method (Rubinstein, 1999): try a population of linear rules, and refit to the best few."""

from __future__ import annotations

from typing import Annotated, NamedTuple

import numpy as np

from cartpole_core.agents.common import limitations, linear
from cartpole_core.agents.common.linear import rule_progress, try_rule
from cartpole_core.agents.contract import Agent, Learning
from cartpole_core.jit import kernel
from cartpole_core.settings import Setting
from cartpole_core.world.env import Env, make_env
from cartpole_core.world.task import Task


def learn(settings: Settings, task: Task, rng: np.random.Generator) -> Learning:
    env = make_env(task, rng)
    mean, spread = np.zeros(size := 4 + settings.use_bias), np.full(size, settings.first_spread)
    rules = np.zeros((settings.population, 5), np.float32)
    returns = np.zeros(settings.population)
    elite_count = max(round(settings.elite_share * settings.population), 1)
    while True:
        yield rule_progress(env, task, np.append(mean, 0)[:5], spread=float(spread.mean()))
        rules[:, :size] = mean + spread * rng.standard_normal((settings.population, size))
        try_all(env, rules, returns, rng)
        # Rules that tie with the last of the elite are as good, so they join it.
        elite = rules[returns >= np.sort(returns)[-elite_count], :size]
        mean = elite.mean(axis=0)
        spread = np.hypot(elite.std(axis=0), settings.extra_spread)


@kernel
def try_all(env: Env, rules: np.ndarray, returns: np.ndarray, rng: np.random.Generator) -> None:
    for index in range(len(rules)):
        returns[index] = try_rule(env, rules[index], 1, rng)[0]


# fmt: off
class Settings(NamedTuple):
    population: Annotated[int, Setting(
        "Population", "Rules tried in each generation. Few is quick but easily misled.",
        2, 128, log=True, main=True,
    )] = 30
    elite_share: Annotated[float, Setting(
        "Elite share",
        "The best this share, rounded to at least one rule, breed the next generation. "
        "Too low chases luck; too high is slow.",
        0.01, 1, main=True,
    )] = 0.2
    extra_spread: Annotated[float, Setting(
        "Extra spread",
        "Added to each generation's spread. At 0 the search may shrink to a poor rule; too high "
        "keeps training returns low.",
        0, 2, main=True,
    )] = 0.25
    first_spread: Annotated[float, Setting(
        "First spread", "The standard deviation of the first generation's weights.",
        0.01, 10, log=True,
    )] = 1.0
    use_bias: Annotated[bool, linear.USE_BIAS] = False
# fmt: on


AGENT = Agent(
    "cem",
    "Cross-entropy method",
    "Tries a population of rules, then breeds the next generation from the best few.",
    Settings,
    learn,
    budget=200_000,
    task_defaults=dict.fromkeys(("park", "swing-up"), (Settings(use_bias=True), 1_000_000)),
    cannot=limitations.LINEAR_RULE,
)
