"""Learning a model: fit linear dynamics to what was seen, and solve for the best linear rule."""

from __future__ import annotations

from typing import Annotated, NamedTuple

import numpy as np

from cartpole_core.agents.common.equations import copy_into
from cartpole_core.agents.common.linear import rule_progress
from cartpole_core.agents.contract import Agent, Learning
from cartpole_core.jit import kernel
from cartpole_core.policies.rule import rule_preference
from cartpole_core.settings import Setting
from cartpole_core.world.env import Env, make_env, step
from cartpole_core.world.task import Task


def learn(settings: Settings, task: Task, rng: np.random.Generator) -> Learning:
    env = make_env(task, rng)  # It is only played: its physics is never read.
    rule, exploration = np.zeros(5, np.float32), 1.0
    seen, moments = np.zeros((task.max_steps, 9), np.float32), np.zeros((9, 9))
    yield rule_progress(env, task, rule)
    while True:
        episode = seen[: collect_episode(env, rule, exploration, seen, rng)].astype(float)
        moments += episode.T @ episode
        a, b = fit_dynamics(moments)
        try:
            rule[:4], exploration = best_weights(a, b, settings), settings.exploration
            rule[4] = 0 - rule[0] * task.target  # so that straying is measured from the target
        except (np.linalg.LinAlgError, ValueError):  # No rule steadies this model: see more.
            exploration = 1.0
        misses = episode[:, :5] @ np.hstack([a, b]).T - episode[:, 5:]
        yield rule_progress(env, task, rule, model_error=float(np.sqrt(np.mean(misses**2))))


def fit_dynamics(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Least squares for next = A @ observation + B * push, from the sum of seen.T @ seen."""
    model = np.linalg.lstsq(moments[:5, :5], moments[:5, 5:], rcond=None)[0].T
    return model[:, :4], model[:, 4:]


def best_weights(a: np.ndarray, b: np.ndarray, settings: Settings) -> np.ndarray:
    """The linear-quadratic regulator: push = -(R + B'PB)⁻¹ B'PA @ observation, P by Riccati."""
    from scipy.linalg import solve_discrete_are  # Only this agent should wait for the import.

    state_costs = np.diag([settings.position_cost, 0, settings.angle_cost, 0])
    p = solve_discrete_are(a, b, state_costs, [[settings.push_cost]])
    return -(b.T @ p @ a)[0] / (settings.push_cost + b.T @ p @ b)[0]


@kernel
def collect_episode(env: Env, rule: np.ndarray, exploration: float, seen: np.ndarray, rng: np.random.Generator) -> int:
    """Plays an episode into `seen`: observation, push (±1), next observation. Returns its length."""
    row, terminated, truncated = 0, False, False
    while not (terminated or truncated):
        is_right = rule_preference(rule, env.observation[0]) >= 0
        action = int(rng.random() < 0.5 if rng.random() < exploration else is_right)
        copy_into(seen[row, :4], env.observation[0])
        seen[row, 4] = 2 * action - 1
        _, terminated, truncated = step(env, 0, action, rng)  # Its own costs stand in for the reward.
        copy_into(seen[row, 5:], env.next_observation[0])
        row += 1
    return row


def _cost(label: str, help: str, main: bool = False) -> Setting:
    return Setting(label, help, 0.001, 1000, log=True, main=main)


# fmt: off
class Settings(NamedTuple):
    position_cost: Annotated[float, _cost(
        "Cost of straying", "Too low lets the cart drift; too high risks the pole to get home.", True
    )] = 1.0
    angle_cost: Annotated[float, _cost(
        "Cost of leaning", "How much it minds the pole's angle.", True
    )] = 10.0
    push_cost: Annotated[float, _cost("Cost of pushing", "Higher gives a calmer, slower rule.")] = 1.0
    exploration: Annotated[float, Setting(
        "Exploration",
        "The share of random pushes after the first episode, which is all random. They tell the "
        "effect of a push from the effect of the state.",
        main=True,
    )] = 0.05
# fmt: on


AGENT = Agent(
    "model-lqr",
    "Learned model (LQR)",
    "Works out how the cart moves from the steps it has seen, then calculates the best rule.",
    Settings,
    learn,
    budget=10_000,
    cannot={"swing-up": "Its model is a straight line, which fits a hanging pole or an upright one, but not both."},
)
