"""What the agents that search for a linear rule share."""

import numpy as np

from cartpole_core.agents.contract import Progress, progress
from cartpole_core.jit import small_kernel
from cartpole_core.policies.forms import linear_rule
from cartpole_core.policies.rule import rule_preference
from cartpole_core.settings import Setting
from cartpole_core.world.env import Env, last_score, step
from cartpole_core.world.task import Task

CHUNK_STEPS = 30_000

FULL_EPISODES = Setting(
    "Full episodes in a row",
    "A candidate plays on while its episodes last to the time limit (or, with a goal, pass), and the search stops "
    "when one manages this many. At 1, a single lucky episode ends the search.",
    1,
    50,
    main=True,
)
MAX_CANDIDATES = Setting(
    "Most candidates",
    "The search gives up after this many. A limit that is never reached does nothing.",
    1,
    1_000_000,
    log=True,
)
USE_BIAS = Setting(
    "Use a bias", "A fifth number that favours one side. Parking needs it; in balancing it only hinders."
)


@small_kernel
def try_rule(env: Env, rule: np.ndarray, episodes: int, rng: np.random.Generator) -> tuple[float, bool]:
    """Plays until an episode falls short, or for `episodes`. Returns all its reward, and whether none did."""
    total = 0.0
    for _ in range(episodes):
        terminated = truncated = False
        while not (terminated or truncated):
            reward, terminated, truncated = step(env, 0, int(rule_preference(rule, env.observation[0]) >= 0), rng)
            total += reward
        if last_score(env) < env.world.terms.good_score:
            return total, False
    return total, True


def rule_progress(env: Env, task: Task, rule: np.ndarray, **diagnostics: float) -> Progress:
    """Progress whose diagnostics include the rule's own weights."""
    weights = {f"{each.name}_weight": float(weight) for each, weight in zip(task.variables, rule, strict=False)}
    return progress(env, linear_rule(rule), **weights, **diagnostics)
