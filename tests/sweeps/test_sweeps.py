import csv
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import pytest

import cartpole_core as lab
from cartpole_core.agents.registry import BUILT_IN, get_agent
from cartpole_core.experiments.cells import score_of
from cartpole_core.experiments.records import Checkpoint, RunResult, Update
from cartpole_core.jobs.setups import make_recipe, save_preset
from cartpole_core.store import open_store
from cartpole_core.sweeps.outcome import sweep_document
from cartpole_core.sweeps.plan import make_plan
from cartpole_core.sweeps.running import estimate_seconds, start_sweep
from cartpole_core.sweeps.search import importances
from tests.harness import ROOT, free_port, wait_until
from tests.helpers import timeless

GRID = {"learning_rate": [0.001, 0.003, 0.01, 0.03, 0.1]}


def test_a_grids_runs_are_the_runs_of_train(cli):
    document = cli.json(
        "sweep", "cem", "--grid", "population=5,20", "--grid", "pole_length=1,3", "--seeds", 3, "--steps", 4000
    )
    assert [tuple(cell["values"].values()) for cell in document["cells"]] == [(5, 1), (5, 3), (20, 1), (20, 3)]
    assert [each.id for each in lab.library()] == [document["id"]]
    assert cli.json("show", document["id"]) == document
    alone = lab.train("cem", settings={"population": 5}, physics={"pole_length": 3}, seeds=3, steps=4000)
    assert timeless(document)[1][1] == [run._replace(seconds=0)._asdict() for run in alone.runs]


def test_the_objectives_worked_by_hand():
    checkpoints = [Checkpoint(step, 0, 0, score, {}, False) for step, score in ((0, 0), (100, 500), (200, 300))]
    score = score_of(make_recipe("cem", steps=400), Update(RunResult(0, "finished"), checkpoints=checkpoints))
    assert score == (100, 500, (250 * 100 + 400 * 100 + 300 * 200) / 400, False)
    assert score_of(make_recipe("cem"), Update(RunResult(0, "failed"), checkpoints=checkpoints)) == (None, 0, 0, True)


@pytest.mark.parametrize("objective", ["area", "pass-share", "steps-to-pass", "best-score"])
@pytest.mark.slow
def test_a_real_winner_holds_on_fresh_seeds(objective):
    grid = {"learning_rate": [2e-5, 0.03]}
    document = lab.sweep("reinforce", settings={"learning_rate": 1e-5}, grid=grid, steps=20_000, objective=objective)
    assert (document["winner"]["values"], document["winner"]["holds"]) == ({"learning_rate": 0.03}, True)
    assert [cell["stage"] for cell in document["confirmation"]] == ["start", "finalist", "finalist"]
    assert all(run["seed"] >= 10 for cell in document["confirmation"] for run in cell["runs"])


def test_a_lucky_winner_is_not_believed():
    document = lab.sweep("cem", grid={"first_spread": [0.98, 0.99, 1.01, 1.02]}, steps=5000, seeds=3)
    assert not document["winner"]["holds"]
    assert "starting settings" in document["sentence"]


def test_invalid_and_diverging_cells_are_marked_and_the_sweep_goes_on(cli, tmp_path, monkeypatch):
    document = cli.json("sweep", "cem", "--grid", "population=4,0,=1+1", "--seeds", 2, "--steps", 1000)
    assert [(len(cell["runs"]), bool(cell["error"])) for cell in document["cells"]] == [
        (2, False),
        (0, True),
        (0, True),
    ]
    cli.text("export", document["id"], tmp_path / "sweep.csv")
    with (tmp_path / "sweep.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["status"] for row in rows[:4]] == ["finished", "finished", "invalid", "invalid"]
    assert all(bool(row["test_mean"]) == (row["stage"] != "search") for row in rows)

    agent = get_agent("cem")

    def learn(settings, *rest):
        for progress in agent.learn(settings, *rest):
            yield progress._replace(diagnostics={"spread": float("inf" if settings.population == 5 else 1)})

    monkeypatch.setitem(BUILT_IN, "cem", replace(agent, learn=learn))
    document = lab.sweep("cem", grid={"population": [5, 6]}, seeds=2, steps=1000)
    assert [[run["status"] for run in cell["runs"]] for cell in document["cells"]] == [["failed"] * 2, ["finished"] * 2]
    assert "diverged" in document["cells"][0]["error"]
    assert document["status"] == "finished"


def test_a_search_is_the_same_with_any_number_of_workers():
    options = {
        "trials": 20,
        "over": {"learning_rate": None, "use_biases": None, "hidden_size": (4, 16)},
        "seeds": 2,
        "steps": 6000,
    }
    one, two = (lab.sweep("reinforce", workers=workers, **options) for workers in (1, 2))
    assert timeless(one) == timeless(two)
    assert len(one["cells"]) == 20
    assert all(4 <= cell["values"]["hidden_size"] <= 16 for cell in one["cells"])
    sweep = lab.load(one["id"])
    shares = importances(get_agent("reinforce"), sweep, open_store().sweeps.cells(sweep.id)[:20])
    assert shares.keys() == options["over"].keys()
    assert sum(shares.values()) == pytest.approx(1)


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_sweep_goes_on_without_repeating_finished_runs(ending):
    values = ",".join(map(str, GRID["learning_rate"]))
    script = "from cartpole_core.cli.main import main; from tests.helpers import runs_held; runs_held(5)(main)()"
    arguments = f"sweep reinforce --grid learning_rate={values} --steps 20000 --workers 1".split()
    process = subprocess.Popen([sys.executable, "-c", script, *arguments], cwd=ROOT, stdout=subprocess.DEVNULL)
    sweep = wait_until(lab.library)[0]
    wait_until(lambda: open_store().sweeps.run_count(sweep.id) >= 5)
    process.kill() if ending == "kill" else lab.stop(sweep)
    process.wait()
    assert lab.load(sweep).status == {"stop": "stopped", "kill": "interrupted"}[ending]
    before = open_store().sweeps.results(sweep.id)
    finished = lab.resume(sweep)
    assert all(
        run in open_store().sweeps.results(sweep.id)[cell] for cell in before for run in before[cell]
    )  # to the microsecond
    assert timeless(sweep_document(finished)) == timeless(lab.sweep("reinforce", grid=GRID, steps=20_000))


def test_training_does_not_wait_behind_a_sweep():
    recipe = make_recipe("ppo", steps=50_000_000)
    job = start_sweep(recipe, make_plan(recipe, range(10), GRID))
    assert lab.train("ppo", seeds=3).solved == 3
    assert open_store().sweeps.run_count(job.id) == 0
    lab.stop(job.id)
    assert job.wait(30)
    assert estimate_seconds(recipe, 10, 2) > 10 * estimate_seconds(make_recipe("ppo"), 10, 2) > 0


def test_a_saved_preset_works_everywhere_and_is_never_replaced(cli):
    recipe = make_recipe("cem", settings={"population": 7}, steps=900)
    save_preset(get_agent("cem"), "small one", recipe)
    document = cli.json("train", "cem", "--preset", "small one", "--seeds", 1)
    assert (document["settings"], document["budget"]) == (recipe.settings, 900)
    assert next(each for each in cli.json("agents") if each["key"] == "cem")["presets"] == ["small one"]
    for name in ("small one", "default", "<b>"):
        with pytest.raises(lab.LabError):
            save_preset(get_agent("cem"), name, recipe)


@contextmanager
def dask(*arguments, **environment):
    command = [
        sys.executable,
        "-m",
        "dask",
        *arguments,
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | environment
    process = subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@pytest.mark.slow
def test_a_cluster_gives_the_local_results_even_if_a_worker_dies(cli, home, tmp_path):
    from distributed import Client

    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    sweep = ["sweep", "reinforce", "--grid", "learning_rate=0.01", "--scheduler", address]
    with ExitStack() as stack:
        scheduler = stack.enter_context(dask("scheduler", "--port", str(port)))
        client = stack.enter_context(Client(address, timeout=60, set_as_default=False))
        assert "no workers" in cli.refusal(*sweep)
        worker = ("worker", address, "--nthreads", "1", "--no-nanny")
        workers = [stack.enter_context(dask(*worker, CARTPOLE_LAB_HOME=str(tmp_path / "theirs"))) for _ in range(2)]
        client.wait_for_workers(2, 60)

        cli.text("new-agent", "mine")
        assert "has no mine.py" in cli.refusal("sweep", "mine", "--trials", 2, "--scheduler", address)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("cartpole_core.experiments.versions.__version__", "99")
            assert "another version (cartpole-lab" in cli.refusal(*sweep)
        assert lab.library() == []

        recipe = make_recipe("reinforce", steps=30_000)
        job = start_sweep(recipe, make_plan(recipe, range(10), GRID), scheduler=address)
        wait_until(lambda: open_store().sweeps.run_count(job.id) >= 3)
        workers[0].kill()
        assert job.wait(120)
        assert timeless(sweep_document(lab.load(job.id))) == timeless(lab.sweep("reinforce", grid=GRID, steps=30_000))

        client.close()
        job = start_sweep(recipe, make_plan(recipe, range(500), GRID), scheduler=address)
        wait_until(lambda: open_store().sweeps.run_count(job.id))
        scheduler.kill()
        with pytest.raises(lab.LabError, match="resume the sweep"):
            job.wait(60)
        assert lab.load(job.id).status == "interrupted"
        assert not any(cell.failures for cell in open_store().sweeps.cells(job.id))


@pytest.mark.slow
def test_an_unreachable_scheduler_or_a_missing_extra(cli, monkeypatch):
    sweep = ["sweep", "cem", "--trials", 2, "--scheduler", f"127.0.0.1:{free_port()}"]
    monkeypatch.setattr("cartpole_core.sweeps.cluster._CONNECT_SECONDS", 0.5)
    assert "No Dask scheduler answers" in cli.refusal(*sweep)
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert ".[cluster]" in cli.refusal(*sweep)
    assert lab.library() == []


def test_a_searchs_second_round_follows_from_its_first():
    def second_round(objective):
        cells = lab.sweep("cem", trials=12, over=["elite_share"], objective=objective, seeds=1, steps=3000)["cells"]
        return [cell["values"] for cell in cells[6:]]

    assert second_round("area") != second_round("pass-share")
