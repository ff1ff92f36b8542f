"""How often `check-agent` is right, and how long it takes. Usage: python -m benchmarks.exercises [CHECKS]"""

import sys
from statistics import median

from cartpole_core.agents.registry import new_agent
from cartpole_core.agents.yours.exercises import EXERCISES
from tests.course.mistakes import MISTAKES, plant
from tests.harness import print_table, run_command, temporary_home, wall_seconds


def check(twin, mistake=None, trial=0):
    """Whether it passed, and the command's seconds. A comment makes it another file, which draws other seeds."""
    with temporary_home():
        path, statuses = new_agent("mine", twin), []
        path.write_text(f"{path.read_text('utf-8')}# Check {trial}\n", "utf-8")
        if mistake:
            plant(path, mistake)
        seconds = wall_seconds(lambda: statuses.append(run_command("check-agent", "mine").returncode))
    assert statuses[0] in (0, 1)
    return not statuses[0], seconds


def main(checks=20):
    rows = []
    for twin in EXERCISES:
        passes, seconds = zip(*(check(twin, trial=trial) for trial in range(checks)), strict=True)
        rows.append([twin, f"{sum(passes)} of {checks}", f"{median(seconds):.1f} s", f"{max(seconds):.1f} s"])
    print_table(["the right solution of", "passes", "median", "worst"], rows)
    missed = [name for name, (twin, *_) in MISTAKES.items() if check(twin, name)[0]]
    print(f"Of {len(MISTAKES)} planted mistakes it missed {len(missed)}.", *missed)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
