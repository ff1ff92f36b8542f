"""PPO (Schulman et al., 2017) in plain NumPy: an actor and a critic that reuse each rollout, within a clip."""

import numpy as np

from cartpole_core.textbook import MLP, Array, Env, Learning, Rng, Settings, orthogonal

FROM = "ppo"  # `check-agent` sets it against this agent of ours.
BUDGET = 10_000
SETTINGS = {
    "learning_rate": {"default": 0.005, "low": 1e-5, "high": 1.0, "log": True},
    "clip": {"default": 0.2, "low": 0.01, "high": 10.0, "log": True},
    "discount": {"default": 0.98, "low": 0.0, "high": 1.0},
    "gae_lambda": {"default": 0.95, "low": 0.0, "high": 1.0},
}
ROLLOUT_STEPS, EPOCHS, BATCH_SIZE = 512, 4, 128


def learn(env: Env, settings: Settings, rng: Rng) -> Learning:
    actor, critic = MLP([4, 32, 32, 2], orthogonal(0.01), rng), MLP([4, 32, 32, 1], orthogonal(1), rng)
    observation = env.reset()[0]
    while True:
        yield actor.policy("logits")
        steps = []
        for _ in range(ROLLOUT_STEPS):
            chances = softmax(actor(observation))
            action = int(rng.random() < chances[1])
            next_observation, reward, fell, time_is_up, _ = env.step(action)
            steps.append((observation, action, chances[action], reward, next_observation, fell, fell or time_is_up))
            observation = env.reset()[0] if fell or time_is_up else next_observation
        states, actions, old_chances, rewards, next_states, terminated, ended = map(np.array, zip(*steps, strict=True))

        values, next_values = critic(states)[:, 0], critic(next_states)[:, 0]
        deltas = td_errors(rewards, values, next_values, terminated, settings.discount)
        advantages = np.asarray(generalised_advantages(deltas, ended, settings.discount, settings.gae_lambda))
        for _ in range(EPOCHS):
            for rows in rng.permutation(ROLLOUT_STEPS).reshape(-1, BATCH_SIZE):
                chances, taken = softmax(actor(states[rows])), np.eye(2)[actions[rows]]
                ratios = (chances * taken).sum(axis=1) / old_chances[rows]
                standardised = (advantages[rows] - advantages[rows].mean()) / (advantages[rows].std() + 1e-8)
                # The chain rule: a ratio's slope in the logits is ρ (taken − chances). The loss is −L_CLIP.
                slopes = (clipped_slopes(ratios, standardised, settings.clip) * ratios)[:, None] * (taken - chances)
                actor.descend(-slopes / BATCH_SIZE, settings.learning_rate)
                errors = critic(states[rows]) - (values + advantages)[rows, None]
                critic.descend(2 * errors / BATCH_SIZE, settings.learning_rate)


def td_errors(rewards: Array, values: Array, next_values: Array, terminated: Array, discount: float) -> Array:
    """For each step, δ = r + γV(s′) − V(s). Nothing follows a fall, so there V(s′) counts as 0."""
    return rewards + discount * np.where(terminated, 0, next_values) - values


def generalised_advantages(deltas: Array, ended: Array, discount: float, gae_lambda: float) -> Array:
    """For each step, A_t = δ_t + γλ A_t+1. At the last step, and at one that `ended` an episode, A_t = δ_t."""
    advantages, following = np.zeros(len(deltas)), 0.0
    for time in reversed(range(len(deltas))):
        advantages[time] = following = deltas[time] + (0 if ended[time] else discount * gae_lambda * following)
    return advantages


def clipped_slopes(ratios: Array, advantages: Array, clip: float) -> Array:
    """For each step, the slope in ρ of L_CLIP = min(ρA, clip(ρ, 1 − ε, 1 + ε) A), where ε is `clip`."""
    return np.where(np.clip(ratios, 1 - clip, 1 + clip) * advantages < ratios * advantages, 0, advantages)


def softmax(logits: Array) -> Array:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
