"""How often each note shows on healthy experiments, and on ones broken on purpose. python -m benchmarks.notes"""

import cartpole_core as lab
from cartpole_core.agents.registry import BUILT_IN
from cartpole_core.analysis.notes import notes_on
from cartpole_core.store import open_store
from tests.harness import print_table, temporary_home

LEARNERS = [key for key, agent in BUILT_IN.items() if agent.fixed_policy is None]
BROKEN = {
    "untrained": ("ppo", {"steps": 500}),
    "judges-disagree": ("ppo", {"settings": {"learning_rate": 1e-5}, "steps": 10_000}),
    "collapsed": ("ppo", {"settings": {"clip": 10, "epochs": 20, "learning_rate": 0.03, "anneal_to": 1}}),
    "reward-misleads": ("ppo", {"task": "park", "reward": {"on_goal": 0, "distance": -2}, "steps": 30_000}),
    "never-improved": ("reinforce", {"settings": {"learning_rate": 1e-5}, "steps": 30_000}),
    "overvalued": ("dqn", {"preset": "zoo", "settings": {"use_target": False, "hidden_size": 32}, "steps": 8_000}),
    "still-improving": (
        "ppo",
        {"preset": "zoo", "settings": {"learning_rate": 1e-4, "hidden_size": 16}, "steps": 12_000},
    ),
    "drifts": ("q-table", {"settings": {"position_bins": 1, "velocity_bins": 1}, "physics": {"track_limit": 0.2}}),
}


def note_keys(agent, seed, seeds, **options):
    experiment = lab.train(agent, seed=seed, seeds=seeds, **options)
    return {note.key for note in notes_on(open_store().experiments.history(experiment.id))}


def main():
    with temporary_home():
        tens = [note_keys(agent, 50_000 + 10 * trial, 10) for agent in LEARNERS for trial in range(10)]
        ones = [note_keys(agent, 60_000 + trial, 1) for agent in LEARNERS for trial in range(100)]
        rows = []
        for key, (agent, options) in BROKEN.items():
            broken = [note_keys(agent, 70_000 + 10 * trial, 10, **options) for trial in range(10)]
            rows.append(
                [key, *(f"{sum(key in keys for keys in each)} of {len(each)}" for each in (tens, ones, broken))]
            )
    print_table(["note", "healthy, 10 seeds", "healthy, 1 seed", "broken on purpose, 10 seeds"], rows)


if __name__ == "__main__":
    main()
