"""Barto, Sutton and Anderson's actor-critic of 1983, with eligibility traces over 162 boxes."""

from __future__ import annotations

from typing import Annotated, NamedTuple

import numpy as np

from cartpole_core.agents.common import settings as shared
from cartpole_core.agents.common.equations import td_error
from cartpole_core.agents.contract import Agent, Learning, Preset, chunk_end, progress
from cartpole_core.jit import kernel
from cartpole_core.policies.forms import Table
from cartpole_core.policies.table import Bins, cell_count, cell_of, make_bins
from cartpole_core.settings import Setting
from cartpole_core.world.env import Env, make_env, step
from cartpole_core.world.task import Task


def learn(settings: Settings, task: Task, rng: np.random.Generator) -> Learning:
    env, edges = make_env(task, rng), edges_of(settings)
    bins = make_bins(edges)
    boxes = Boxes(*np.zeros((4, cell_count(bins))))
    mean_error = 0.0
    while True:
        scores = np.zeros((len(boxes.value), 2), np.float32)
        scores[:, 1] = boxes.preference
        policy = Table(edges, scores, "preference", boxes.value.astype(np.float32))
        yield progress(env, policy, td_error=mean_error)
        mean_error = practise(settings, env, bins, boxes, chunk_end(env, 10_000), rng)


class Boxes(NamedTuple):
    preference: np.ndarray  # the actor: above 0 is right
    value: np.ndarray  # the critic: 0 is safe, -1 is about to fall
    actor_trace: np.ndarray
    critic_trace: np.ndarray


@kernel
def practise(settings: Settings, env: Env, bins: Bins, boxes: Boxes, until: int, rng: np.random.Generator) -> float:
    """Learns until the step `until`. Returns the mean size of the TD error."""
    steps, total_error = until - env.steps[0], 0.0
    for _ in range(steps):
        box = cell_of(bins, env.observation[0])
        action = int(boxes.preference[box] + settings.noise * rng.standard_normal() >= 0)
        boxes.actor_trace[box] += (1 - settings.actor_trace) * (2 * action - 1)
        boxes.critic_trace[box] += 1 - settings.critic_trace

        _, terminated, truncated = step(env, 0, action, rng)
        # As in the paper, it ignores the task's reward. Its only signal is -1 for a failure.
        next_value = boxes.value[cell_of(bins, env.next_observation[0])]
        delta = td_error(-1.0 if terminated else 0.0, settings.discount, next_value, terminated, boxes.value[box])
        total_error += abs(delta)

        reinforce_traces(settings, boxes, delta, remember=not (terminated or truncated))
    return total_error / steps


@kernel
def reinforce_traces(settings: Settings, boxes: Boxes, delta: float, remember: bool) -> None:
    """Every box learns from δ by its trace. The traces then fade, or at an episode's end are wiped."""
    for each in range(len(boxes.value)):
        boxes.preference[each] += settings.actor_rate * delta * boxes.actor_trace[each]
        boxes.value[each] += settings.critic_rate * delta * boxes.critic_trace[each]
        boxes.actor_trace[each] *= settings.actor_trace * remember
        boxes.critic_trace[each] *= settings.critic_trace * remember


def edges_of(settings: Settings) -> tuple[np.ndarray, ...]:
    angles = np.radians([settings.inner_angle_cut, settings.outer_angle_cut])
    spin = np.radians(settings.spin_cut)
    cuts = (
        [-settings.position_cut, settings.position_cut],
        [-settings.velocity_cut, settings.velocity_cut],
        [*-angles, 0, *angles],
        [-spin, spin],
    )
    return tuple(np.sort(np.array(row, np.float32)) for row in cuts)


_TRACE = "How long a box shares the credit or blame. Too low learns only from the last moment."


def _cut(label: str, high: float) -> Setting:
    return Setting(label, "Boxes are divided at ± this.", high / 100, high, log=True)


# fmt: off
class Settings(NamedTuple):
    actor_rate: Annotated[float, Setting(
        "Actor's rate (α)",
        "How fast preferences change. High rates drown the noise, so that it stops exploring.",
        0.001, 10_000, log=True, main=True,
    )] = 0.02
    critic_rate: Annotated[float, Setting(
        "Critic's rate (β)", "How fast its sense of danger changes. Too high makes the critic erratic.",
        0.001, 2, log=True, main=True,
    )] = 0.1
    noise: Annotated[float, Setting(
        "Noise (σ)", "Added to a box's preference at each choice. This is how it explores.",
        0.0001, 10, log=True,
    )] = 0.01
    discount: Annotated[float, shared.DISCOUNT] = 0.99
    actor_trace: Annotated[float, Setting("Actor's trace decay (δ)", _TRACE, 0, 0.999, main=True)] = 0.8
    critic_trace: Annotated[float, Setting("Critic's trace decay (λ)", _TRACE, 0, 0.999)] = 0.8
    position_cut: Annotated[float, _cut("Position cut (m)", 5)] = 0.8
    velocity_cut: Annotated[float, _cut("Velocity cut (m/s)", 5)] = 0.5
    inner_angle_cut: Annotated[float, _cut("Inner angle cut (°)", 20)] = 3.0
    outer_angle_cut: Annotated[float, _cut("Outer angle cut (°)", 50)] = 6.0
    spin_cut: Annotated[float, _cut("Spin cut (°/s)", 200)] = 20.0
# fmt: on


# fmt: off
_CLASSIC = Settings(
    actor_rate=1000, critic_rate=0.5, noise=0.01, discount=0.95, actor_trace=0.9, critic_trace=0.8,
    position_cut=0.8, velocity_cut=0.5, inner_angle_cut=1, outer_angle_cut=6, spin_cut=50,
)
# fmt: on

AGENT = Agent(
    "boxes",
    "Boxes (1983)",
    "The first actor-critic: a critic learns which of 162 boxes are dangerous, and coaches an actor.",
    Settings,
    learn,
    budget=100_000,
    cannot=dict.fromkeys(
        ("park", "swing-up"), "As in 1983, it hears only of failures, so it never learns of the goal."
    ),
    presets={"classic": Preset("The boxes and rates of the 1983 paper.", _CLASSIC, budget=300_000)},
)
