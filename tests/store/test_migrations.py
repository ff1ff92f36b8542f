import json
import shutil

import numpy as np
import pytest

import cartpole_core as lab
from cartpole_core.exchange import bundle
from cartpole_core.store import migrations, open_store
from tests.harness import ROOT
from tests.helpers import history

FIXTURES = ROOT / "tests" / "fixtures"


def as_much_as(old, new):
    """`new` without the keys that have been added since `old` was written."""
    if isinstance(old, dict):
        return {key: as_much_as(value, new[key]) for key, value in old.items()}
    return [as_much_as(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new


@pytest.mark.parametrize("version", range(1, migrations.FORMAT_VERSION + 1))
def test_a_store_of_every_format_opens_whole(cli, home, tmp_path, version):
    home.mkdir()
    shutil.copy(FIXTURES / f"store-v{version}.sqlite", home / "lab.sqlite")
    expected = json.loads((FIXTURES / f"store-v{version}.json").read_text())
    for document in expected:
        shown = cli.json("show", document["id"])
        assert as_much_as(document, shown) == document
        if version == 1:
            assert shown["judge"] == (None if shown["kind"] == "log" else "greedy")
            assert all(run["greedy_test_mean"] == run["test_mean"] for run in shown["runs"])
        cli.text("export", document["id"], tmp_path / "out.csv")
    assert {each["kind"] for each in expected} == {"training", "log", "sweep", *["model"] * (version >= 3)}
    assert [each.owner.name for each in lab.library() if each.owner] == ["A student"] * (version >= 3)
    for experiment in lab.library():
        assert [len(each) for each in lab.episodes(experiment).values()] == [run.episodes for run in experiment.runs]
        is_scored_as_paid = [
            np.array_equal(each["score"], each["return"]) for each in lab.episodes(experiment).values()
        ]
        assert all(is_scored_as_paid) == experiment.recipe.pays_its_score
        assert version >= 3 or experiment.recipe.pays_its_score
        if experiment.kind == "training":
            retested = lab.stress(experiment, {})["cells"][0]["mean"]
            assert retested == pytest.approx(experiment.runs[0].test_mean, rel=0.1)
    assert bool(open_store().bests.of("park 0123456789ab")) == (version >= 3)
    assert len(open_store().library.entries(deleted=True)) == 1
    assert cli.json("train", "cem", "--preset", "saved", "--seeds", 1)["settings"]["population"] == 12


@pytest.mark.parametrize("version", range(1, bundle.FORMAT_VERSION + 1))
def test_a_bundle_of_every_format_opens_whole(version):
    expected = {each["id"]: each for each in json.loads((FIXTURES / f"store-v{version}.json").read_text())}
    imported = lab.import_files(FIXTURES / f"bundle-v{version}.zip")
    assert len(imported) == len(expected) - 1  # A sweep is not bundled.
    for experiment in imported:
        for key in ("name", "notes", "agent", "settings", "task", "physics", "runs"):
            assert as_much_as(old := expected[experiment.id][key], experiment.document()[key]) == old
        assert not experiment.is_flagged
        assert [len(each) for each in history(experiment).episodes.values()] == [
            run.episodes for run in experiment.runs
        ]
