"""Every learner's defaults on the tasks with a goal, on seeds that none was tuned on. python -m benchmarks.tasks"""

from statistics import median

import cartpole_core as lab
from benchmarks.notes import LEARNERS
from benchmarks.reliability import FIRST_SEED
from cartpole_core.analysis.verdict import as_text, verdict_of
from tests.harness import print_table, temporary_home, wall_seconds

TASKS = ("park", "swing-up")


def row(task, agent):
    experiment = lab.train(agent, task=task, seed=FIRST_SEED, seeds=100)
    verdict, seconds = verdict_of(experiment), median(run.seconds for run in experiment.runs)
    figures = verdict.solved, verdict.last_passed, as_text(verdict.test_mean, 0), as_text(verdict.steps_to_solve, 0)
    return [task, agent, *figures, f"{1000 * seconds:.0f} ms"]


def main():
    header = ["task", "agent", "solved", "final policy passes", "test mean", "median steps to solve", "a whole run"]
    print_table(header, [row(task, agent) for task in TASKS for agent in LEARNERS])
    for agent in ("ppo", "dqn"):
        seconds = wall_seconds(lambda agent=agent: lab.train(agent, task="swing-up", seed=FIRST_SEED))
        print(f"Ten seeds of {agent} on swing-up take {seconds:.1f} s.")


if __name__ == "__main__":
    with temporary_home():
        main()
