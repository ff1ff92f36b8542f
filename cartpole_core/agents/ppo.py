"""PPO (Schulman et al., 2017): an actor and a critic that reuse each rollout, within a clip.

The actor gives the chance of each push, π(a|s). The critic predicts the return from a state, V(s).
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np

from cartpole_core.agents.common import networks
from cartpole_core.agents.common import settings as shared
from cartpole_core.agents.common.equations import (
    chance_of,
    copy_into,
    entropy,
    linear_schedule,
    log_chance,
    squared_error,
    standardise,
    td_error,
)
from cartpole_core.agents.common.networks import in_slices
from cartpole_core.agents.contract import Agent, Learning, Preset, progress
from cartpole_core.jit import kernel, small_kernel
from cartpole_core.nn.adam import Trainable, adam_step, clip_factor, make_trainable, squared_norm
from cartpole_core.nn.backward import backward
from cartpole_core.nn.forward import forward, forward_rows
from cartpole_core.nn.initialisers import orthogonal
from cartpole_core.policies.nets import net_of, snapshot
from cartpole_core.policies.scores import chance_of_right
from cartpole_core.settings import Setting
from cartpole_core.world.env import Env, make_env, step
from cartpole_core.world.task import Task


def learn(settings: Settings, task: Task, rng: np.random.Generator) -> Learning:
    """The paper's Algorithm 1."""
    env = make_env(task, rng, settings.carts)
    actor = new_trainable(settings, task, rng, outputs=2, last_gain=0.01)  # so that it starts as a coin flip
    critic = new_trainable(settings, task, rng, outputs=1, last_gain=1.0)
    buffer = new_buffer(settings.carts * settings.rollout_steps, settings.epochs)
    times, minibatches = np.arange(settings.rollout_steps), list_minibatches(settings)
    yield progress(env, snapshot(actor.net, "logits", critic.net))
    while True:
        # Run the policy on every cart for a while, and estimate each push's advantage.
        yield from in_slices(collect_rollout, times, actor, critic, env, buffer, rng)
        estimate_advantages(buffer, settings.carts, settings.discount, settings.gae_lambda)

        # Optimise the objective for some epochs. Annealing shrinks both the rate and the clip.
        if settings.batch_size < len(buffer.actions):
            rng.permuted(buffer.order, axis=1, out=buffer.order)
        share = linear_schedule(1.0, settings.anneal_to, settings.anneal_steps, env.steps[0])
        rate, clip = share * settings.learning_rate, share * settings.clip
        value_loss = yield from in_slices(optimise, minibatches, actor, critic, buffer, settings, rate, clip)

        policy, mean_value = snapshot(actor.net, "logits", critic.net), buffer.values.mean()
        yield progress(env, policy, value_loss=value_loss, entropy=mean_entropy(buffer.chances), mean_value=mean_value)


@small_kernel
def clipped_objective(ratio: float, advantage: float, clip: float) -> tuple[float, float]:
    """L_CLIP = min(ρA, clip(ρ, 1 − ε, 1 + ε) A) (the paper's equation 7), and its slope in ρ.

    ρ (the paper's r) is a push's chance now over its chance when it was taken. Once that has moved far enough
    the way that the advantage wants, the clipped term is the smaller, and there is nothing more to gain.
    """
    plain = ratio * advantage
    clipped = min(max(ratio, 1 - clip), 1 + clip) * advantage
    return min(plain, clipped), 0.0 if clipped < plain else advantage


@small_kernel
def generalised_advantage(delta: float, next_advantage: float, discount: float, gae_lambda: float) -> float:
    """A_t = δ_t + γλ A_t+1 (the paper's equation 11, as a recursion; Schulman et al., 2016)."""
    return delta + discount * gae_lambda * next_advantage


class RolloutBuffer(NamedTuple):
    """A row for each step of each cart: row = time * carts + cart."""

    observations: np.ndarray
    actions: np.ndarray
    chances: np.ndarray  # of the action, when it was taken
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    values: np.ndarray
    next_values: np.ndarray
    advantages: np.ndarray
    order: np.ndarray  # [epochs, rows]: the rows as each epoch visits them
    batch_advantages: np.ndarray  # room for one minibatch's, since a kernel allocates nothing


@kernel
def collect_rollout(
    times: np.ndarray, actor: Trainable, critic: Trainable, env: Env, buffer: RolloutBuffer, rng: np.random.Generator
) -> None:
    """At each time, every cart takes one push that is drawn from the actor."""
    carts, is_value_known = len(env.age), False
    for time in times:
        if not is_value_known:
            forward(critic.net, env.observation)
        forward(actor.net, env.observation)
        is_value_known = True  # The last V(s′) is the next V(s), unless a cart starts again.
        for cart in range(carts):
            row = time * carts + cart
            right = chance_of_right(actor.net.outputs[cart, 1] - actor.net.outputs[cart, 0])
            action = int(rng.random() < right)
            copy_into(buffer.observations[row], env.observation[cart])
            buffer.actions[row], buffer.chances[row] = action, chance_of(action, right)
            buffer.values[row] = critic.net.outputs[cart, 0]
            buffer.rewards[row], buffer.terminated[row], buffer.truncated[row] = step(env, cart, action, rng)
            is_value_known &= not (buffer.terminated[row] or buffer.truncated[row])
        forward(critic.net, env.next_observation)
        for cart in range(carts):
            buffer.next_values[time * carts + cart] = critic.net.outputs[cart, 0]


@kernel
def estimate_advantages(buffer: RolloutBuffer, carts: int, discount: float, gae_lambda: float) -> None:
    """Backwards in time, since each advantage builds on the next one of its episode."""
    rows = len(buffer.values)
    for row in range(rows - 1, -1, -1):
        terminated, next_row = buffer.terminated[row], row + carts
        delta = td_error(buffer.rewards[row], discount, buffer.next_values[row], terminated, buffer.values[row])
        is_last = terminated or buffer.truncated[row] or next_row >= rows
        next_advantage = 0.0 if is_last else buffer.advantages[next_row]
        buffer.advantages[row] = generalised_advantage(delta, next_advantage, discount, gae_lambda)


@kernel
def optimise(
    minibatches: np.ndarray,
    actor: Trainable,
    critic: Trainable,
    buffer: RolloutBuffer,
    settings: Settings,
    rate: float,
    clip: float,
) -> float:
    """An Adam step on each minibatch, down the loss −L_CLIP − c₂H + c₁L_VF. Returns the last one's L_VF."""
    value_loss = 0.0
    for epoch, start in minibatches:
        rows = buffer.order[epoch, start : start + settings.batch_size]
        add_actor_gradient(actor, buffer, rows, settings, clip)
        value_loss = add_critic_gradient(critic, buffer, rows, settings.value_weight)
        squared = squared_norm(actor.backprop.gradient) + squared_norm(critic.backprop.gradient)
        factor = clip_factor(squared, settings.max_gradient_norm)
        adam_step(actor, rate, factor)
        adam_step(critic, rate, factor)
    return value_loss


@kernel
def add_actor_gradient(
    actor: Trainable, buffer: RolloutBuffer, rows: np.ndarray, settings: Settings, clip: float
) -> None:
    """Of the mean of −(L_CLIP + c₂H) over the rows, where H is the entropy (the paper's S)."""
    size, advantages = len(rows), buffer.batch_advantages[: len(rows)]
    for index in range(size):
        advantages[index] = buffer.advantages[rows[index]]
    if settings.standardise and size > 1:
        standardise(advantages)

    forward_rows(actor.net, buffer.observations, rows)
    for index in range(size):
        logit = actor.net.outputs[index, 1] - actor.net.outputs[index, 0]
        right, action = chance_of_right(logit), buffer.actions[rows[index]]
        ratio = chance_of(action, right) / buffer.chances[rows[index]]
        _, objective_slope = clipped_objective(ratio, advantages[index], clip)
        _, log_chance_slope = log_chance(action, right)
        _, entropy_slope = entropy(right, logit)
        # The chain rule, with ∂ρ/∂z = ρ ∂(ln π)/∂z. The loss is minus this, and z is right's output less left's.
        slope = objective_slope * ratio * log_chance_slope + settings.entropy_bonus * entropy_slope
        actor.backprop.output_gradient[index, 0] = slope / size
        actor.backprop.output_gradient[index, 1] = -slope / size
    backward(actor.net, actor.backprop, size)


@kernel
def add_critic_gradient(critic: Trainable, buffer: RolloutBuffer, rows: np.ndarray, value_weight: float) -> float:
    """Of the mean of c₁L_VF over the rows, where L_VF is the squared error of V(s). Returns the mean of L_VF."""
    size, total = len(rows), 0.0
    forward_rows(critic.net, buffer.observations, rows)
    for index in range(size):
        target = buffer.values[rows[index]] + buffer.advantages[rows[index]]  # the old V(s) + A, not standardised
        loss, slope = squared_error(critic.net.outputs[index, 0], target)
        critic.backprop.output_gradient[index, 0] = value_weight * slope / size
        total += loss
    backward(critic.net, critic.backprop, size)
    return total / size


@kernel
def mean_entropy(chances: np.ndarray) -> float:
    total = 0.0
    for chance in chances:
        total += entropy(chance, 0.0)[0]  # Either push's chance gives the same H, and only the slope needs the logit.
    return total / len(chances)


def new_trainable(
    settings: Settings, task: Task, rng: np.random.Generator, outputs: int, last_gain: float
) -> Trainable:
    first = networks.new_network(settings, task, outputs, orthogonal(last_gain), rng)
    return make_trainable(net_of(first, max(settings.batch_size, settings.carts)), adam_epsilon=1e-5)


def new_buffer(rows: int, epochs: int) -> RolloutBuffer:
    numbers = {name: np.zeros(rows) for name in RolloutBuffer._fields}
    flags = {name: np.zeros(rows, bool) for name in ("terminated", "truncated")}
    return RolloutBuffer(**numbers | flags)._replace(
        observations=np.zeros((rows, 4), np.float32),
        actions=np.zeros(rows, int),
        order=np.tile(np.arange(rows), (epochs, 1)),
    )


def list_minibatches(settings: Settings) -> np.ndarray:
    """For each epoch, for each minibatch: the epoch, and where the minibatch starts in that epoch's order."""
    starts = range(0, settings.carts * settings.rollout_steps, settings.batch_size)
    return np.array([(epoch, start) for epoch in range(settings.epochs) for start in starts])


# fmt: off
class Settings(NamedTuple):
    learning_rate: Annotated[float, networks.LEARNING_RATE] = 5e-3
    clip: Annotated[float, Setting(
        "Clip (ε)",
        "The change in a push's chance beyond which it earns no more credit. Annealing shrinks it too. "
        "Too low is slow; too high can undo it all, and a clip that is never reached does nothing.",
        0.01, 10, log=True, main=True,
    )] = 0.1
    hidden_size: Annotated[int, networks.HIDDEN_SIZE] = 32
    carts: Annotated[int, Setting(
        "Carts", "Carts played side by side. More gives more varied rollouts.", 1, 32
    )] = 8
    rollout_steps: Annotated[int, Setting(
        "Steps per rollout", "Steps that each cart plays before an update.", 1, 2048, log=True
    )] = 128
    epochs: Annotated[int, Setting(
        "Epochs", "Passes over each rollout. More learns more from it, and may overfit it.", 1, 50
    )] = 4
    batch_size: Annotated[int, Setting(
        "Batch size", "Steps in each update. Small batches are noisy.", 1, 4096, log=True
    )] = 128
    discount: Annotated[float, shared.DISCOUNT] = 0.98
    gae_lambda: Annotated[float, Setting(
        "GAE λ", "0 trusts the critic, which is biased; 1 trusts the rewards, which are noisy."
    )] = 0.95
    standardise: Annotated[bool, Setting(
        "Standardise advantages", "Shifts each batch's advantages to mean 0 and spread 1."
    )] = True
    entropy_bonus: Annotated[float, Setting(
        "Entropy bonus (c₂)", "A reward for staying undecided. Too high never commits.", 0, 0.5
    )] = 0.0
    value_weight: Annotated[float, Setting(
        "Value weight (c₁)", "The weight of the critic's loss. It acts mainly through the gradient limit.",
        0.001, 10, log=True
    )] = 0.5
    max_gradient_norm: Annotated[float, networks.MAX_GRADIENT_NORM] = 0.5
    anneal_steps: Annotated[int, networks.ANNEAL_STEPS] = 40_000
    anneal_to: Annotated[float, networks.ANNEAL_TO] = 0.1
    depth: Annotated[int, networks.DEPTH] = 2
    activation: Annotated[int, networks.ACTIVATION] = networks.TANH
    scale_inputs: Annotated[bool, networks.SCALE_INPUTS] = True
# fmt: on


def idle_settings(settings: Settings) -> Iterator[tuple[str, str]]:
    yield from networks.idle_settings(settings)
    rows = settings.carts * settings.rollout_steps
    if settings.batch_size > rows:
        yield "batch_size", f"A rollout has only {rows:,} steps, so any larger batch is the whole rollout."
    if settings.anneal_steps < rows:
        yield "anneal_steps", f"This is over before the first update, at step {rows:,}."
    if settings.batch_size >= rows and settings.epochs == 1:
        yield "clip", "With one update for each rollout, no chance has changed yet when it is made."
    if settings.rollout_steps == 1 or settings.discount == 0:
        yield "gae_lambda", "No later step counts towards an advantage."
    if settings.batch_size == 1:
        yield "standardise", "A batch of one has no spread."


# fmt: off
_ZOO = Settings(
    hidden_size=64, depth=2, activation=networks.TANH, scale_inputs=False,
    carts=8, rollout_steps=32, epochs=20, batch_size=256,
    clip=0.2, discount=0.98, gae_lambda=0.8, standardise=True, entropy_bonus=0, value_weight=0.5,
    learning_rate=1e-3, max_gradient_norm=0.5, anneal_steps=100_000, anneal_to=0,
)
_A2C = _ZOO._replace(
    rollout_steps=5, epochs=1, batch_size=40,
    discount=0.99, gae_lambda=1, standardise=False,
    learning_rate=7e-4, anneal_to=1,
)
# Returns are large here. At the usual weight, the critic's gradient would use up the limit that the actor shares.
_PARK = Settings(
    carts=16, epochs=8, batch_size=256, learning_rate=0.007, clip=0.25, discount=0.99,
    value_weight=0.05, anneal_steps=200_000,
)
_SWING_UP = _PARK._replace(
    learning_rate=0.004, discount=0.985, gae_lambda=0.88, entropy_bonus=0.01,
    value_weight=0.005, anneal_steps=400_000, anneal_to=0.2,
)
# fmt: on

AGENT = Agent(
    "ppo",
    "PPO",
    "An actor and a critic, both networks, that learn from each rollout in small, clipped steps.",
    Settings,
    learn,
    budget=40_000,
    task_defaults={"park": (_PARK, 200_000), "swing-up": (_SWING_UP, 400_000)},
    learns_chances=True,
    idle_settings=idle_settings,
    presets={
        "zoo": Preset("RL Baselines3 Zoo's tuned recipe for Stable-Baselines3.", _ZOO, 100_000),
        "a2c": Preset("A2C, with Adam: one update on each short rollout, so the clip never acts.", _A2C, 300_000),
    },
)
