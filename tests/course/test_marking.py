"""Marking believes nothing that a bundle says."""

import csv
import json
import shutil
import zipfile

import pytest

import cartpole_core as lab
from cartpole_core.course import marking
from cartpole_core.store import open_store
from tests.exchange.model_files import zipped
from tests.helpers import write_agent

CHALLENGE = """
title = "Quick"
story = "Balance."
start = { agent = "cem", "set.population" = 2 }
may_change = ["agent", "set.*"]
budget = 20000
mark = 400
par = 499
seeds = 3
"""


@pytest.fixture
def mark(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "quick.toml").write_text(CHALLENGE)

    def marks():
        monkeypatch.setenv("CARTPOLE_LAB_HOME", str(tmp_path / "teacher"))
        cli.text("mark", "quick.toml", "*.zip", "missing.zip", "--out", "marks.csv")
        assert open_store().library.entries(kinds=["training", "draft", "model"]) == []
        with (tmp_path / "marks.csv").open(encoding="utf-8") as file:
            return {row["file"]: row for row in csv.DictReader(file)}

    return marks


def hand_in(name, agent="cem", steps=20_000, **options):
    lab.export(lab.train(agent, seeds=1, steps=steps, **options), name)


def test_each_file_gets_a_row_that_it_earns_here(mark, tmp_path):
    hand_in("good.zip", "model-lqr")
    hand_in("=other good.zip", "model-lqr")
    shutil.copy("good.zip", "copy.zip")
    hand_in("long.zip", steps=30_000)
    hand_in("easy.zip", physics={"gravity": 1})
    with zipfile.ZipFile("good.zip") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    manifest["experiments"][0] |= {
        "id": "bbbbbbbb",
        "agent": "ppo",
        "judge": "sampled",
        "settings": {"learning_rate": 1e-5},
    }
    (tmp_path / "forged.zip").write_bytes(zipped(members | {"manifest.json": json.dumps(manifest)}))
    (tmp_path / "broken.zip").write_bytes(b"PK\x03\x04 and no more")

    rows = mark()
    assert {file for file, row in rows.items() if row["passed"] == "true"} == {
        "good.zip",
        "copy.zip",
        "'=other good.zip",
    }
    assert {file: row["same_as"] for file, row in rows.items() if row["same_as"]} == {
        "good.zip": "copy.zip",
        "copy.zip": "good.zip",
    }
    assert (rows["forged.zip"]["retrained"], float(rows["forged.zip"]["figure"]) < 50) == ("true", True)
    causes = {
        "long.zip": "change steps",
        "easy.zip": "physics.gravity",
        "broken.zip": "damaged",
        "missing.zip": "Cannot read",
    }
    assert {file for file, row in rows.items() if row["problem"]} == set(causes)
    assert all(cause in rows[file]["problem"] for file, cause in causes.items())
    assert mark() == rows


def test_a_students_own_agent_travels_as_text_and_is_never_run(mark, cli, home, tmp_path):
    write_agent(home, f"open({str(tmp_path / 'it ran')!r}, 'w')", "yield linear([0.1, 0.3, 3, 1])")
    experiment = lab.train("mine", seeds=1, steps=20_000)
    assert "holds the text of your agent mine" in cli.text("export", experiment.id, "typed.zip")
    assert zipfile.ZipFile("typed.zip").read("0/agent.txt") == (home / "agents" / "mine.py").read_bytes()
    shutil.copytree(home / "agents", tmp_path / "teacher" / "agents")
    write_agent(home, "yield linear([0] * 4)")
    assert "lacks the text" in cli.text("export", experiment.id, "later.zip")
    (tmp_path / "it ran").unlink()
    row = mark()["typed.zip"]
    assert (row["figure"], row["retrained"], row["note"][:13]) == ("500", "false", "Not retrained")
    assert lab.import_files("typed.zip")[0].solved
    assert not (tmp_path / "it ran").exists()


def test_a_slow_hand_in_costs_only_its_own_row(mark, monkeypatch, tmp_path):
    hand_in("a.zip", "ppo")
    with zipfile.ZipFile("a.zip") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for usual, slow in ((b'"epochs": 4', b'"epochs": 50'), (b'"hidden_size": 32', b'"hidden_size": 512')):
        members["manifest.json"] = members["manifest.json"].replace(usual, slow)
    (tmp_path / "a.zip").write_bytes(zipped(members))
    monkeypatch.setattr(marking, "MOST_SECONDS", 0.1)
    assert "given up" in mark()["a.zip"]["problem"]
