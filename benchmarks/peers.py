"""Ours and the peers side by side on one core. Usage: python -m benchmarks.peers PEERS_PYTHON [PART ...]"""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import numpy as np

import cartpole_core as lab
from cartpole_core.agents.registry import get_agent
from cartpole_core.analysis.untrained import first_policy
from cartpole_core.experiments.judging import CHECKPOINT_STEPS
from cartpole_core.experiments.run import run_to_end
from cartpole_core.experiments.streams import TRAINING, stream
from cartpole_core.jobs.setups import make_recipe
from cartpole_core.nn.blas import one_blas_thread
from cartpole_core.policies.forms import from_bytes
from cartpole_core.policies.rollout import episode_scores
from cartpole_core.settings import build
from cartpole_core.world.task import Task
from tests.harness import ROOT, print_table, run_command, temporary_home, wall_seconds

ZOO = {"ppo": {"steps": 100_000, "hidden_size": 64}, "dqn": {"steps": 50_000, "hidden_size": 256}}
# The tests take the narrow DQN, since ten seeds of the wide one take over a minute.
AGREEMENTS = [("ppo", 64), ("dqn", 64), ("dqn", 256)]
SEEDS = range(9000, 9010)  # No default was tuned on these.
RULE = [0.1, 0.3, 3.0, 1.0]


def peer(function, **arguments):
    command = [sys.argv[1], ROOT / "benchmarks" / "peer_side.py", function, json.dumps(arguments)]
    return json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL).splitlines()[-1])


def our_runs(agent, seeds, **options):
    recipe = make_recipe(agent, **options)
    run_to_end(make_recipe(agent, steps=2000), 0)
    return [run_to_end(recipe, seed, keep_policies=True).result for seed in seeds]


def returns_at_five_steps(agent, steps, returns):
    """Stable-Baselines3's own measure: the mean of the last 100 episodes."""
    marks = [ZOO[agent]["steps"] * fifth // 5 for fifth in range(1, 6)]
    return {str(mark): round(float(np.mean(returns[steps <= mark][-100:])), 2) for mark in marks}


def agreement_with_sb3(agent, width, reference):
    """For each step: our mean over 10 seeds, theirs, and how many standard errors lie between."""

    def measure(seed):
        episodes = np.concatenate(run_to_end(make_recipe(agent, "zoo", {"hidden_size": width}), seed).episodes)
        return returns_at_five_steps(agent, episodes["step"], episodes["return"])

    with ThreadPoolExecutor(2) as threads:
        measured = list(threads.map(measure, range(10)))
    for step in reference[0]:
        ours, theirs = (np.array([each[step] for each in side]) for side in (measured, reference))
        error = math.sqrt(ours.var(ddof=1) / len(ours) + theirs.var(ddof=1) / len(theirs))
        yield step, ours.mean(), theirs.mean(), abs(ours.mean() - theirs.mean()) / error


def agreement():
    """Also rewrites the reference that the tests hold us to."""
    reference = {}
    for agent, width in AGREEMENTS:
        options = ZOO[agent] | {"algorithm": agent, "hidden_size": width}
        runs = [np.array(peer("sb3_train", seed=seed, **options)["episodes"]) for seed in range(10)]
        theirs = reference[f"{agent} {width}"] = [returns_at_five_steps(agent, *run.T) for run in runs]
        rows = [
            [step, f"{a:.1f}", f"{b:.1f}", f"{gap:.1f}"] for step, a, b, gap in agreement_with_sb3(agent, width, theirs)
        ]
        print_table([f"{agent} zoo {width}×{width}, step", "ours", "Stable-Baselines3", "standard errors apart"], rows)
    (ROOT / "tests/fixtures/sb3_returns.json").write_text(json.dumps(reference) + "\n")


@one_blas_thread()
def learning_seconds(recipe, steps, seed):
    """The agent's generator alone, as the peers are timed without any evaluation."""
    learner, rng = get_agent(recipe.agent), np.random.default_rng(stream(seed, TRAINING))
    began = time.perf_counter()
    learning = learner.learn(build(learner.settings, recipe.settings), recipe.practice, rng)
    next(progress for progress in learning if progress and progress.steps >= steps)
    return time.perf_counter() - began


def speed():
    rows, narrow = [], {"hidden_size": 64}
    for agent, steps in (("ppo", 100_000), ("dqn", 50_000)):
        whole = median(run.seconds for run in our_runs(agent, SEEDS[:7], preset="zoo", settings=narrow))
        ours = median(learning_seconds(make_recipe(agent, "zoo", narrow), steps, seed) for seed in SEEDS[:7])
        theirs = {"rejax": peer("rejax_ppo", repeats=7)["seconds"]} if agent == "ppo" else {}
        theirs["Stable-Baselines3"] = peer("sb3_train", algorithm=agent, seed=0, steps=steps, **narrow)["seconds"]
        for name, each in theirs.items():
            ratio = f"{each / ours:.2f}× ({each / whole:.2f}×)"
            rows.append([f"{agent} zoo 64×64", f"{ours:.3f} s ({whole:.3f} s)", f"{name} {each:.2f} s", ratio])

    def our_rate(carts):
        began = time.perf_counter()
        return episode_scores(lab.linear(RULE), Task(), np.random.SeedSequence(0), carts).sum() / (
            time.perf_counter() - began
        )

    sizes = (256, 512, 1024, 4096)  # Each side gets its best.
    ours = max(median(our_rate(carts) for _ in range(21)) for carts in sizes)
    gymnax = max(peer("gymnax_rollouts", weights=RULE, carts=carts, repeats=21)["rate"] for carts in sizes)
    rows.append(
        ["linear rollouts", f"{ours / 1e6:.0f}M steps/s", f"gymnax {gymnax / 1e6:.0f}M", f"{ours / gymnax:.2f}×"]
    )
    print_table(["work", "ours (with validation and test)", "peer", "ratio"], rows)


def solving_rows(name, runs, found):
    ours = [(run.seconds, run.steps) if run.solved else (math.inf, math.inf) for run in runs]
    theirs = [(math.inf, math.inf) if run["steps"] is None else (run["seconds"], run["steps"]) for run in found]
    solved = " and ".join(f"{sum(math.isfinite(steps) for _, steps in side)}" for side in (ours, theirs))
    for place, unit in enumerate(("seconds", "steps")):
        a, b = (median(run[place] for run in side) for side in (ours, theirs))
        yield [f"{name}, median {unit}", f"{a:,.6g}", f"{b:,.6g}", f"{b / a:.1f}×", f"{solved} of {len(SEEDS)}"]


def solving():
    rows = []
    for agent in ZOO:
        rule = {"checkpoints": CHECKPOINT_STEPS, "judge": make_recipe(agent).judge}
        found = [peer("sb3_solve", algorithm=agent, seed=seed, **rule, **ZOO[agent]) for seed in SEEDS]
        rows += solving_rows(agent, our_runs(agent, SEEDS, until_solved=True), found)
    print_table(["to solve v1", "our defaults", "Stable-Baselines3 zoo", "ratio", "solved"], rows)


def swinging():
    recipe = make_recipe("ppo", task="swing-up")
    shared = {"steps": recipe.budget, "checkpoints": CHECKPOINT_STEPS, "settings": recipe.settings}
    shared["input_scale"] = from_bytes(first_policy(recipe, 0)).input_scale.tolist()
    found = [peer("sb3_swing_up", seed=seed, **shared) for seed in SEEDS]
    runs = our_runs("ppo", SEEDS, task="swing-up", until_solved=True)
    unjudged = [run._replace(seconds=learning_seconds(recipe, run.steps, run.seed)) for run in runs]
    learning, _ = solving_rows("learning alone", unjudged, [run | {"seconds": run["learning"]} for run in found])
    rows = [learning, *solving_rows("with judging", runs, found)]
    print_table(["to swing up", "ours", "Stable-Baselines3", "ratio", "solved"], rows)


def cold():
    """From the command to the result, with nothing compiled and then with the cache."""
    rows = []
    for arguments in ("rule", "hill-climb", "q-table", "reinforce", "dqn", "ppo --preset zoo"):
        with tempfile.TemporaryDirectory() as cache:
            options = {"env": os.environ | {"XDG_CACHE_HOME": cache}, "check": True}
            words = ["train", *arguments.split(), "--seeds", 1, "--json"]
            times = [wall_seconds(lambda: run_command(*words, **options)) for _ in range(2)]  # noqa: B023
        rows.append([f"train {arguments}", *(f"{each:.1f} s" for each in times)])
    rows.append(["rejax PPO", f"{wall_seconds(lambda: peer('rejax_ppo', repeats=0)):.1f} s", "the same"])
    sb3 = wall_seconds(lambda: peer("sb3_train", algorithm="ppo", seed=0, **ZOO["ppo"]))
    print_table(
        ["one seed, whole process", "first time", "later"],
        [*rows, ["Stable-Baselines3 PPO", f"{sb3:.1f} s", "the same"]],
    )


def search():
    """Both search the learning rate of the zoo recipe, one seed a trial, with nothing pruned."""
    with tempfile.TemporaryDirectory() as folder:
        theirs = peer("zoo_search", trials=4, folder=str(Path(folder)))
    began = time.perf_counter()
    document = lab.sweep("ppo", preset="zoo", trials=30, over={"learning_rate": None}, seeds=1, workers=1)
    runs = sum(len(cell["runs"]) for cell in document["cells"] + document["confirmation"])
    ours = 60 * runs / (time.perf_counter() - began)
    print_table(
        ["search", "ours", "RL Zoo", "ratio"],
        [["runs a minute", f"{ours:.1f}", f"{theirs:.2f}", f"{ours / theirs:.1f}×"]],
    )


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # Children inherit it.
    parts = {part.__name__: part for part in (speed, solving, swinging, cold, search, agreement)}
    with temporary_home():
        for name in sys.argv[2:] or parts:
            parts[name]()
