"""REINFORCE (Williams, 1992): make the pushes of good episodes more likely."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np

from cartpole_core.agents.common import networks
from cartpole_core.agents.common import settings as shared
from cartpole_core.agents.common.equations import copy_into, entropy, log_chance, squared_error, standardise
from cartpole_core.agents.common.networks import in_slices
from cartpole_core.agents.contract import Agent, Learning, Preset, progress
from cartpole_core.jit import kernel, small_kernel
from cartpole_core.nn.adam import Trainable, adam_step, make_trainable
from cartpole_core.nn.backward import backward
from cartpole_core.nn.forward import Net, forward
from cartpole_core.nn.initialisers import xavier
from cartpole_core.policies.nets import net_of, snapshot
from cartpole_core.policies.scores import chance_of_right
from cartpole_core.settings import Setting
from cartpole_core.world.env import SCORE, Env, make_env, step
from cartpole_core.world.task import Task

PER_BATCH, PER_EPISODE, NEVER = range(3)
NO_BASELINE, MEAN, LEARNED = range(3)


def learn(settings: Settings, task: Task, rng: np.random.Generator) -> Learning:
    """Sutton and Barto's (2018) boxes in sections 13.3 and 13.4, without their γᵗ, on a batch at a time."""
    env, batch, noise = make_env(task, rng), new_batch(settings, task.max_steps), GradientNoise()
    policy = new_trainable(settings, task, rng, settings.use_biases)
    critic = new_trainable(settings, task, rng, has_biases=True) if has_critic(settings) else None
    yield progress(env, snapshot(policy.net, "logits", critic and critic.net))
    played = 0
    while played < settings.max_episodes:
        episodes = yield from collect_batch(policy, env, batch, settings, rng)
        played += len(episodes)
        if settings.stop_at_pass_mark and env.log[episodes, SCORE].mean() >= task.pass_mark:
            yield progress(env, snapshot(policy.net, "logits", critic and critic.net))
            return

        # Credit each push with its return, less the baseline, and follow the gradient.
        if critic:
            yield from in_slices(predict_values, episodes, critic, batch)
        set_advantages(batch, len(episodes), settings)
        yield from in_slices(add_gradient, episodes, policy, batch, settings.equal_episodes)
        diagnostics = noise.measure(policy.backprop.gradient / len(episodes))
        adam_step(policy, settings.learning_rate, 1.0)
        diagnostics["loss"], diagnostics["entropy"] = batch.diagnostics[episodes].mean(axis=0)

        if critic:
            diagnostics["value_loss"] = yield from fit_values(episodes, critic, batch, settings)
        yield progress(env, snapshot(policy.net, "logits", critic and critic.net), **diagnostics)


@kernel
def discounted_returns(rewards: np.ndarray, discount: float, returns: np.ndarray) -> None:
    """G_t = r_t + γ G_t+1, through one episode (Sutton and Barto's equation 3.9, where r_t is called R_t+1)."""
    following = 0.0
    for time in range(len(rewards) - 1, -1, -1):
        following = rewards[time] + discount * following
        returns[time] = following


@small_kernel
def n_step_return(rewards: np.ndarray, next_values: np.ndarray, n: int, discount: float) -> float:
    """r₀ + γr₁ + … + γⁿ⁻¹rₙ₋₁ + γⁿV(sₙ) (their equation 7.1), or of fewer steps where the episode ends sooner."""
    steps = min(n, len(rewards))
    total = next_values[steps - 1]
    for time in range(steps - 1, -1, -1):
        total = rewards[time] + discount * total
    return total


@small_kernel
def policy_gradient_loss(action: int, right: float, advantage: float) -> tuple[float, float]:
    """−(G − b) ln π(a|s), and its slope in the logit (their equation 13.11). The baseline b may be 0."""
    value, slope = log_chance(action, right)
    return -advantage * value, -advantage * slope


class GradientNoise:
    """The variance of an update's gradient, summed over the weights, even where a batch is one episode.

    Two independent draws g and g′ have E|g − g′|² = 2 Var(g), and the policy changes little between two updates.
    """

    def __init__(self) -> None:
        self._last: np.ndarray | None = None
        self._estimates: deque[float] = deque(maxlen=20)

    def measure(self, gradient: np.ndarray) -> dict[str, float]:
        last, self._last = self._last, gradient
        if last is None:
            return {}
        self._estimates.append(float(np.square(gradient - last, dtype=float).sum()) / 2)
        return {"gradient_variance": sum(self._estimates) / len(self._estimates)}


class Batch(NamedTuple):
    """The episodes of one update, end to end."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    values: np.ndarray  # the critic's V(s)
    next_values: np.ndarray  # its V(s′), which is 0 after a failure
    returns: np.ndarray
    advantages: np.ndarray
    # These have a row for each episode.
    starts: np.ndarray  # episode i is rows starts[i] to starts[i + 1]
    last_observations: np.ndarray
    terminated: np.ndarray
    diagnostics: np.ndarray  # loss and entropy


def collect_batch(
    policy: Trainable, env: Env, batch: Batch, settings: Settings, rng: np.random.Generator
) -> Generator[None, None, np.ndarray]:
    """Plays whole episodes until there are enough of them, and enough steps. Returns their numbers."""
    played, wanted = 0, settings.batch_episodes
    while played < wanted:
        yield from in_slices(collect_episodes, np.arange(played, wanted), policy, env, batch, rng)
        played = wanted
        wanted += math.ceil((settings.batch_steps - batch.starts[played]) / env.world.terms.max_steps)
    return np.arange(played)


@kernel
def collect_episodes(episodes: np.ndarray, policy: Trainable, env: Env, batch: Batch, rng: np.random.Generator) -> None:
    for episode in episodes:
        play_episode(policy.net, env, batch, episode, rng)


@small_kernel
def play_episode(net: Net, env: Env, batch: Batch, episode: int, rng: np.random.Generator) -> None:
    row, terminated, truncated = batch.starts[episode], False, False
    while not (terminated or truncated):
        forward(net, env.observation)
        copy_into(batch.observations[row], env.observation[0])
        batch.actions[row] = rng.random() < chance_of_right(net.outputs[0, 0])
        batch.rewards[row], terminated, truncated = step(env, 0, batch.actions[row], rng)
        row += 1
    batch.starts[episode + 1], batch.terminated[episode] = row, terminated
    copy_into(batch.last_observations[episode], env.next_observation[0])


@kernel
def set_advantages(batch: Batch, episodes: int, settings: Settings) -> None:
    """Each push's return, less the baseline, and then standardised."""
    rows, total = batch.starts[episodes], 0.0
    for episode in range(episodes):
        start, stop = batch.starts[episode], batch.starts[episode + 1]
        discounted_returns(batch.rewards[start:stop], settings.discount, batch.returns[start:stop])
        for row in range(start, stop):
            if settings.n_step:
                rewards, next_values = batch.rewards[row:stop], batch.next_values[row:stop]
                batch.returns[row] = n_step_return(rewards, next_values, settings.n_step, settings.discount)
            elif not settings.reward_to_go:
                batch.returns[row] = batch.returns[start]
            total += batch.returns[row]
    for row in range(rows):
        baseline = (0.0, total / rows, batch.values[row])[settings.baseline]
        batch.advantages[row] = batch.returns[row] - baseline
    if settings.standardise == PER_BATCH:
        standardise(batch.advantages[:rows])
    elif settings.standardise == PER_EPISODE:
        for episode in range(episodes):
            standardise(batch.advantages[batch.starts[episode] : batch.starts[episode + 1]])


@kernel
def add_gradient(episodes: np.ndarray, policy: Trainable, batch: Batch, equal_episodes: bool) -> None:
    """Of the loss: a sum over episodes, of the sum or the mean over each one's steps."""
    for episode in episodes:
        start, length = batch.starts[episode], batch.starts[episode + 1] - batch.starts[episode]
        forward(policy.net, batch.observations[start : start + length])
        total_loss = total_entropy = 0.0
        for time in range(length):
            logit, row = policy.net.outputs[time, 0], start + time
            right, advantage = chance_of_right(logit), batch.advantages[row] / (length if equal_episodes else 1)
            loss, policy.backprop.output_gradient[time, 0] = policy_gradient_loss(batch.actions[row], right, advantage)
            total_loss, total_entropy = total_loss + loss, total_entropy + entropy(right, logit)[0]
        backward(policy.net, policy.backprop, length)
        batch.diagnostics[episode, 0], batch.diagnostics[episode, 1] = total_loss, total_entropy / length


@kernel
def predict_values(episodes: np.ndarray, critic: Trainable, batch: Batch) -> None:
    for episode in episodes:
        start, stop = batch.starts[episode], batch.starts[episode + 1]
        forward(critic.net, batch.observations[start:stop])
        copy_into(batch.values[start:stop], critic.net.outputs[: stop - start, 0])
        copy_into(batch.next_values[start:stop], batch.values[start + 1 : stop])
        forward(critic.net, batch.last_observations[episode : episode + 1])
        batch.next_values[stop - 1] = 0.0 if batch.terminated[episode] else critic.net.outputs[0, 0]


def fit_values(
    episodes: np.ndarray, critic: Trainable, batch: Batch, settings: Settings
) -> Generator[None, None, float]:
    """Moves V(s) towards the returns. Returns the mean squared error that it had before."""
    rows = batch.starts[len(episodes)]
    for _ in range(settings.value_updates):
        yield from in_slices(add_value_gradient, episodes, critic, batch, rows)
        adam_step(critic, settings.value_rate, 1.0)
    return float(np.mean((batch.values[:rows] - batch.returns[:rows]) ** 2))


@kernel
def add_value_gradient(episodes: np.ndarray, critic: Trainable, batch: Batch, rows: int) -> None:
    for episode in episodes:
        start, length = batch.starts[episode], batch.starts[episode + 1] - batch.starts[episode]
        forward(critic.net, batch.observations[start : start + length])
        for time in range(length):
            _, slope = squared_error(critic.net.outputs[time, 0], batch.returns[start + time])
            critic.backprop.output_gradient[time, 0] = slope / rows
        backward(critic.net, critic.backprop, length)


def has_critic(settings: Settings) -> bool:
    return settings.baseline == LEARNED or settings.n_step > 0


def new_trainable(settings: Settings, task: Task, rng: np.random.Generator, has_biases: bool) -> Trainable:
    first = networks.new_network(settings, task, 1, xavier, rng)
    return make_trainable(net_of(first, task.max_steps), has_biases=has_biases)


def new_batch(settings: Settings, longest: int) -> Batch:
    rows = max(settings.batch_episodes * longest, settings.batch_steps + longest)
    episodes = max(settings.batch_episodes, settings.batch_steps)
    return Batch(
        np.zeros((rows, 4), np.float32),
        np.zeros(rows, int),
        *np.zeros((5, rows)),
        starts=np.zeros(episodes + 1, int),
        last_observations=np.zeros((episodes, 4), np.float32),
        terminated=np.zeros(episodes, bool),
        diagnostics=np.zeros((episodes, 2)),
    )  # type: ignore[misc]


# fmt: off
class Settings(NamedTuple):
    learning_rate: Annotated[float, networks.LEARNING_RATE] = 0.015
    discount: Annotated[float, replace(shared.DISCOUNT, main=True)] = 0.99
    batch_episodes: Annotated[int, Setting(
        "Episodes per update", "Few gives quick, noisy updates; many gives slow, steady ones.",
        1, 100, log=True, main=True,
    )] = 5
    batch_steps: Annotated[int, Setting(
        "Steps per update, at least",
        "It plays whole episodes until it has this many steps, as well as the episodes per update.",
        1, 50_000, log=True,
    )] = 1
    reward_to_go: Annotated[bool, Setting(
        "Reward to go",
        "Credits each push only with the rewards that came after it. Without it, every push gets its whole "
        "episode's return, which is noisier.",
    )] = True
    baseline: Annotated[int, Setting(
        "Baseline",
        "What is subtracted from each return, to make the gradient less noisy: nothing, the batch's mean return, "
        "or the value that a second network, the critic, has learned for that state.",
        choices=("none", "mean", "learned"),
    )] = NO_BASELINE
    n_step: Annotated[int, Setting(
        "Lookahead (n-step)",
        "Counts this many real rewards, and then trusts the critic's value: with a learned baseline, an actor-critic. "
        "Fewer is less noisy and more biased. At 0 it counts them all.",
        0, 200,
    )] = 0
    value_rate: Annotated[float, Setting(
        "The critic's learning rate", "Too low, and its values lag behind the policy.", 1e-5, 1, log=True
    )] = 0.01
    value_updates: Annotated[int, Setting(
        "The critic's updates per batch", "More follows the returns more closely, and takes longer.", 1, 100, log=True
    )] = 10
    equal_episodes: Annotated[bool, Setting(
        "Weigh episodes equally",
        "Takes the mean over each episode's steps, so that a long one weighs no more. The textbook takes their sum.",
    )] = True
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


def idle_settings(settings: Settings) -> Iterator[tuple[str, str]]:
    yield from networks.idle_settings(settings)
    if not has_critic(settings):
        reason = "There is no critic without a learned baseline or a lookahead."
        yield from dict.fromkeys(("value_rate", "value_updates"), reason).items()
    if settings.baseline == MEAN and settings.standardise != NEVER:
        yield "baseline", "Standardising subtracts the mean already."
    if settings.n_step:
        yield "reward_to_go", "An n-step return always starts from its own push."


# fmt: off
_TEXTBOOK = Settings(
    batch_episodes=1, standardise=NEVER, equal_episodes=False, scale_inputs=False, use_biases=True,
    learning_rate=0.005,
)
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
    idle_settings=idle_settings,
    presets={
        "classic": Preset(
            "The tutorial recipe: 50 ReLU units, 25 episodes an update, and a stop at the pass mark.",
            _CLASSIC,
            budget=5_000_000,
        ),
        "textbook": Preset(
            "None of our improvements: an update after each episode, from plain returns, with no baseline.",
            _TEXTBOOK,
            budget=300_000,
        ),
    },
)
