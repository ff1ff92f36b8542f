import itertools
import os
import shutil
import subprocess
import sys
import threading
import time
from multiprocessing.connection import AuthenticationError, Client
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import cartpole_core as lab
from cartpole_core.agents.registry import BUILT_IN
from cartpole_core.experiments.run import Run
from cartpole_core.experiments.versions import current_versions
from cartpole_core.jobs import placed_run, side_processes, training
from cartpole_core.jobs.pool import Pool
from cartpole_core.jobs.setups import make_recipe
from tests.harness import ROOT, wait_until
from tests.helpers import fingerprint, runs_held_aside, timeless, write_agent

ENDLESS = 50_000_000


@pytest.fixture
def sides(monkeypatch):
    """One, which has not been started."""
    monkeypatch.setattr(side_processes, "CORES", 2)
    monkeypatch.setattr(side_processes, "MOST_PROCESSES", 1)
    monkeypatch.setattr(placed_run, "side_processes", made := side_processes.SideProcesses())
    yield made
    for each in made.started:
        each.close()


def started(sides):
    sides.start()
    return wait_until(sides.least_busy)


def test_a_side_process_gives_the_same_runs_as_a_thread(sides, monkeypatch):
    here = {agent: fingerprint(lab.train(agent, seeds=2, steps=4000)) for agent in BUILT_IN}
    swept = lab.sweep("cem", grid={"population": [10, 20]}, seeds=2, steps=2000)
    started(sides)
    monkeypatch.delattr(Run, "advance")
    assert {agent: fingerprint(lab.train(agent, seeds=2, steps=4000)) for agent in BUILT_IN} == here
    assert fingerprint(lab.resume(lab.train("ppo", seeds=2, steps=2000), steps=4000)) == here["ppo"]
    again = lab.sweep("cem", grid={"population": [10, 20]}, seeds=2, steps=2000)
    assert timeless(again) == timeless(swept)


def test_its_runs_are_stopped_and_tested_and_none_is_left_behind(sides):
    side = started(sides)
    for end in (lab.stop, lambda key: lab.delete(key, erase=True)):
        job = lab.start("cem", seeds=3, steps=ENDLESS)
        wait_until(lambda job=job: all(run.steps for run in lab.load(job.id).runs))
        end(job.id)
        assert job.wait(30)
        wait_until(lambda: side.call(runs_held_aside) == 0)
    assert all(run.status == "stopped" and run.test_mean for run in lab.library()[0].runs)


def test_its_death_interrupts_the_experiment_and_loses_nothing(sides):
    side, job = started(sides), training.start(make_recipe("cem", steps=20_000), range(2), watch=True)
    wait_until(lambda: all(run.steps for run in lab.load(job.id).runs))
    side.process.kill()
    with pytest.raises(lab.LabError, match="Resume it"):
        job.wait()
    assert [run.status for run in lab.load(job.id).runs] == ["interrupted"] * 2
    assert fingerprint(lab.resume(job.id)) == fingerprint(lab.train("cem", steps=20_000, seeds=2))


def test_a_pure_function_is_computed_here_when_it_cannot_be_there(sides):
    assert sides.compute(os.getpid) == os.getpid()
    side = started(sides)
    assert sides.compute(os.getpid) == side.process.pid
    side.process.kill()
    side.process.wait()
    assert sides.compute(os.getpid) == os.getpid()


def test_one_that_has_read_other_code_is_not_used(sides, monkeypatch, tmp_path):
    copy = shutil.copytree(ROOT / "cartpole_core", tmp_path / "cartpole_core")
    with (copy / "experiments" / "run.py").open("a") as file:
        file.write("# edited\n")
    monkeypatch.setattr("cartpole_core.program.__file__", str(copy / "program.py"))
    sides.start()
    wait_until(lambda: sides.started and (sides.started[0].process.poll() == 0 or sides.least_busy()))
    assert sides.least_busy() is None


def test_an_agents_version_is_of_the_code_that_runs_and_not_of_a_later_edit(monkeypatch):
    before = current_versions("cem")
    monkeypatch.setattr(Path, "read_bytes", lambda _: b"edited")
    assert current_versions("cem") == before


@pytest.mark.parametrize(
    ("agent", "seeds", "is_worth_it"), [("cem", 20, False), ("cem", 23, False), ("cem", 60, True), ("mine", 14, False)]
)
def test_they_start_if_the_runs_to_come_would_lose_more_time(sides, monkeypatch, home, agent, seeds, is_worth_it):
    write_agent(home, "yield linear([0, 0, 1, 0])")
    monkeypatch.setattr(placed_run, "START_SECONDS", 10 if agent == "cem" else 1)
    monkeypatch.setattr(placed_run, "work_clock", itertools.count().__next__)  # Each turn loses a second.
    monkeypatch.setattr("cartpole_core.jobs.stored_job.TURN_SECONDS", 60)
    monkeypatch.setattr(sides, "start", (asked := threading.Event()).set)
    lab.train(agent, seeds=seeds, steps=300, workers=1)
    assert asked.is_set() == is_worth_it


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_leaves_them_alone_and_they_end_with_a_killed_lab():
    script = f"""
import os, sys, time
import {side_processes.__name__} as module
module.CORES, module.MOST_PROCESSES, sides = 2, 1, module.side_processes
sides.start()
while not sides.least_busy():
    time.sleep(0.02)
print(sides.compute(os.getpid), flush=True)
if not os.fork():
    os._exit(sides.compute(os.getpid) != os.getpid())
print(os.wait()[1], flush=True)
sys.stdin.read()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, **pipes) as process:
        side = psutil.Process(int(process.stdout.readline()))
        assert int(process.stdout.readline()) == 0
        process.kill()
    wait_until(lambda: not side.is_running() or side.status() == psutil.STATUS_ZOMBIE)


def test_an_error_in_a_call_costs_only_that_call(sides):
    side = started(sides)
    with pytest.raises(ValueError, match="invalid literal"):
        sides.compute(int, "no number")
    assert sides.compute(os.getpid) == side.process.pid


def test_one_that_died_while_idle_costs_no_experiment(sides):
    side = started(sides)
    side.process.kill()
    side.process.wait()
    assert lab.train("cem", seeds=2, steps=500).status == "finished"


def test_a_caller_without_the_key_is_refused_and_others_are_still_served(sides):
    side = started(sides)
    with pytest.raises(AuthenticationError):
        Client(side._address, authkey=b"another")
    answers = []
    threading.Thread(target=lambda: answers.append(side.call(os.getpid)), daemon=True).start()
    assert wait_until(lambda: answers, seconds=20) == [side.process.pid]


def test_a_turn_that_ends_while_its_job_does_is_closed_once(monkeypatch):
    """One run is mid-turn when the job ends, and finishes that turn while the other is being closed."""
    is_in_turn, is_closing, closed, take_turn = threading.Event(), threading.Event(), [], placed_run.PlacedRun.take_turn

    def linger(run, turn):
        if run.steps and not is_in_turn.is_set():
            is_in_turn.set()
            is_closing.wait(60)
        return take_turn(run, turn)

    monkeypatch.setattr(placed_run.PlacedRun, "take_turn", linger)
    monkeypatch.setattr(
        placed_run.PlacedRun, "close", lambda run: (closed.append(run), is_closing.set(), time.sleep(0.5))
    )
    job = training.start(make_recipe("cem", steps=ENDLESS), range(2), pool=(pool := Pool(1)))
    assert is_in_turn.wait(60)
    job._slots.sort(key=lambda slot: not slot.is_busy)
    pool.close()
    assert job.wait(30)
    wait_until(lambda: len(closed) == 2, seconds=10)
    assert closed[0] is not closed[1]


def test_idle_processes_are_chosen_in_turn_and_before_a_busy_one(sides):
    made = [SimpleNamespace(is_usable=True, calls=calls, last_chosen=0, close=int) for calls in ([], [1], [])]
    sides.started = made
    assert [id(sides.least_busy()) for _ in range(4)] == [id(made[0]), id(made[2])] * 2
