"""DQN (Mnih et al., 2015): Q-learning with a network, a replay buffer and a target network.

The defaults add three things to the paper's: returns over several steps, Double Q, and an optimistic start.
With `lookahead=1`, `double_q=false` and `optimism=0`, as in the preset zoo, it has the paper's target and loss.
It learns with Adam, where the paper has RMSProp. Q⁻ is the target network (the paper's Q̂).
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np

from cartpole_core.agents.common import networks
from cartpole_core.agents.common import settings as shared
from cartpole_core.agents.common.equations import (
    copy_into,
    greedy_action,
    linear_schedule,
    optimistic_value,
    squared_error,
    td_target,
)
from cartpole_core.agents.common.networks import in_slices
from cartpole_core.agents.contract import Agent, Learning, Preset, chunk_end, progress
from cartpole_core.jit import kernel, small_kernel
from cartpole_core.nn.adam import Trainable, adam_step, clip_factor, make_trainable, squared_norm
from cartpole_core.nn.backward import backward
from cartpole_core.nn.forward import Net, forward, forward_rows
from cartpole_core.nn.initialisers import fan_in
from cartpole_core.policies.nets import net_of, snapshot
from cartpole_core.settings import Setting
from cartpole_core.world.env import Env, make_env, step
from cartpole_core.world.task import Task

HUBER, MSE = range(2)


def learn(settings: Settings, task: Task, rng: np.random.Generator) -> Learning:
    """The paper's Algorithm 1, in rounds of some steps and then some updates."""
    env, buffer, batch = make_env(task, rng), new_buffer(settings.buffer_size), new_batch(settings.batch_size)
    first = networks.new_network(settings, task, 2, fan_in, rng)
    output_biases = first.layers()[-1][1]
    output_biases += optimistic_value(settings.optimism, task.best_reward, settings.discount)
    online = make_trainable(net_of(first, settings.batch_size), settings.adam_epsilon)
    target_network = net_of(first, settings.batch_size) if settings.use_target else online.net
    updates, steps = np.arange(settings.round_updates), 0
    yield progress(env, snapshot(online.net, "action values"))
    while True:
        report_at, diagnostics = chunk_end(env, 500), {}
        while steps < report_at:
            # Act ε-greedily, and remember each step.
            diagnostics["exploration"] = collect_steps(online.net, env, buffer, settings, rng)
            steps += settings.round_steps

            # If this round reached a multiple of target_steps (the paper's C), copy the network into Q⁻.
            if steps % settings.target_steps < settings.round_steps:
                target_network.parameters[:] = online.net.parameters

            # Take gradient steps on random minibatches of what was remembered.
            if steps > settings.learning_starts:
                diagnostics["loss"], diagnostics["mean_value"] = yield from in_slices(
                    optimise, updates, online, target_network, buffer, batch, settings, steps, rng
                )
        has_learned = steps > settings.learning_starts
        yield progress(env, snapshot(online.net, "action values") if has_learned else None, **diagnostics)


@small_kernel
def huber(error: float) -> tuple[float, float]:
    """Huber's (1964) loss and its slope: squared within ±1 and straight beyond, which is the paper's error clipping."""
    slope = min(max(error, -1.0), 1.0)
    return slope * (error - slope / 2), slope


@small_kernel
def value_of_best(choosing_values: np.ndarray, target_values: np.ndarray) -> float:
    """Q⁻(s′, argmax Q(s′, ·)): Double Q (van Hasselt et al., 2016). If Q⁻ chooses too, it is max Q⁻(s′, ·)."""
    return target_values[greedy_action(choosing_values)]


@small_kernel
def n_step_reward(buffer: ReplayBuffer, row: int, newest: int, n: int, discount: float) -> tuple[float, float, int]:
    """r₀ + γr₁ + … + γⁿ⁻¹rₙ₋₁ from a row on (the rewards in Sutton and Barto's equation 7.1), γⁿ, and the last row.

    It is fewer than n steps where the episode, or what has been played of it, ends sooner.
    """
    total, discount_to_n = np.float64(buffer.rewards[row]), discount
    for _ in range(n - 1):
        if buffer.terminated[row] or buffer.truncated[row] or row == newest:
            break
        row = row + 1 if row + 1 < len(buffer.rewards) else 0
        total += discount_to_n * buffer.rewards[row]
        discount_to_n *= discount
    return total, discount_to_n, row


class ReplayBuffer(NamedTuple):
    """The latest steps, in a ring: a new one replaces the oldest."""

    observations: np.ndarray
    next_observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray


class Minibatch(NamedTuple):
    rows: np.ndarray  # of the buffer
    last_rows: np.ndarray  # where each one's n steps end
    rewards: np.ndarray  # over those steps, discounted
    discounts: np.ndarray  # γⁿ
    td_targets: np.ndarray


@kernel
def collect_steps(net: Net, env: Env, buffer: ReplayBuffer, settings: Settings, rng: np.random.Generator) -> float:
    """Plays one round. Returns ε, which is 1 until learning starts."""
    epsilon = 1.0
    for now in range(env.steps[0], env.steps[0] + settings.round_steps):
        if now >= settings.learning_starts:
            epsilon = linear_schedule(settings.epsilon_start, settings.epsilon_end, settings.epsilon_steps, now)
        if rng.random() < epsilon:
            action = int(rng.random() < 0.5)
        else:
            forward(net, env.observation)
            action = greedy_action(net.outputs[0])
        row = now % settings.buffer_size
        copy_into(buffer.observations[row], env.observation[0])
        buffer.actions[row] = action
        buffer.rewards[row], buffer.terminated[row], buffer.truncated[row] = step(env, 0, action, rng)
        copy_into(buffer.next_observations[row], env.next_observation[0])
    return epsilon


@kernel
def optimise(
    updates: np.ndarray,
    online: Trainable,
    target_network: Net,
    buffer: ReplayBuffer,
    batch: Minibatch,
    settings: Settings,
    steps: int,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """An Adam step on a random minibatch for each update. Returns the last one's mean loss and mean value."""
    rate = settings.learning_rate * linear_schedule(1.0, settings.anneal_to, settings.anneal_steps, steps)
    loss = mean_value = 0.0
    for _ in updates:
        for index in range(len(batch.rows)):
            batch.rows[index] = int(rng.random() * min(steps, settings.buffer_size))
        set_td_targets(online.net, target_network, buffer, batch, settings, steps)
        loss, mean_value = add_gradient(online, buffer, batch, settings.loss)
        adam_step(online, rate, clip_factor(squared_norm(online.backprop.gradient), settings.max_gradient_norm))
    return loss, mean_value


@kernel
def set_td_targets(
    net: Net, target_network: Net, buffer: ReplayBuffer, batch: Minibatch, settings: Settings, steps: int
) -> None:
    """y = the rewards of n steps + γⁿ × the value of the best push after them."""
    newest = (steps - 1) % settings.buffer_size
    for index in range(len(batch.rows)):
        batch.rewards[index], batch.discounts[index], batch.last_rows[index] = n_step_reward(
            buffer, batch.rows[index], newest, settings.lookahead, settings.discount
        )
    forward_rows(target_network, buffer.next_observations, batch.last_rows)
    choosing_values = target_network.outputs
    if settings.double_q:
        forward_rows(net, buffer.next_observations, batch.last_rows)
        choosing_values = net.outputs
    for index in range(len(batch.rows)):
        next_value = value_of_best(choosing_values[index], target_network.outputs[index])
        terminated = buffer.terminated[batch.last_rows[index]]
        batch.td_targets[index] = td_target(batch.rewards[index], batch.discounts[index], next_value, terminated)


@kernel
def add_gradient(online: Trainable, buffer: ReplayBuffer, batch: Minibatch, kind: int) -> tuple[float, float]:
    """Of the mean loss of Q(s, a) − y, with y held fixed. Returns that mean, and the mean of Q(s, a)."""
    size, total_loss, total_value = len(batch.rows), 0.0, 0.0
    forward_rows(online.net, buffer.observations, batch.rows)
    for index in range(size):
        action = buffer.actions[batch.rows[index]]
        value, target = online.net.outputs[index, action], batch.td_targets[index]
        loss, slope = huber(value - target) if kind == HUBER else squared_error(value, target)
        online.backprop.output_gradient[index, action] = slope / size
        online.backprop.output_gradient[index, 1 - action] = 0  # The step says nothing of the other push.
        total_loss, total_value = total_loss + loss, total_value + value
    backward(online.net, online.backprop, size)
    return total_loss / size, total_value / size


def new_buffer(rows: int) -> ReplayBuffer:
    observations, flags = np.zeros((2, rows, 4), np.float32), np.zeros((2, rows), bool)
    return ReplayBuffer(observations[0], observations[1], np.zeros(rows, np.int8), np.zeros(rows, np.float32), *flags)


def new_batch(size: int) -> Minibatch:
    return Minibatch(*np.zeros((2, size), int), *np.zeros((3, size)))


# fmt: off
class Settings(NamedTuple):
    learning_rate: Annotated[float, networks.LEARNING_RATE] = 0.01
    hidden_size: Annotated[int, networks.HIDDEN_SIZE] = 32
    use_target: Annotated[bool, Setting(
        "Target network",
        "Aims at a frozen copy of the network. Without it, the network chases its own estimates.",
        main=True,
    )] = True
    target_steps: Annotated[int, Setting(
        "Steps between target copies",
        "Too many spreads what it learns slowly. The network changes only between rounds, so any "
        "number up to the steps per round gives one copy a round.",
        1, 100_000, log=True,
    )] = 64
    double_q: Annotated[bool, Setting(
        "Double Q-learning",
        "The network picks the next push and the target network values it, which curbs overestimates.",
    )] = True
    loss: Annotated[int, Setting(
        "Loss",
        "Huber treats every error beyond 1 alike, so the rare, large error of a fall can be outvoted. "
        "The mean squared error (mse) pulls harder the larger the error.",
        choices=("huber", "mse"),
    )] = HUBER
    discount: Annotated[float, replace(shared.DISCOUNT, high=0.9999)] = 0.99
    optimism: Annotated[float, shared.OPTIMISM] = 1.0
    lookahead: Annotated[int, Setting(
        "Lookahead (n-step)",
        "The n of n-step returns: real steps counted before trusting the network's estimate. More spreads "
        "news of a fall faster, but counts old and random pushes as its own.",
        1, 32,
    )] = 4
    round_steps: Annotated[int, Setting(
        "Steps per round", "Steps played between two bouts of updates.", 1, 4096, log=True
    )] = 64
    round_updates: Annotated[int, Setting(
        "Updates per round", "More learns more from each step, and takes longer.", 1, 1024, log=True
    )] = 16
    batch_size: Annotated[int, Setting(
        "Batch size", "Remembered steps in each update. Small batches are noisy.", 1, 1024, log=True
    )] = 128
    buffer_size: Annotated[int, Setting(
        "Replay buffer",
        "Steps remembered. Too few, and it forgets what falling was like. Past the budget, it never fills.",
        1, 1_000_000, log=True,
    )] = 10_000
    learning_starts: Annotated[int, Setting(
        "Steps before learning", "It pushes at random until then, to fill the buffer.",
        1, 100_000, log=True,
    )] = 200
    epsilon_start: Annotated[float, shared.EPSILON_START] = 1.0
    epsilon_end: Annotated[float, shared.EPSILON_END] = 0.01
    epsilon_steps: Annotated[int, shared.EPSILON_STEPS] = 3_000
    anneal_steps: Annotated[int, networks.ANNEAL_STEPS] = 25_000
    anneal_to: Annotated[float, networks.ANNEAL_TO] = 0.2
    adam_epsilon: Annotated[float, Setting(
        "Adam's ε",
        "Adam takes full-sized steps even on tiny errors, which can walk a good policy away. Gradients "
        "smaller than this get smaller steps.",
        1e-8, 1, log=True,
    )] = 0.05
    max_gradient_norm: Annotated[float, networks.MAX_GRADIENT_NORM] = 10.0
    depth: Annotated[int, networks.DEPTH] = 2
    activation: Annotated[int, networks.ACTIVATION] = networks.TANH
    scale_inputs: Annotated[bool, networks.SCALE_INPUTS] = True
# fmt: on


def idle_settings(settings: Settings) -> Iterator[tuple[str, str]]:
    yield from networks.idle_settings(settings)
    yield from shared.idle_exploration(settings)
    if not settings.use_target:
        yield from dict.fromkeys(("target_steps", "double_q"), "There is no target network.").items()
    elif settings.target_steps < settings.round_steps:
        yield "target_steps", f"The network changes once a round, so all up to {settings.round_steps:,} act alike."
    if settings.learning_starts < settings.round_steps:
        yield "learning_starts", f"The first update comes after the first round, at step {settings.round_steps:,}."
    for name in ("epsilon_steps", "anneal_steps"):
        if getattr(settings, name) < settings.learning_starts:
            yield name, f"This is over before learning starts, at step {settings.learning_starts:,}."


# fmt: off
_ZOO = Settings(
    hidden_size=256, depth=2, activation=networks.RELU, scale_inputs=False, optimism=0,
    round_steps=256, round_updates=128, batch_size=64, buffer_size=100_000, learning_starts=1_000,
    discount=0.99, lookahead=1, double_q=False, use_target=True, target_steps=10,
    epsilon_start=1, epsilon_end=0.04, epsilon_steps=8_000,
    learning_rate=2.3e-3, max_gradient_norm=10, anneal_to=1, adam_epsilon=1e-8,
)
_TEXTBOOK = Settings(
    hidden_size=128, depth=1, activation=networks.RELU, scale_inputs=False, optimism=0, loss=MSE,
    round_steps=1, round_updates=1, batch_size=64, buffer_size=10_000, learning_starts=500,
    discount=0.98, lookahead=1, double_q=False, use_target=True, target_steps=10,
    epsilon_start=0.01, epsilon_end=0.01,
    learning_rate=2e-3, max_gradient_norm=1000, anneal_to=1, adam_epsilon=1e-8,
)
_PARK = Settings(
    hidden_size=64, batch_size=64, buffer_size=20_000, learning_starts=1_000, target_steps=256,
    discount=0.97, lookahead=8, optimism=0, epsilon_end=0.1, epsilon_steps=20_000,
    learning_rate=0.012, anneal_steps=60_000, anneal_to=0.05, adam_epsilon=1e-3,
)
_SWING_UP = _PARK._replace(
    activation=networks.RELU, buffer_size=50_000, discount=0.975, lookahead=12, optimism=0.5,
    epsilon_end=0.01, epsilon_steps=3_000, learning_rate=0.018, anneal_steps=100_000,
)
# fmt: on

AGENT = Agent(
    "dqn",
    "DQN",
    "A neural network learns what each push is worth by replaying remembered steps.",
    Settings,
    learn,
    budget=50_000,
    task_defaults={"park": (_PARK, 60_000), "swing-up": (_SWING_UP, 100_000)},
    idle_settings=idle_settings,
    presets={
        "zoo": Preset(
            "RL Baselines3 Zoo's tuned recipe for Stable-Baselines3. It often collapses after its peak.",
            _ZOO,
            budget=50_000,
        ),
        "textbook": Preset(
            "The recipe of the book Hands-on Reinforcement Learning, made for task v0: squared error, an update at "
            "each step, and none of our extras.",
            _TEXTBOOK,
            budget=20_000,
        ),
    },
)
