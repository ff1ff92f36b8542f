"""REINFORCE (Williams, 1992) in plain NumPy: make the pushes of good episodes more likely."""

import numpy as np

from cartpole_core.textbook import MLP, Array, Env, Learning, Rng, Settings, xavier

FROM = "reinforce"  # `check-agent` sets it against this agent of ours.
BUDGET = 20_000
SETTINGS = {
    "learning_rate": {"default": 0.02, "low": 1e-5, "high": 1.0, "log": True},
    "discount": {"default": 0.99, "low": 0.0, "high": 1.0},
    "batch_episodes": {"default": 5, "low": 1, "high": 100, "log": True},
    "hidden_size": {"default": 32, "low": 1, "high": 512, "log": True},
}


def learn(env: Env, settings: Settings, rng: Rng) -> Learning:
    net = MLP([4, settings.hidden_size, 1], xavier, rng)  # It gives z, the logit of pushing right.
    while True:
        yield net.policy("logits")
        episodes = [play(env, net, rng) for _ in range(settings.batch_episodes)]
        observations, actions, _ = map(np.concatenate, zip(*episodes, strict=True))
        returns = np.concatenate([discounted_returns(rewards, settings.discount) for _, _, rewards in episodes])
        slopes = loss_slopes(actions, sigmoid(net(observations)[:, 0]), np.asarray(standardise(returns)))
        net.descend(np.reshape(slopes, (-1, 1)), settings.learning_rate)


def discounted_returns(rewards: Array, discount: float) -> Array:
    """For each step t of one episode, G_t = r_t + γ r_t+1 + γ² r_t+2 + …"""
    returns, following = np.zeros(len(rewards)), 0.0
    for time in reversed(range(len(rewards))):
        returns[time] = following = rewards[time] + discount * following
    return returns


def standardise(values: Array) -> Array:
    """The values less their mean, over their `np.std` plus 1e-8, so that equal values all become 0."""
    return (values - values.mean()) / (values.std() + 1e-8)


def loss_slopes(actions: Array, right: Array, returns: Array) -> Array:
    """For each step, the slope of the loss −G ln π(a|s) in the logit z.

    `right` is π(1|s) = 1 / (1 + e^−z), and each action is 0 (left) or 1 (right).
    """
    return -returns * (actions - right)


def sigmoid(logits: Array) -> Array:
    return (1 + np.tanh(logits / 2)) / 2


def play(env: Env, net: MLP, rng: Rng) -> list[Array]:
    """One episode's observations, actions and rewards."""
    observation, steps, terminated, truncated = env.reset()[0], [], False, False
    while not (terminated or truncated):
        action = int(rng.random() < sigmoid(net(observation)[0]))
        next_observation, reward, terminated, truncated, _ = env.step(action)
        steps.append((observation, action, reward))
        observation = next_observation
    return [np.array(column) for column in zip(*steps, strict=True)]
