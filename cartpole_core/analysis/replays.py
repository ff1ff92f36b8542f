"""Choosing and recording the episode to replay."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cartpole_core.errors import unknown
from cartpole_core.experiments.judging import TEST_EPISODES
from cartpole_core.experiments.recipes import Recipe
from cartpole_core.experiments.streams import NEW_START, TEST, stream
from cartpole_core.policies.episode import Episode, Shove, record
from cartpole_core.policies.forms import from_bytes
from cartpole_core.policies.rollout import episode_scores
from cartpole_core.world.task import Task

RANKS = {"typical": 0.5, "best": 1.0, "worst": 0.0}


class Start(NamedTuple):
    """Names one start: episode `which` of the `episodes` that a stream of `seed` gives."""

    seed: int
    purpose: tuple[int, ...] = (TEST,)
    episodes: int = TEST_EPISODES
    which: int = 0

    @classmethod
    def new(cls, seed: int, number: int) -> "Start":
        return cls(seed, (NEW_START, number), 1)

    @property
    def stream(self) -> np.random.SeedSequence:
        return stream(self.seed, *self.purpose)


# Policies go by their stored bytes, which can be a cache's key.
@lru_cache(maxsize=128)
def scores_of(policy: bytes, task: Task, start: Start, sample: bool = False) -> np.ndarray:
    return episode_scores(from_bytes(policy), task, start.stream, start.episodes, sample)


def pick_start(policy: bytes, task: Task, among: Start, rank: str, sample: bool = False) -> Start:
    """The start of the policy's best, typical (median) or worst episode."""
    if rank not in RANKS:
        raise unknown("kind of episode", rank, RANKS)
    order = np.argsort(scores_of(policy, task, among, sample), kind="stable")
    return among._replace(which=int(order[int(RANKS[rank] * (len(order) - 1))]))


@lru_cache(maxsize=128)
def replay(policy: bytes, task: Task, start: Start, sample: bool = False, shoves: tuple[Shove, ...] = ()) -> Episode:
    return record(from_bytes(policy), task, start.stream, start.episodes, start.which, sample, shoves)


def typical_episode(policy: bytes, recipe: Recipe, seed: int) -> Episode:
    """The median one of a seed's test episodes, played as the recipe judges them."""
    start = pick_start(policy, recipe.task, Start(seed), "typical", recipe.samples)
    return replay(policy, recipe.task, start, recipe.samples)
