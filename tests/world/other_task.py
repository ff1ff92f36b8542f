"""Changes only `world/`, to a task that pays 2 a step and whose goal is to lean right. Run it without the JIT."""

import numpy as np

from cartpole_core.world import cartpole, task

cartpole.reward = lambda world, state, action, next_state: 2.0
cartpole.on_goal = lambda world, state: state[2] > 0
task.TASKS["v0"] = task.Rules(max_steps=30, pass_mark=10, best_score=25, best_reward=2.0)


def main():
    from cartpole_core.agents.registry import BUILT_IN
    from cartpole_core.analysis.replays import Start, replay, scores_of
    from cartpole_core.analysis.step_table import step_table
    from cartpole_core.experiments import judging
    from cartpole_core.experiments.run import run_to_end
    from cartpole_core.jobs.setups import make_recipe
    from cartpole_core.policies.forms import from_bytes, linear_rule, to_bytes
    from cartpole_core.policies.scores import values

    judging.VALIDATION_EPISODES = judging.TEST_EPISODES = 2  # Plain Python is slow.
    for key in BUILT_IN:
        run = run_to_end(make_recipe(key, task="v0", steps=100), 0)
        episodes = np.concatenate(run.episodes)
        assert run.result.error is None, (key, run.result.error)
        assert key == "ppo" or np.array_equal(episodes["return"].cumsum(), 2 * episodes["step"]), key
        assert (episodes["score"] <= episodes["return"] / 2).all(), key
        assert episodes["score"].sum() < episodes["return"].sum() / 2, key
        assert (run.result.best_return, run.result.luckiest_score) == (max(episodes["return"]), max(episodes["score"]))

    rule, other = linear_rule([0.1, 0.3, 3, 1, 0]), task.Task("v0")
    episode = replay(to_bytes(rule), other, start := Start(0, episodes=2))
    assert 0 < episode.score == (episode.states[1:, 2] > 0).sum() == scores_of(to_bytes(rule), other, start)[0] < 30
    assert (episode.length, step_table(rule, episode)["Return so far"][-2]) == (30, 60)
    assert judging.validation_mark(other) == 0.99 * 25

    # With no discount, a step is worth just its reward.
    for key, settings in {
        "q-table": {"optimism": 0, "learning_rate": 1},
        "dqn": {"optimism": 0, "depth": 0, "batch_size": 4, "learning_rate": 0.05, "learning_starts": 1},
        "ppo": {"depth": 0, "carts": 1, "rollout_steps": 10, "learning_rate": 0.05},
    }.items():
        run = run_to_end(make_recipe(key, None, settings | {"discount": 0}, "v0", steps=500), 0, keep_policies=True)
        value = values(from_bytes(run.policies[run.checkpoints[-1].step]), np.zeros((1, 4)))[0]
        assert abs(value - 2) < 0.3, (key, value)


if __name__ == "__main__":
    main()
