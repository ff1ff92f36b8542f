"""The API's functions that try policies out."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from cartpole_core.api.arguments import Named, Settings, checked
from cartpole_core.api.stored import load, policy
from cartpole_core.errors import LabError, unknown
from cartpole_core.policies.forms import Policy
from cartpole_core.store import open_store
from cartpole_core.world.task import Task

if TYPE_CHECKING:
    from gymnasium import Env

    from cartpole_core.analysis.comparison import Comparison


_RENDER_MODES = ("human", "rgb_array")


@checked
def act(policy: Policy, observations: ArrayLike) -> np.ndarray:
    """The greedy action, 0 or 1, for an observation or an array of them."""
    from cartpole_core.policies.scores import scores

    if isinstance(observations, tuple) and observations and isinstance(observations[-1], dict):
        raise LabError("That is all that env.reset() or env.step() gave. The observation is its first part.")
    try:
        seen = np.asarray(observations, np.float32)
    except (TypeError, ValueError):
        raise LabError(f"An observation is 4 numbers, not {str(observations)[:60]!r}.") from None
    if not np.isfinite(seen).all():
        raise LabError("An observation holds a NaN or an infinite number.")
    if seen.shape[-1:] != (4,):
        raise LabError(f"An observation is 4 numbers, but these have the shape {seen.shape}.")
    left, right = scores(policy, seen.reshape(-1, 4)).T
    return (right >= left).astype(np.int64).reshape(seen.shape[:-1])[()]


@checked
def make_env(
    task: str = "v1",
    physics: Settings = None,
    render_mode: str | None = None,
    *,
    reward: Settings | str = None,
    randomise: Mapping[str, Sequence[float]] | None = None,
) -> "Env[Any, Any]":
    """A task as a real Gymnasium environment."""
    from cartpole_core.world.gym_bridge import make_gym_env
    from cartpole_core.world.practice import Practice, checked_ranges, checked_reward

    if render_mode not in (None, *_RENDER_MODES):
        raise unknown("render_mode", render_mode, _RENDER_MODES)
    judged = Task.checked(task, physics)
    practice = Practice(task, judged.physics, checked_reward(judged, reward), checked_ranges(randomise))
    return make_gym_env(practice, render_mode)


@checked
def compare(*experiments: Named) -> "Comparison":
    from cartpole_core.analysis import comparison

    if not experiments:
        raise LabError("There is nothing to compare. Give two experiments or more.")
    return comparison.compare([open_store().experiments.history(load(each).id) for each in experiments])


@checked
def stress(
    experiment: Named,
    vary: Mapping[str, Sequence[object]],
    *,
    seed: int | None = None,
    episodes: int | None = None,
    endurance: bool = False,
) -> dict[str, Any]:
    """The kept policy's mean test score for every combination of the physics values in `vary`."""
    from cartpole_core.analysis.stress import EPISODES, Endurance, StressMap

    found = load(experiment)
    subject = policy(found, seed), found.recipe.task, found.recipe.samples, found.run(seed).seed
    study = StressMap(*subject, vary, EPISODES.default if episodes is None else episodes)
    study.work()
    document = {"id": found.id, "seed": subject[3], "judge": found.recipe.judge, **study.document()}
    if endurance:
        (long_run := Endurance(*subject)).work()
        document["endurance"] = long_run.document()
    return document
