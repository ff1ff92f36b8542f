"""What an agent does before any training, for the first screen."""

from functools import lru_cache

import numpy as np

from cartpole_core.agents.registry import get_agent
from cartpole_core.experiments.recipes import Recipe
from cartpole_core.experiments.run import Run
from cartpole_core.policies.episode import Episode
from cartpole_core.policies.forms import to_bytes
from cartpole_core.settings import build
from cartpole_core.world.task import Task


def first_policy(recipe: Recipe, seed: int) -> bytes | None:
    """The one that a run starts from, or that a fixed agent's settings spell out. A user's code is not run for it."""
    agent = get_agent(recipe.agent)
    if agent.fixed_policy:
        return to_bytes(agent.fixed_policy(build(agent.settings, recipe.settings)))
    if agent.is_yours:
        return None
    run = Run(recipe, seed)
    run.advance()
    run.close()
    return run.whole().policies.get(0)


@lru_cache(maxsize=16)
def coin_episode(task: Task) -> Episode:
    """Random pushes in real Gymnasium, which needs no kernel. So the page moves while the agents still compile."""
    from cartpole_core.world.gym_bridge import make_gym_env

    env, coin = make_gym_env(task), np.random.default_rng(0)
    seen, states, steps = env.reset(seed=0)[0], [env.get_wrapper_attr("state")], []
    is_over = False
    while not is_over:
        after, reward, terminated, truncated, info = env.step(action := coin.integers(2))
        steps.append((seen, action, reward, info["on_goal"]))
        states.append(env.get_wrapper_attr("state"))
        seen, is_over = after, terminated or truncated
    return Episode(task, np.array(states), *map(np.array, zip(*steps, strict=True)))
