"""DQN (Mnih et al., 2015) in plain NumPy: Q-learning with a network, a replay buffer and a target network."""

from itertools import count

import numpy as np

from cartpole_core.textbook import MLP, Array, Env, Learning, Rng, Settings, fan_in

FROM = "dqn"  # `check-agent` sets it against this agent of ours.
BUDGET = 6_000
SETTINGS = {
    "learning_rate": {"default": 0.01, "low": 1e-5, "high": 1.0, "log": True},
    "discount": {"default": 0.95, "low": 0.0, "high": 0.9999},
    "epsilon": {"default": 0.1, "low": 0.0, "high": 1.0},
    "target_steps": {"default": 64, "low": 1, "high": 10_000, "log": True},
    "batch_size": {"default": 64, "low": 1, "high": 1024, "log": True},
}
BUFFER_SIZE, LEARNING_STARTS, ROUND_STEPS, ROUND_UPDATES = 10_000, 500, 32, 12


def learn(env: Env, settings: Settings, rng: Rng) -> Learning:
    net = MLP([4, 32, 32, 2], fan_in, rng)
    target_network, observation = net.copy(), env.reset()[0]
    buffer = np.zeros((BUFFER_SIZE, 11))  # A row is s, s′, a, r and whether it fell.
    for steps in count(1):
        epsilon = settings.epsilon if steps > LEARNING_STARTS else 1.0
        action = int(rng.random() < chance_of_right(net(observation), epsilon))
        next_observation, reward, terminated, truncated, _ = env.step(action)
        buffer[(steps - 1) % BUFFER_SIZE] = *observation, *next_observation, action, reward, terminated
        observation = env.reset()[0] if terminated or truncated else next_observation

        if steps % settings.target_steps == 0:
            target_network = net.copy()
        if steps > LEARNING_STARTS and steps % ROUND_STEPS == 0:
            for _ in range(ROUND_UPDATES):
                batch = buffer[rng.integers(min(steps, BUFFER_SIZE), size=settings.batch_size)]
                actions, rewards, fell = batch[:, 8].astype(int), batch[:, 9], batch[:, 10].astype(bool)
                targets = td_targets(rewards, target_network(batch[:, 4:8]), fell, settings.discount)
                net.descend(loss_slopes(net(batch[:, :4]), actions, targets), settings.learning_rate)
            yield net.policy("action values")


def chance_of_right(values: Array, epsilon: float) -> float:
    """ε-greedy: with the chance ε it flips a coin, and otherwise takes the push of higher value. A tie goes right."""
    return epsilon / 2 + (1 - epsilon) * float(values[1] >= values[0])


def td_targets(rewards: Array, next_values: Array, terminated: Array, discount: float) -> Array:
    """For each step, y = r + γ max Q⁻(s′, ·), where a row of `next_values` is Q⁻(s′, ·). After a fall, y = r."""
    return rewards + discount * np.where(terminated, 0, next_values.max(axis=1))


def loss_slopes(values: Array, actions: Array, targets: Array) -> Array:
    """The slope of the mean of (Q(s, a) − y)² in each of `values`, whose rows are Q(s, ·).

    The push that was not taken has no part in the loss.
    """
    slopes, rows = np.zeros(values.shape), np.arange(len(values))
    slopes[rows, actions] = 2 * (values[rows, actions] - targets) / len(values)
    return slopes
