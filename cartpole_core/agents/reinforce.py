"""REINFORCE (Williams, 1992): make the pushes of good episodes more likely."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np

from cartpole_core.agents.common import networks
from cartpole_core.agents.common import settings as shared
from cartpole_core.agents.common.equations import copy_into, entropy, log_chance, standardise
from cartpole_core.agents.common.networks import in_slices
from cartpole_core.agents.contract import Agent, Learning, Preset, progress
from cartpole_core.jit import kernel, small_kernel
from cartpole_core.nn.adam import Trainable, adam_step, make_trainable
from cartpole_core.nn.backward import backward
from cartpole_core.nn.forward import forward
from cartpole_core.nn.initialisers import xavier
from cartpole_core.policies.nets import net_of, snapshot
from cartpole_core.policies.scores import chance_of_right
from cartpole_core.settings import Setting
from cartpole_core.world.env import SCORE, Env, make_env, step
from cartpole_core.world.task import Task

PER_BATCH, PER_EPISODE, NEVER = range(3)


def learn(settings: Settings, task: Task, rng: np.random.Generator) -> Learning:
    """Sutton and Barto's (2018) box in section 13.3, without its γᵗ, on a batch of standardised returns at a time."""
    env, batch = make_env(task, rng), new_batch(settings.batch_episodes, task.max_steps)
    first = networks.new_network(settings, task, 1, xavier, rng)
    policy = make_trainable(net_of(first, task.max_steps), has_biases=settings.use_biases)
    episodes = np.arange(settings.batch_episodes)
    yield progress(env, snapshot(policy.net, "logits"))
    for _ in range(0, settings.max_episodes, settings.batch_episodes):
        yield from in_slices(collect_episodes, episodes, policy, env, batch, rng)
        if settings.stop_at_pass_mark and env.log[episodes, SCORE].mean() >= task.pass_mark:
            yield progress(env, snapshot(policy.net, "logits"))
            return
        set_returns(batch, settings)
        yield from in_slices(add_gradient, episodes, policy, batch)
        adam_step(policy, settings.learning_rate, 1.0)
        loss, mean_entropy = batch.diagnostics.mean(axis=0)
        yield progress(env, snapshot(policy.net, "logits"), loss=loss, entropy=mean_entropy)


@kernel
def discounted_returns(rewards: np.ndarray, discount: float, returns: np.ndarray) -> None:
    """G_t = r_t + γ G_t+1, through one episode (Sutton and Barto's equation 3.9, where r_t is called R_t+1)."""
    following = 0.0
    for time in range(len(rewards) - 1, -1, -1):
        following = rewards[time] + discount * following
        returns[time] = following


@small_kernel
def policy_gradient_loss(action: int, right: float, weight: float) -> tuple[float, float]:
    """−G ln π(a|s), and its slope in the logit (Sutton and Barto, 2018, equation 13.8)."""
    value, slope = log_chance(action, right)
    return -weight * value, -weight * slope


class Batch(NamedTuple):
    """The episodes of one update, end to end."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    returns: np.ndarray
    starts: np.ndarray  # episode i is rows starts[i] to starts[i + 1]
    diagnostics: np.ndarray  # [episodes, 2]: loss and entropy


@kernel
def collect_episodes(episodes: np.ndarray, policy: Trainable, env: Env, batch: Batch, rng: np.random.Generator) -> None:
    net = policy.net
    for episode in episodes:
        row, terminated, truncated = batch.starts[episode], False, False
        while not (terminated or truncated):
            forward(net, env.observation)
            copy_into(batch.observations[row], env.observation[0])
            batch.actions[row] = rng.random() < chance_of_right(net.outputs[0, 0])
            batch.rewards[row], terminated, truncated = step(env, 0, batch.actions[row], rng)
            row += 1
        batch.starts[episode + 1] = row


@kernel
def set_returns(batch: Batch, settings: Settings) -> None:
    for episode in range(len(batch.starts) - 1):
        start, stop = batch.starts[episode], batch.starts[episode + 1]
        discounted_returns(batch.rewards[start:stop], settings.discount, batch.returns[start:stop])
        if settings.standardise == PER_EPISODE:
            standardise(batch.returns[start:stop])
    if settings.standardise == PER_BATCH:
        standardise(batch.returns[: batch.starts[-1]])


@kernel
def add_gradient(episodes: np.ndarray, policy: Trainable, batch: Batch) -> None:
    """Of the loss: a sum over episodes, of the mean over each one's steps."""
    for episode in episodes:
        start, length = batch.starts[episode], batch.starts[episode + 1] - batch.starts[episode]
        forward(policy.net, batch.observations[start : start + length])
        total_loss = total_entropy = 0.0
        for time in range(length):
            logit, row = policy.net.outputs[time, 0], start + time
            right = chance_of_right(logit)
            loss, slope = policy_gradient_loss(batch.actions[row], right, batch.returns[row] / length)
            policy.backprop.output_gradient[time, 0] = slope
            total_loss, total_entropy = total_loss + loss, total_entropy + entropy(right, logit)[0]
        backward(policy.net, policy.backprop, length)
        batch.diagnostics[episode, 0], batch.diagnostics[episode, 1] = total_loss, total_entropy / length


def new_batch(episodes: int, longest: int) -> Batch:
    rows = episodes * longest
    observations, actions, starts = np.zeros((rows, 4), np.float32), np.zeros(rows, int), np.zeros(episodes + 1, int)
    return Batch(observations, actions, np.zeros(rows), np.zeros(rows), starts, np.zeros((episodes, 2)))


# fmt: off
class Settings(NamedTuple):
    learning_rate: Annotated[float, networks.LEARNING_RATE] = 0.015
    discount: Annotated[float, replace(shared.DISCOUNT, main=True)] = 0.99
    batch_episodes: Annotated[int, Setting(
        "Episodes per update", "Few gives quick, noisy updates; many gives slow, steady ones.",
        1, 100, log=True, main=True,
    )] = 5
    standardise: Annotated[int, Setting(
        "Standardise returns",
        "Shifts returns to mean 0 and spread 1, so that worse-than-usual pushes are discouraged. "
        "Without it every push is encouraged, the good ones only more so.",
        choices=("batch", "episode", "never"),
    )] = PER_BATCH
    hidden_size: Annotated[int, replace(networks.HIDDEN_SIZE, main=False)] = 32
    depth: Annotated[int, networks.DEPTH] = 1
    activation: Annotated[int, networks.ACTIVATION] = networks.TANH
    use_biases: Annotated[bool, Setting(
        "Use biases", "Gives each unit a bias. Balancing is symmetric, and needs none."
    )] = False
    scale_inputs: Annotated[bool, networks.SCALE_INPUTS] = True
    stop_at_pass_mark: Annotated[bool, Setting(
        "Stop at the pass mark",
        "Stops when a batch's mean score reaches the pass mark, which a lucky batch can.",
    )] = False
    max_episodes: Annotated[int, Setting(
        "Most episodes", "Stops after this many episodes. A limit that is never reached does nothing.",
        1, 10_000_000, log=True
    )] = 10_000_000
# fmt: on


# fmt: off
_CLASSIC = Settings(
    hidden_size=50, depth=1, activation=networks.RELU, use_biases=False, scale_inputs=False,
    learning_rate=0.1, discount=0.99, batch_episodes=25, standardise=PER_EPISODE,
    stop_at_pass_mark=True, max_episodes=10_000,
)
# fmt: on

AGENT = Agent(
    "reinforce",
    "REINFORCE",
    "A small neural network that makes the pushes of its better episodes more likely.",
    Settings,
    learn,
    budget=150_000,
    task_defaults={
        "park": (Settings(use_biases=True), 1_500_000),
        "swing-up": (Settings(use_biases=True, depth=2, batch_episodes=10), 500_000),
    },
    cannot={
        "swing-up": "With no critic, the few pushes that catch the pole are lost among the hundreds around them. "
        "REINFORCE learns to whirl the pole round, and seldom to stop it."
    },
    learns_chances=True,
    idle_settings=networks.idle_settings,
    presets={
        "classic": Preset(
            "The tutorial recipe: 50 ReLU units, 25 episodes an update, and a stop at the pass mark.",
            _CLASSIC,
            budget=5_000_000,
        )
    },
)
