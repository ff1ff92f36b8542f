"""The API as a notebook meets it."""

import sys
import threading
from importlib import import_module

import gymnasium
import numpy as np
import pytest

import cartpole_core as lab
from cartpole_core.agents.yours.functions import agent_of
from cartpole_core.policies.forms import to_bytes
from tests.harness import ROOT, run_command


@pytest.fixture
def trained():
    return lab.train("cem", seeds=2, steps=20_000, name="<b>mine</b>")


def test_a_closure_trains_and_others_can_see_it():
    weights, made_earlier = [0.1, 0.3, 3, 1], gymnasium.make("CartPole-v1")

    def climb(env, settings, rng):
        for _ in range(settings.rounds):
            made_earlier.reset()
            while not made_earlier.step(0)[2]:
                pass
            yield lab.linear(np.multiply(weights, settings.scale))

    experiment = lab.train(climb, settings={"rounds": 3, "scale": 0.5}, seeds=2)
    assert (experiment.solved, experiment.runs[0].episodes, experiment.name) == (2, 3, "climb()")
    assert experiment.recipe.settings == {"rounds": 3, "scale": 0.5}
    assert lab.check(experiment)[0]
    assert "2 of 2 seeds solved" in run_command("show", experiment.id).stdout
    assert "was a function in a notebook" in run_command("check", experiment.id).stderr


def test_a_functions_mistake_names_its_line():
    def learn(env, settings, rng):
        yield 1 / 0

    line = learn.__code__.co_firstlineno + 1
    assert lab.train(learn, seeds=1).runs[0].error.startswith(f"learn(), line {line}: ZeroDivisionError")


def test_results_are_short_and_show_as_tables(trained):
    sweep = lab.sweep("cem", grid={"population": [5, 9]}, seeds=1, steps=300)
    for each in (trained, lab.compare(trained, lab.train("rule", seeds=2)), sweep, lab.load(sweep), lab.library()):
        assert len(repr(each)) < 300
        assert "<table>" in each._repr_html_()
        assert "<b>mine" not in each._repr_html_()
    assert len(repr(lab.policy(trained))) < 60
    assert {"train", "from_torch", "LabError"} <= set(dir(lab))


def test_frames_plots_and_replays(trained):
    frame, checkpoints = trained.frame(), trained.checkpoints()
    assert list(frame) == ["seed", "episode", "step", "return", "score"]
    assert frame.groupby("seed")["episode"].max().tolist() == [run.episodes for run in trained.runs]
    assert frame[frame.seed == 1]["return"].tolist() == lab.episodes(trained)[1]["return"].tolist()
    assert trained.diagnostics()[["seed", "step"]].equals(checkpoints[["seed", "step"]])
    assert "spread" in trained.diagnostics()
    assert trained.plot(lab.train("rule", seeds=1), curve="validation").layout.yaxis.title.text == "Validation score"
    assert "data:image/gif" in trained.replay(1, step=0)._repr_html_()
    assert not lab.policy(trained, step=0).parameters.any()
    assert to_bytes(lab.policy(trained, step=trained.runs[0].kept_step)) == to_bytes(lab.policy(trained))


def test_slips_with_one_meaning_are_accepted(trained, tmp_path):
    job = lab.start("cem", seeds=2, steps=300, workers=1)
    assert job.wait(60)
    assert len(lab.compare([trained, job]).rows) == 2
    lab.export(lab.library(), tmp_path / "both.zip")
    assert len(lab.import_files([tmp_path / "both.zip"])) == len(lab.import_files(tmp_path.glob("*.zip"))) == 2
    assert len(lab.stress(trained, {"force": 5})["cells"]) == 1
    assert len(lab.sweep("cem", trials=2, over=["population"], seeds=1, steps=300)["cells"]) == 2
    assert lab.train("cem", seeds=np.int64(1), steps=3e2).recipe.budget == 300


SLIPS = """
    train(); train(None); train(5); train(["ppo"]); train("PPO"); train("ppo", 10); train("ppo", learning_rate=0.1)
    train("ppo", seed=[1, 2]); train("ppo", seeds=range(3)); train("ppo", settings=[("clip", 1)])
    train("ppo", settings="zoo"); train("ppo", preset=["zoo"]); train("ppo", task=1); train("ppo", task="CartPole-v1")
    train("ppo", physics=2); train("ppo", reward=5); train("ppo", reward=len); train("ppo", randomise=["force"])
    train("ppo", randomise={"force": 5}); train("ppo", name=5); train("ppo", workers="all")
    train("ppo", on_progress=True); train("ppo", steps="10k"); train(lambda env: 0); train(lambda *_: lock)
    train(lambda *_: 0, settings={"sizes": [1]}); train(int); start("ppo", lr=1); start("ppo", workers=0)
    start("ppo", on_progress=print); stop(None); resume(e, 5); resume(e, steps=1); load(1); load(None); load("nope")
    load([e]); delete(5); delete(e, erase="no"); library(3); episodes(e.runs[0]); policy(e, "best"); policy(e, 9)
    policy(e, step=7); policy(e, step="last"); policy(p); act(e, [0, 0, 0, 0]); act(p, env.reset())
    act(p, env.step(0)); act(p, "left"); act(p, None); act(p, [1, 2]); act([0] * 4, p); make_env("CartPole-v1")
    make_env(render_mode=5); make_env(physics=[1]); make_env(pole_length=2); make_env(render_mode="gif"); compare()
    compare("ppo", "dqn"); compare(e, None); compare(e.runs); stress(e); stress(e, "force"); stress(e, ["force"])
    stress(e, {"force": "x"}); stress(e, {"force": 5}, seed="a"); stress(e, force=5); stress(e, {"force": []})
    stress(e, {"force": 5}, episodes="all"); sweep("cem"); sweep("cem", grid=["population"])
    sweep("cem", grid={"nope": [1]}); sweep("cem", trials=2, over=5); sweep("cem", trials=2, over={"population": 5})
    sweep("cem", population=[5]); sweep("cem", trials=2, objective=max); export(e); export("a.csv", e)
    export(e, None); export(e, "a.xls"); export([], "a.csv"); export(e, "a.png", colour="red")
    export(e, "a.gif", "0"); import_files(); import_files(5); import_files("missing.csv"); import_files(e)
    import_files("a.csv", column=1); check(3); check_agent(e); linear("abcd"); linear([1, 2]); linear(None)
    linear([[1], [1, 2]]); network(None); network([np.eye(4)]); network([([[1], 2], 3)])
    network([(np.ones((4, 2)), [0, 0])], critic=5); table(3, 4); table(None, None); from_torch(p)
    sweep(lambda *_: 0, settings={"rate": 0.5}, trials=2)
"""


def test_every_other_slip_is_explained(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {name: getattr(lab, name) for name in dir(lab)}
    names |= {"e": trained, "p": lab.policy(trained), "env": lab.make_env(), "lock": threading.Lock(), "np": np}
    slips = [each.strip() for line in SLIPS.strip().splitlines() for each in line.split(";")]
    outcomes = {}
    for slip in [*slips, "e.plot(5)", "e.plot(band='wide')", "e.replay('0')", "e.replay(step=3)"]:
        try:
            outcomes[slip] = eval(slip, names)
        except Exception as error:
            outcomes[slip] = error
    assert {slip: each for slip, each in outcomes.items() if not isinstance(each, lab.LabError)} == {}
    assert "first part" in str(outcomes["act(p, env.reset())"])
    assert 'settings={"learning_rate"' in str(outcomes['train("ppo", learning_rate=0.1)'])


@pytest.mark.slow
def test_the_example_notebook_runs_in_a_real_kernel(tmp_path):
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "examples" / "notebook.ipynb", 4)
    nbclient.NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = "".join(output.get("text", "") + output.get("data", {}).get("text/html", "") for output in outputs)
    assert all(each in shown for each in ("%|", "seeds solved", "data:image/gif", "Chance of solving"))
    assert any("application/vnd.plotly.v1+json" in output.get("data", {}) for output in outputs)
    assert "learn()" in [each.name for each in lab.library()]


IMPORTED = """
import torch
from cartpole_core import linear

def learn(env, settings, rng):
    env.reset(), env.step(0)
    assert torch.seeded
    yield linear([0, 0, 1, 1])
"""


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """A function in a module, with a stand-in for PyTorch that remembers whether it was seeded."""
    (tmp_path / "torch.py").write_text("seeded = 0\ndef manual_seed(seed):\n    global seeded\n    seeded = 1")
    (tmp_path / "my_module.py").write_text(IMPORTED)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    yield import_module("my_module")
    del sys.modules["my_module"], sys.modules["torch"]


def test_an_imported_function_gets_pytorch_seeded(imported):
    assert lab.train(imported.learn, seeds=1).runs[0].error is None


def test_an_edit_to_an_imported_function_changes_its_version(imported, tmp_path):
    before = agent_of(imported.learn, {}).source
    (tmp_path / "my_module.py").write_text(IMPORTED.replace("1, 1", "1, 2"))
    assert agent_of(imported.learn, {}).source != before
