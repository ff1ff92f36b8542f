"""Workers, seeds, steps and sweeps as they grow. Usage: python -m benchmarks.scaling"""

import os
import subprocess
import time
from functools import partial

import cartpole_core as lab
from cartpole_core.jobs.pool import shared_pool
from cartpole_core.jobs.setups import make_recipe
from cartpole_core.jobs.side_processes import side_processes
from cartpole_core.store import open_store
from cartpole_core.sweeps.plan import make_plan
from cartpole_core.sweeps.running import start_sweep
from tests.harness import COMMAND, ROOT, print_table, temporary_home, wait_until, wall_seconds

RATES = [0.002, 0.003, 0.005, 0.007, 0.01, 0.02, 0.03, 0.05, 0.07, 0.1]
DISCOUNTS = [0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995, 1]


def workers():
    """The best of three. One worker is always a thread, which is its quickest form."""
    rows, sides = [], side_processes
    sides.start()
    wait_until(lambda: len(sides.started) > 1 and all(each.is_usable for each in sides.started))
    started = sides.started

    def seconds(agent, seeds, workers, is_aside):
        sides.started = started if is_aside else []
        return wall_seconds(partial(lab.train, agent, seeds=seeds, workers=workers))

    for agent, seeds in (("ppo", 60), ("dqn", 20), ("reinforce", 60), ("q-table", 200), ("hill-climb", 600)):
        lab.train(agent, seeds=1)
        tries = [[seconds(agent, seeds, *way) for way in ((1, False), (2, False), (2, True))] for _ in range(3)]
        one, *two = map(min, zip(*tries, strict=True))
        rows.append([f"{agent}, {seeds} seeds", f"{one:.2f} s", *(f"{each:.2f} s ({one / each:.2f}×)" for each in two)])
    print_table(["work", "1 worker", "2, as threads", "2, with side processes"], rows)


def commands():
    """With the side processes' start, and the time that is lost before it."""
    rows = []
    for arguments in ("q-table --seeds 200", "q-table --seeds 1000", "hill-climb --seeds 1000 --steps 500000"):
        one, two = (cost("train", *arguments.split(), "--workers", workers)[0] for workers in (1, 2))
        rows.append([f"train {arguments}", one, two])
    print_table(["command", "1 worker", "2 workers"], rows)


def cost(*arguments):
    """A command's seconds, peak megabytes, and the bytes that it added to a new store."""
    with temporary_home() as home:
        began = time.perf_counter()
        process = subprocess.Popen([*COMMAND, *map(str, arguments), "--json"], cwd=ROOT, stdout=subprocess.DEVNULL)
        usage = os.wait4(process.pid, 0)[2]
        seconds, database = time.perf_counter() - began, open_store().database
        database.close()
        return (
            f"{seconds:.1f} s",
            f"{usage.ru_maxrss / 1000:.0f} MB",
            f"{(home / 'lab.sqlite').stat().st_size / 1e6:.2f} MB",
        )


def sizes():
    rows = [[f"ppo, {seeds:,} seeds", *cost("train", "ppo", "--seeds", seeds)] for seeds in (10, 100, 1000)]
    for steps in (10**5, 10**6, 10**7):
        rows.append([f"ppo, 2 seeds, {steps:,} steps", *cost("train", "ppo", "--seeds", 2, "--steps", steps)])
    grid = [
        "--grid",
        f"learning_rate={','.join(map(str, RATES))}",
        "--grid",
        f"discount={','.join(map(str, DISCOUNTS))}",
    ]
    for seeds in (10, 100):
        rows.append(
            [
                f"sweep of {100 * seeds:,} short runs",
                *cost("sweep", "reinforce", *grid, "--seeds", seeds, "--steps", 10_000),
            ]
        )
    print_table(["command", "time", "peak memory", "store"], rows)


def sweep():
    recipe = make_recipe("reinforce")
    lab.train("reinforce", seeds=1)
    began = time.perf_counter()
    job = start_sweep(recipe, make_plan(recipe, range(10), {"learning_rate": RATES, "discount": DISCOUNTS}))
    wait_until(lambda: open_store().sweeps.run_count(job.id) >= 10)
    first = time.perf_counter() - began
    job.wait()
    seconds, runs = (
        time.perf_counter() - began,
        [run for cell in open_store().sweeps.results(job.id).values() for run in cell],
    )
    own = sum(run.seconds for run in runs) / shared_pool().workers
    with open_store().database.reading() as db:
        stored = db.execute("SELECT sum(pgsize) FROM dbstat WHERE name LIKE 'sweep%'").fetchone()[0]
    row = [
        f"{len(runs):,}",
        f"{seconds:.1f} s",
        f"{seconds / own:.3f}×",
        f"{first:.2f} s",
        f"{stored / len(runs):.0f} bytes",
    ]
    print_table(["runs of a 10×10 grid", "time", "against their own time", "first whole cell", "store for each"], [row])


if __name__ == "__main__":
    with temporary_home():
        sizes()  # first, since a child's peak memory starts out as its parent's
        commands()
        sweep()
        workers()
