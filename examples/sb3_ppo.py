"""Stable-Baselines3's PPO, under the same validation and test as the built-in one.

Copy this file into the agents folder (`cartpole-lab new-agent` prints where that is). It has one cart,
so compare it with: cartpole-lab train ppo --preset zoo --set carts=1 --set rollout_steps=256 --set anneal_to=1
"""

from stable_baselines3 import PPO
from torch.nn import Sequential

from cartpole_core import from_torch

SETTINGS = {
    "learning_rate": {"default": 1e-3, "low": 1e-5, "high": 0.1, "log": True, "help": "Adam's step size."},
    "epochs": {"default": 20, "low": 1, "high": 50, "help": "Passes over each rollout."},
}
BUDGET = 50_000
ROLLOUT_STEPS = 256


def learn(env, settings, rng):
    model = PPO(
        "MlpPolicy",
        env,
        settings.learning_rate,
        n_steps=ROLLOUT_STEPS,
        batch_size=ROLLOUT_STEPS,
        n_epochs=settings.epochs,
        gamma=0.98,
        gae_lambda=0.8,
        seed=int(rng.integers(2**31)),
        device="cpu",
    )
    parts = model.policy
    while True:
        model.learn(ROLLOUT_STEPS, reset_num_timesteps=False)
        yield from_torch(Sequential(parts.mlp_extractor.policy_net, parts.action_net), meaning="logits")
