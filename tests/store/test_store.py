"""Nothing that was stored is lost or replaced by something else, and nothing grows without bound."""

import shutil
import tracemalloc

import numpy as np
import pytest

import cartpole_core as lab
from cartpole_core.analysis.curves import training_lines
from cartpole_core.experiments import journal
from cartpole_core.experiments.kinds import Trained
from cartpole_core.experiments.recipes import Recipe
from cartpole_core.jobs import continuing
from cartpole_core.jobs.pool import Pool
from cartpole_core.store import open_store
from cartpole_core.ui.views.lookup import history_of
from cartpole_core.ui.widgets.pickers import labels_of
from tests.harness import ROOT, run_command, wait_until
from tests.helpers import fingerprint, history, write_agent

ONE_STEP_EPISODES = {"angle_limit": 1, "start_spread": 0.5}
PLAYING = ("while True:", "    env.reset()", "    while not any(env.step({action})[2:4]): pass", "    yield {policy}")


def size_of(home):
    return sum(path.stat().st_size for path in home.glob("lab.sqlite*"))


@pytest.mark.parametrize(
    "parts",
    [
        {"action": "np.random.default_rng().integers(2)", "policy": "linear([0, 0, 1, 1])"},
        {"action": "0", "policy": "linear(np.random.default_rng().normal(size=4))"},
    ],
    ids=["episodes", "policies"],
)
def test_training_longer_keeps_the_old_results_of_an_agent_that_is_not_seeded(cli, home, parts):
    write_agent(home, *(line.format(**parts) for line in PLAYING))
    experiment = lab.train("mine", seeds=3, steps=300)
    before = fingerprint(experiment)
    assert "came out differently" in cli.refusal("resume", experiment.id, "--steps", 900)
    assert fingerprint(experiment) == before
    assert lab.load(experiment).document() == experiment.document()


@pytest.mark.parametrize("ending", ["kill", "failure", "stop"])
def test_training_longer_never_costs_a_verdict(home, ending):
    loop = ("while True:", "    env.reset(); env.step(0); yield linear([0.1, 0.3, 3, 1])")
    write_agent(home, "steps = 0", *loop, f"    assert (steps := steps + 1) < 200 or {ending != 'failure'}")
    experiment, pool = lab.train("mine", seeds=1, steps=100), Pool(1)
    before, job = fingerprint(experiment), continuing.go_on(experiment.id, 50_000_000, pool=pool)
    wait_until(lambda: lab.load(experiment).runs[0].steps > 100)
    {"kill": pool.close, "stop": lambda: lab.stop(experiment), "failure": lambda: None}[ending]()
    job.wait()
    pool.close()
    kept = [each for each in lab.library() if each.id != experiment.id]
    if ending == "stop":
        assert (kept, lab.load(experiment).solved) == ([], 1)
    else:
        assert (fingerprint(kept[0]), kept[0].recipe) == (before, experiment.recipe)
        assert kept[0].id in lab.load(experiment).error


def test_a_page_shows_the_new_import_of_an_erased_id(tmp_path):
    experiment = lab.train("cem", seeds=1, steps=2000)
    lab.export(experiment, tmp_path / "short.zip")
    lab.export(lab.resume(experiment, steps=9000), tmp_path / "long.zip")
    for name, budget in (("short.zip", 2000), ("long.zip", 9000)):
        open_store().library.set_deleted([experiment.id], True)
        open_store().library.erase([experiment.id])
        [copy] = lab.import_files(tmp_path / name)
        assert (copy.id, history_of(copy).experiment.recipe.budget) == (experiment.id, budget)


@pytest.mark.parametrize("start", ["new", "format 1"])
def test_deleting_bins_and_erasing_gives_the_space_back(cli, home, start):
    if start != "new":
        home.mkdir()
        shutil.copy(ROOT / "tests/fixtures/store-v1.sqlite", home / "lab.sqlite")
    kept = lab.train("cem", seeds=2, steps=3000)
    before, order = fingerprint(kept), [each.id for each in lab.library()]
    large = lab.train("ppo", seeds=4, steps=1, settings={"hidden_size": 512})
    assert "no experiment 'nothing'" in cli.refusal("delete", large.id, "nothing")
    assert not lab.load(large).deleted
    assert "to the bin" in cli.text("delete", large.id)
    assert (lab.load(large).deleted, size_of(home) > 8_000_000) == (True, True)
    cli.text("delete", large.id, "--erase")
    assert size_of(home) < 1_000_000
    assert (fingerprint(kept), [each.id for each in lab.library()]) == (before, order)


def test_the_widest_network_fits_in_30_mb_and_in_a_bundle(home, tmp_path):
    widest = ("hidden_size=512", "depth=4", "carts=1", "rollout_steps=32", "epochs=1", "learning_rate=0.0001")
    assert run_command("train", "ppo", "--seeds", 1, "--steps", 1600, *(f"--set={each}" for each in widest)).stdout
    assert size_of(home) < 30_000_000
    [experiment] = lab.library()
    checkpoints = history(experiment).checkpoints[0]
    assert {experiment.runs[0].kept_step, 1600} <= {each.step for each in checkpoints if each.has_policy}
    assert len(checkpoints) > 5
    lab.export(experiment, tmp_path / "wide.zip")
    assert not lab.import_files(tmp_path / "wide.zip")[0].is_flagged


def test_very_short_episodes_are_thinned_and_it_says_so(cli, home):
    experiment = lab.train("q-table", seeds=1, steps=8_000_000, physics=ONE_STEP_EPISODES)
    [run] = experiment.runs
    assert size_of(home) < 30_000_000 < 20 * run.episodes
    assert len(lab.episodes(experiment)[0]) == len(range(0, run.episodes, run.episode_stride))
    assert f"one training episode in {run.episode_stride} is stored" in cli.text("show", experiment.id)


def test_thinned_episodes_keep_their_numbers_everywhere(monkeypatch, tmp_path):
    whole = lab.episodes(lab.train("q-table", seeds=1, steps=200_000, physics=ONE_STEP_EPISODES))[0]
    monkeypatch.setattr(journal, "MOST_EPISODES", 1000)
    experiment = lab.resume(lab.train("q-table", seeds=1, steps=30_000, physics=ONE_STEP_EPISODES), steps=200_000)
    stride = experiment.runs[0].episode_stride
    assert (stride, lab.check(experiment)[0]) == (128, True)
    assert np.array_equal(lab.episodes(experiment)[0][["step", "return"]], whole[["step", "return"]][::stride])
    numbers = list(range(1, len(whole) + 1, stride))
    assert training_lines(history(experiment), "episodes", 1)[0].x.tolist() == numbers
    lab.export(experiment, tmp_path / "a.csv")
    assert np.loadtxt(tmp_path / "a.csv", delimiter=",", skiprows=1)[:, 1].tolist() == numbers
    lab.export(experiment, tmp_path / "a.zip")
    assert fingerprint(lab.import_files(tmp_path / "a.zip")[0]) == fingerprint(experiment)


def test_curves_are_read_in_bounded_memory(monkeypatch):
    experiment = lab.train("q-table", seeds=30, steps=20_000, physics=ONE_STEP_EPISODES)
    monkeypatch.setattr("cartpole_core.store.experiments._MOST_CURVE_EPISODES", 10_000)
    tracemalloc.start()
    found = history(experiment)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * sum(run.episodes for run in experiment.runs) / 4
    assert np.array_equal(found.episodes[7], lab.episodes(experiment)[7][:: found.strides[7]])


def test_a_picker_lists_its_own_kind_however_many_others_are_newer():
    sweep = lab.sweep("random", grid={"force": [10]}, seeds=1)
    open_store().experiments.add((Trained("newer", Recipe("cem"), status="finished"), []) for _ in range(301))
    assert list(labels_of(["sweep"])) == [sweep["id"]]
