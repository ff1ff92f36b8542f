import io
import json
import zipfile

import numpy as np
import pytest

import cartpole_core as lab
from cartpole_core.agents.registry import BUILT_IN
from cartpole_core.analysis.questions import side_of
from cartpole_core.analysis.verdict import retest_report
from cartpole_core.jobs import training
from cartpole_core.jobs.setups import make_recipe
from cartpole_core.store import open_store
from tests.harness import wait_until
from tests.helpers import fingerprint, history


@pytest.fixture
def bundle(tmp_path):
    experiment = lab.train("ppo", seeds=2, steps=3000, physics={"force": 9}, name="ünï")
    open_store().library.edit(experiment, experiment.name, "a note")
    lab.export(experiment, tmp_path / "out.zip")
    return lab.load(experiment), tmp_path / "out.zip"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    change(manifest, members)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, data)


def test_a_bundle_opens_whole_elsewhere(bundle, tmp_path, monkeypatch):
    original, path = bundle
    before, times = fingerprint(original), lab.episodes(original)[1]["seconds"]
    assert lab.import_files(path)[0].id != original.id
    monkeypatch.setenv("CARTPOLE_LAB_HOME", str(tmp_path / "elsewhere"))
    [copy] = lab.import_files(path)
    assert copy.document() | {"details": {}} == original.document()
    assert fingerprint(copy) == before
    assert np.array_equal(lab.episodes(copy)[1]["seconds"], times)
    assert retest_report(copy)[0]
    assert lab.check(copy)[0]


def test_a_typed_in_score_shows(cli, tmp_path):
    honest = lab.train("random", seeds=2)
    lab.export(honest, tmp_path / "a.zip")
    rewrite(
        tmp_path / "a.zip", lambda manifest, _: manifest["experiments"][0]["runs"][1].update(test_mean=500, solved=True)
    )
    assert "Seed 1 claims a test mean of 500.0" in cli.text("import", tmp_path / "a.zip")
    forged = lab.library()[0]
    assert lab.compare(forged, honest).ranked == []
    matched, sentence = lab.check(forged)
    assert (matched, "first on seed 1" in sentence) == (False, True)


def test_typed_in_steps_to_solve_show(bundle):
    rewrite(bundle[1], lambda manifest, _: manifest["experiments"][0]["runs"][0].update(steps_to_solve=7))
    assert not retest_report(lab.import_files(bundle[1])[0])[0]


def pickled():
    np.save(file := io.BytesIO(), np.array([print], object))
    return file.getvalue()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda manifest, _: manifest.update(version=99), "newer CartPole Lab"),
        (lambda manifest, _: manifest.pop("experiments"), "experiments is missing"),
        (lambda manifest, _: manifest["experiments"][0]["physics"].update(force=-1), "force must be"),
        (lambda manifest, _: manifest["experiments"][0].update(name=["x"]), "name is"),
        (lambda manifest, _: manifest["experiments"][0]["runs"][0].update(steps="many"), "steps is"),
        (lambda manifest, _: manifest["experiments"][0]["runs"][0].update(test_mean=float("nan")), "test_mean is"),
        (lambda _, members: members.pop("0/1/0.policy"), "0/1/0.policy is missing"),
        (lambda _, members: members.update({"0/1/0.policy": members["0/1/0.policy"][:-8]}), "too few numbers"),
        (lambda _, members: members.update({"0/1/episodes.npy": pickled()}), "pickle"),
        (lambda _, members: members.update(bomb=bytes(500_000_001)), "the limit is 500 MB"),
    ],
)
def test_a_bad_bundle_is_refused_and_stores_nothing(cli, bundle, change, cause):
    rewrite(bundle[1], change)
    assert cause in cli.refusal("import", bundle[1])
    assert len(lab.library()) == 1


def forged(experiment, folder, change, **experiment_changes):
    """`change` edits the first run in the manifest."""

    def edit(manifest, _):
        manifest["experiments"][0].update(experiment_changes)
        change(manifest["experiments"][0]["runs"][0])

    lab.export(experiment, folder / "forged.zip")
    rewrite(folder / "forged.zip", edit)
    return lab.import_files(folder / "forged.zip")[0]


def pass_early(run, **also):
    run["checkpoints"][1].update(score=500, **also)
    run["steps_to_solve"] = run["checkpoints"][1]["step"]


FORGERIES = {
    "an early pass": pass_early,
    "an early pass without its policy": lambda run: pass_early(run, has_policy=False),
    "a validation score": lambda run: run["checkpoints"][2].update(score=run["checkpoints"][2]["score"] + 1),
    "solved with no test mean": lambda run: run.update(test_mean=None),
    "the other judge's mean": lambda run: run.update(greedy_test_mean=123.0),
    "the final mean": lambda run: run.update(last_test_mean=run["last_test_mean"] - 0.5),
    "the luckiest episode": lambda run: run.update(best_return=499),
    "never started": lambda run: run.update(
        dict.fromkeys(key for key in run if key.endswith(("mean", "_step", "_solve"))),
        status="stopped",
        steps=0,
        solved=False,
        checkpoints=[],
    ),
    "fewer steps": lambda run: run.update(steps=5000),
}


@pytest.mark.parametrize("change", FORGERIES.values(), ids=FORGERIES)
def test_an_edited_figure_is_flagged_and_stays_so(cli, tmp_path, change):
    honest = lab.train("ppo", seeds=1)
    copy = forged(honest, tmp_path, change)
    assert (honest.solved, retest_report(copy)[0], lab.compare(copy, honest).ranked) == (1, False, [])
    assert not lab.check(copy)[0]
    assert ["flagged" in line for line in cli.text("list").splitlines()[1:]] == [True, False]
    assert [each["flagged"] for each in cli.json("list")] == [True, False]
    assert lab.resume(copy, steps=42_000).id != copy.id
    assert lab.load(copy).is_flagged


@pytest.mark.parametrize("processor", [None, "another"])
def test_a_near_miss_does_not_pass(tmp_path, processor):
    runs = lab.train("random-guess", preset="centred", seeds=60).runs
    seed = min((run for run in runs if run.test_mean < 440), key=lambda run: -run.test_mean).seed
    honest = lab.train("random-guess", preset="centred", seed=seed, seeds=1)
    versions = honest.versions | {"processor": processor or honest.versions["processor"]}
    assert retest_report(forged(honest, tmp_path, lambda run: None, versions=versions))[0]

    def pass_it(run):
        run.update(solved=True, test_mean=475, greedy_test_mean=475, steps_to_solve=run["kept_step"])

    assert not retest_report(forged(honest, tmp_path, pass_it, versions=versions))[0]


def test_another_agents_name_or_an_older_version_earns_no_rank(tmp_path):
    honest = lab.train("cem", seeds=1)
    assert forged(honest, tmp_path, lambda run: None, agent="rule", settings={}).is_flagged

    def claim_a_pass(run):
        run["checkpoints"].insert(1, run["checkpoints"][0] | {"step": 1, "score": 500, "has_policy": False})
        run["steps_to_solve"] = 1

    copy = forged(honest, tmp_path, claim_a_pass, versions={"cartpole-lab": "0.1.0"})
    assert "could not be checked" in retest_report(copy)[1]
    assert side_of(history(copy)).standings == side_of(history(honest)).standings


def test_a_stopped_run_is_checked_like_any_other(tmp_path):
    job = training.start(make_recipe("reinforce", steps=50_000_000), range(2), watch=True)
    wait_until(lambda: all(run.steps > 500 for run in lab.load(job.id).runs))
    lab.stop(job.id)
    job.wait()
    assert lab.check(job.id)[0]
    assert retest_report(forged(job.id, tmp_path, lambda run: None))[0]
    assert not lab.check(forged(job.id, tmp_path, lambda run: run.update(test_mean=499.0, solved=True)))[0]


@pytest.mark.parametrize("agent", BUILT_IN)
def test_no_honest_bundle_is_flagged(tmp_path, agent):
    lab.export([lab.train(agent, seeds=3, steps=steps) for steps in (5, 12_345)], tmp_path / "a.zip")
    assert [retest_report(each)[0] for each in lab.import_files(tmp_path / "a.zip")] == [True, True]
