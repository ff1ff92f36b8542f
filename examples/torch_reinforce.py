"""REINFORCE in PyTorch, to set beside the built-in one on the same seeds.

Copy this file into the agents folder (`cartpole-lab new-agent` prints where that is).
"""

import torch

from cartpole_core import from_torch

SETTINGS = {
    "learning_rate": {"default": 0.02, "low": 1e-4, "high": 1.0, "log": True, "help": "Adam's step size."},
    "discount": {"default": 0.99, "low": 0.0, "high": 1.0, "help": "How much a later reward counts."},
    "batch_episodes": {"default": 5, "low": 1, "high": 50, "help": "Episodes in each update."},
}
BUDGET = 50_000


def play(env, model, discount, rng):
    """Returns one episode's observations, actions and discounted returns."""
    observation, _ = env.reset()
    seen, actions, is_over = [], [], False
    while not is_over:
        seen.append(torch.from_numpy(observation))
        with torch.no_grad():
            actions.append(int(rng.random() < torch.sigmoid(model(seen[-1])).item()))
        observation, _, fell, time_is_up, _ = env.step(actions[-1])
        is_over = fell or time_is_up
    returns = (discount ** torch.arange(len(actions))).cumsum(0).flip(0)
    return torch.stack(seen), torch.tensor(actions, dtype=torch.float32), returns


def learn(env, settings, rng):
    torch.manual_seed(int(rng.integers(2**31)))
    model = torch.nn.Sequential(torch.nn.Linear(4, 16), torch.nn.Tanh(), torch.nn.Linear(16, 1))
    adam = torch.optim.Adam(model.parameters(), settings.learning_rate)
    while True:
        episodes = [play(env, model, settings.discount, rng) for _ in range(settings.batch_episodes)]
        seen, actions, returns = map(torch.cat, zip(*episodes, strict=True))
        weights = (returns - returns.mean()) / (returns.std(correction=0) + 1e-8)
        loss = -(torch.distributions.Bernoulli(logits=model(seen)[:, 0]).log_prob(actions) * weights).mean()
        adam.zero_grad()
        loss.backward()
        adam.step()
        yield from_torch(model, meaning="logits"), {"loss": loss.item()}
