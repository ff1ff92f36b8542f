"""Every learner's defaults on 100 seeds that none was tuned on. Usage: python -m benchmarks.reliability"""

from statistics import median

import cartpole_core as lab
from benchmarks.notes import LEARNERS
from cartpole_core.analysis.verdict import as_text, verdict_of
from tests.harness import print_table, temporary_home

FIRST_SEED = 5000


def main():
    rows = []
    for agent in LEARNERS:
        experiment = lab.train(agent, seed=FIRST_SEED, seeds=100, workers=1)
        verdict, seconds = verdict_of(experiment), median(run.seconds for run in experiment.runs)
        rows.append(
            [agent, verdict.solved, verdict.last_passed, as_text(verdict.steps_to_solve, 0), f"{1000 * seconds:.0f} ms"]
        )
    print_table(["agent", "solved", "final policy passes", "median steps to solve", "a whole run"], rows)
    textbook = lab.train("dqn", preset="textbook", task="v0", seed=FIRST_SEED, seeds=100)
    print(f"dqn's preset textbook solved v0 on {textbook.solved}; final policy: {verdict_of(textbook).last_passed}")
    runs = lab.train("model-lqr", seed=FIRST_SEED, seeds=100, until_solved=True).runs
    within = [sum(run.solved and run.episodes <= most for run in runs) for most in (1, 3)]
    print("model-lqr solved after one episode: {}; within three: {}".format(*within))


if __name__ == "__main__":
    with temporary_home():
        main()
