"""What the agents that do not learn share: they play 100 episodes and have one checkpoint."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cartpole_core.agents.contract import Agent, Learning, Preset, Progress
from cartpole_core.policies.forms import Policy
from cartpole_core.policies.rollout import Rollout
from cartpole_core.world.task import Task

EPISODES = 100


def fixed_agent(
    key: str,
    title: str,
    summary: str,
    settings: Any,
    policy_of: Callable[[Any], Policy],
    presets: Mapping[str, Preset],
    cannot: Mapping[str, str] | None = None,
) -> Agent:
    def learn(chosen: Any, task: Task, rng: np.random.Generator) -> Learning:
        policy = policy_of(chosen)
        rollout = Rollout(policy, task, np.random.SeedSequence(rng.integers(2**63)), EPISODES, record=range(EPISODES))
        scores, ends = rollout.advance(task.max_steps), np.cumsum(rollout.lengths)
        yield Progress(int(ends[-1]), np.column_stack([ends, rollout.tape.rewards.sum(axis=1), scores]), policy, {})

    budget = EPISODES * Task().max_steps
    return Agent(key, title, summary, settings, learn, budget, presets, cannot=cannot or {}, fixed_policy=policy_of)
