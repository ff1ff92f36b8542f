"""The peers' half of `peers.py`. It runs in their own environment and imports nothing of ours.

Usage: peer_side.py FUNCTION JSON_ARGUMENTS. The result is the last line of output, as JSON.
"""

import json
import sys
import time

import numpy as np


def zoo_model(algorithm, seed, hidden_size):
    """Stable-Baselines3 with RL Zoo's recipe for CartPole-v1."""
    import torch
    from stable_baselines3 import DQN, PPO
    from stable_baselines3.common.env_util import make_vec_env

    torch.set_num_threads(1)
    common = {"seed": seed, "device": "cpu", "policy_kwargs": {"net_arch": [hidden_size] * 2}}
    if algorithm == "ppo":
        return PPO(
            "MlpPolicy",
            make_vec_env("CartPole-v1", 8, seed * 8),
            n_steps=32,
            batch_size=256,
            n_epochs=20,
            gamma=0.98,
            gae_lambda=0.8,
            ent_coef=0.0,
            learning_rate=lambda left: max(left, 0) * 1e-3,
            clip_range=lambda left: max(left, 0) * 0.2,
            **common,
        )
    return DQN(
        "MlpPolicy",
        make_vec_env("CartPole-v1", 1, seed),
        learning_rate=2.3e-3,
        batch_size=64,
        buffer_size=100_000,
        learning_starts=1000,
        gamma=0.99,
        target_update_interval=10,
        train_freq=256,
        gradient_steps=128,
        exploration_fraction=0.16,
        exploration_final_eps=0.04,
        **common,
    )


def sb3_train(algorithm, seed, steps, hidden_size):
    """Seconds of training alone, and each episode's ending step and return."""
    model, episodes = zoo_model(algorithm, seed, hidden_size), []

    def record(local, _):
        ended = (info["episode"]["r"] for info in local["infos"] if "episode" in info)
        episodes.extend((model.num_timesteps, float(score)) for score in ended)
        return True

    began = time.perf_counter()
    model.learn(steps, callback=record)
    return {"seconds": time.perf_counter() - began, "episodes": episodes}


def judged_mean(model, episodes, seed, judge):
    """Plays episodes side by side in Gymnasium's fast vector environment."""
    import gymnasium

    env = gymnasium.make_vec("CartPole-v1", episodes)
    observations, going, total = env.reset(seed=seed)[0], np.ones(episodes, bool), 0
    while going.any():
        total += going.sum()
        observations, _, fell, cut, _ = env.step(model.predict(observations, deterministic=judge == "greedy")[0])
        going &= ~(fell | cut)
    return total / episodes


def sb3_solve(algorithm, seed, steps, hidden_size, checkpoints, judge):
    """Trains until a checkpoint passes our validation rule, then tests it."""
    from stable_baselines3.common.callbacks import BaseCallback

    model, due, passed = zoo_model(algorithm, seed, hidden_size), list(checkpoints), []
    model_starts = getattr(model, "learning_starts", 0)  # As for ours, an untrained network cannot pass.

    class Validate(BaseCallback):
        def _on_rollout_start(self):
            if model.num_timesteps >= due[0] and not passed:
                due[:] = [step for step in due if step > model.num_timesteps]
                if model.num_timesteps > model_starts and judged_mean(model, 50, 10**6 + seed, judge) >= 495:
                    passed.append(model.num_timesteps)

        def _on_step(self):
            return not passed

    began = time.perf_counter()
    model.learn(steps, callback=Validate())
    solved = bool(passed) and judged_mean(model, 100, 2 * 10**6 + seed, judge) >= 475
    return {"seconds": time.perf_counter() - began, "steps": passed[0] if solved else None}


def swinging(states):
    """For Gymnasium's states: what the network is given, and whether the pole is upright."""
    position, velocity, angle, spin = states
    inputs = np.stack([position, velocity, np.sin(angle), np.cos(angle), spin], -1)
    return inputs, np.cos(angle) >= np.cos(np.radians(12))


def sb3_swing_up(seed, steps, checkpoints, settings, input_scale):
    """Our recipe for swing-up in Stable-Baselines3, until it passes our validation. Timed with judging and without."""
    import gymnasium
    import torch
    from gymnasium.envs.classic_control.cartpole import CartPoleEnv, CartPoleVectorEnv
    from stable_baselines3 import PPO
    from stable_baselines3.common.callbacks import BaseCallback
    from stable_baselines3.common.env_util import make_vec_env

    class SwingUp(CartPoleEnv):
        def reset(self, **options):
            super().reset(**options)
            self.theta_threshold_radians = np.inf
            self.state[2] += np.pi
            return (swinging(self.state)[0] * input_scale).astype(np.float32), {}

        def step(self, action):
            _, _, *ends, info = super().step(action)
            inputs, is_up = swinging(self.state)
            return (inputs * input_scale).astype(np.float32), is_up + (1 + inputs[3]) / 2, *ends, info

    def make():
        (env := SwingUp()).observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (5,))
        return gymnasium.wrappers.TimeLimit(env, 500)

    def judged(episodes, start):
        env, going, total = CartPoleVectorEnv(episodes), np.ones(episodes, bool), 0
        env.reset(seed=start)
        env.theta_threshold_radians = np.inf
        env.state[2] += np.pi
        while going.any():
            _, _, fell, cut, _ = env.step(model.predict(swinging(env.state)[0] * input_scale)[0])
            total += (going & swinging(env.state)[1]).sum()
            going &= ~(fell | cut)
        return total / episodes

    class Validate(BaseCallback):
        judging, passed_at = 0.0, None

        def _on_rollout_start(self):
            if model.num_timesteps >= checkpoints[0]:
                checkpoints[:], began = (
                    [step for step in checkpoints if step > model.num_timesteps],
                    time.perf_counter(),
                )
                self.passed_at = model.num_timesteps if judged(50, 10**6 + seed) >= 405 else None
                self.judging += time.perf_counter() - began

        def _on_step(self):
            return self.passed_at is None

    def annealed(name):
        return lambda left: settings[name] * (1 - (1 - settings["anneal_to"]) * (1 - max(left, 0)))

    torch.set_num_threads(1)
    names = {"n_steps": "rollout_steps", "n_epochs": "epochs", "gamma": "discount", "ent_coef": "entropy_bonus"}
    names |= {"vf_coef": "value_weight", "batch_size": "batch_size", "gae_lambda": "gae_lambda"}
    model = PPO(
        "MlpPolicy",
        make_vec_env(make, settings["carts"], seed * settings["carts"]),
        learning_rate=annealed("learning_rate"),
        clip_range=annealed("clip"),
        policy_kwargs={"net_arch": [settings["hidden_size"]] * 2},
        seed=seed,
        device="cpu",
        **{theirs: settings[ours] for theirs, ours in names.items()},
    )
    began = time.perf_counter()
    model.learn(steps, callback=(validation := Validate()))
    learning = time.perf_counter() - began - validation.judging
    solved_at = validation.passed_at if judged(100, 2 * 10**6 + seed) >= 400 else None
    return {"seconds": time.perf_counter() - began, "learning": learning, "steps": solved_at}


def compiled_seconds(function, repeats):
    """The first call of a JAX function, which compiles, then the median of the later ones."""
    import jax

    seconds = []
    for seed in range(repeats + 1):
        began = time.perf_counter()
        result = jax.block_until_ready(function(jax.random.PRNGKey(seed)))
        seconds.append(time.perf_counter() - began)
    return {"cold": seconds[0], "seconds": float(np.median(seconds[1:] or seconds))}, result


def rejax_ppo(repeats):
    """The zoo recipe, less the annealing that rejax lacks, and with no evaluation."""
    import jax
    from rejax import PPO

    ppo = PPO.create(
        env="CartPole-v1",
        total_timesteps=100_000,
        eval_freq=100_000,
        skip_initial_evaluation=True,
        num_envs=8,
        num_steps=32,
        num_epochs=20,
        num_minibatches=1,
        learning_rate=1e-3,
        gamma=0.98,
        gae_lambda=0.8,
        clip_eps=0.2,
        ent_coef=0.0,
        vf_coef=0.5,
        max_grad_norm=0.5,
        agent_kwargs={"hidden_layer_sizes": (64, 64), "activation": "tanh"},
    ).replace(eval_callback=lambda *_: 0)
    return compiled_seconds(jax.jit(ppo.train), repeats)[0]


def gymnax_rollouts(weights, carts, repeats):
    """Steps a second of a linear rule, on `carts` carts for 500 steps."""
    import gymnax
    import jax

    env, params = gymnax.make("CartPole-v1")

    def episode(key):
        def step(carry, _):
            observation, state = carry
            action = (observation @ np.float32(weights) >= 0).astype(int)
            # `step_env` leaves out the automatic reset, which ours does not do either.
            observation, state, reward, *_ = env.step_env(key, state, action, params)
            return (observation, state), reward

        return jax.lax.scan(step, env.reset(key, params), length=500)[1].sum()

    play = jax.jit(lambda key: jax.vmap(episode)(jax.random.split(key, carts)))
    timing, returns = compiled_seconds(play, repeats)
    return {"rate": float(returns.sum()) / timing["seconds"]}


def zoo_search(trials, folder):
    """Runs a minute of RL Zoo's own Optuna search, held to its CartPole recipe but for the rate."""
    import torch
    from rl_zoo3 import exp_manager
    from rl_zoo3.train import train

    torch.set_num_threads(1)
    exp_manager.HYPERPARAMS_SAMPLER["ppo"] = lambda trial, *_: {
        "learning_rate": trial.suggest_float("learning_rate", 1e-5, 1, log=True)
    }
    arguments = f"--algo ppo --env CartPole-v1 -optimize --n-trials {trials} --pruner none --no-optim-plots -f"
    sys.argv[1:] = [*arguments.split(), folder]
    began = time.perf_counter()
    train()
    return 60 * trials / (time.perf_counter() - began)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
