import json
import textwrap

import psutil
import pytest

import cartpole_core as lab
from tests.harness import run_command, wait_until
from tests.helpers import fingerprint, history

HEAD = "import numpy as np\nfrom cartpole_core import linear, network, table\ndef learn(env, settings, rng):\n"


def write(home, source, key="mine"):
    (home / "agents").mkdir(parents=True, exist_ok=True)
    (home / "agents" / f"{key}.py").write_text(source, "utf-8")


def body(*lines):
    """The first of these is line 4 of the file."""
    return HEAD + textwrap.indent("\n".join(lines), "    ") + "\n"


def children():
    return [child for child in psutil.Process().children() if "cartpole_core.agents.yours.child" in child.cmdline()]


def test_a_new_agent_learns_and_gets_everything(cli, home, tmp_path):
    assert str(home / "agents" / "mine.py") in cli.text("new-agent", "mine")
    assert "already exists" in cli.refusal("new-agent", "mine")
    assert cli.json("agents")[-1]["settings"]["wobble"]["default"] == 0.5
    experiment = lab.train("mine", seeds=4, workers=2)
    assert experiment.solved >= 3
    assert all(30_000 <= run.steps <= 31_000 for run in experiment.runs)
    assert fingerprint(lab.train("mine", seed=2, seeds=1, workers=1))[2] == fingerprint(experiment)[2]
    assert len(lab.compare(experiment, lab.train("cem", seeds=4)).ranked) == 2
    assert "wobble must be" in cli.refusal("train", "mine", "--set", "wobble=99")
    assert children() == []

    (home / "agents" / "mine.py").unlink()
    assert cli.json("stress", experiment.id, "--vary", "force=10")["cells"][0]["mean"] == experiment.runs[0].test_mean
    cli.text("export", experiment.id, tmp_path / "a.onnx")
    assert "no agent 'mine'" in cli.refusal("resume", experiment.id, "--steps", 99_000)


def test_your_agent_can_be_swept(cli):
    cli.text("new-agent", "mine")
    document = lab.sweep("mine", grid={"wobble": [0.5]}, seeds=1, steps=200)
    assert [run["status"] for run in document["cells"][0]["runs"]] == ["finished"]


def test_an_edit_takes_effect_at_the_next_train(home):
    write(home, body("yield linear([0, 0, 1, 0])"))
    before = lab.train("mine", seeds=1)
    write(home, body("yield linear([0.1, 0.3, 3, 1])"))
    after = lab.train("mine", seeds=1)
    assert (before.solved, after.solved) == (0, 1)
    assert before.versions["agent"] != after.versions["agent"]


def test_settings_physics_diagnostics_and_prints(home):
    declared = 'SETTINGS = {"n": {"default": 2, "low": 1, "high": 5}, "way": {"default": "a", "choices": ["a", "b"]}}\n'
    lines = (
        "print('hello'); env.reset()",
        "while not env.step(0)[2]: pass",
        "figures = {'n': settings.n, 'is_b': settings.way == 'b', 'length': env.unwrapped.length}",
        "yield table([[], [], [0], []], np.eye(2).reshape(1, 1, 2, 1, 2)), figures",
    )
    write(home, "\ufeff" + (declared + body(*lines)).replace("\n", "\r\n"), "my agent é")
    done = run_command(
        "train", "my agent é", "--set", "n=4", "--set", "way=B", "--physics", "pole_length=3", "--seeds", 1, "--json"
    )
    found = history(json.loads(done.stdout)["id"])
    assert "hello" in done.stderr
    assert found.checkpoints[0][-1].diagnostics == {"n": 4, "is_b": 1, "length": 1.5}
    assert found.episodes[0]["return"].tolist() == [found.experiment.runs[0].steps]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (body("x = 1", "yield 1 / 0"), "mine.py, line 5: ZeroDivisionError"),
        (body("yield linear([1, 2, 3])"), "mine.py, line 4: the weights must have the shape (4,), not (3,)"),
        (body("x = 1", "yield linear([1, np.nan, 3, 4])"), "mine.py, line 5: There is a NaN"),
        (
            body("yield network([(np.ones((2, 4)), [0, 0])])"),
            "line 4: The weights of layer 1 must have the shape (4, outputs)",
        ),
        (
            body("yield network([(np.ones((4, 3)), [0] * 3)])"),
            "line 4: This is not a valid policy: it needs 4 or 5 inputs and 1 or 2",
        ),
        (body("x = 1", "yield np.zeros(4)"), "mine.py, line 5: learn must yield a policy made with"),
        (body("return linear([1, 2, 3, 4])"), "Use yield, not return"),
        (body("env.step(1)", "yield"), "line 4: Call env.reset()"),
        (body("env.reset()", "yield env.step(2)"), "line 5: ValueError: An action is 0 (left) or 1 (right)"),
        (body("while True: env.reset(); env.step(0)", "yield"), "without yielding a policy"),
        (body("raise SystemExit", "yield"), "line 4: SystemExit"),
        (body("import os; os._exit(3)", "yield"), "exit code 3"),
        ("import no_such_thing\n", "mine.py, line 1: ModuleNotFoundError"),
        ("", "no function learn"),
    ],
)
def test_a_mistake_fails_the_run_with_its_place(home, source, message):
    write(home, source)
    [run] = lab.train("mine", seeds=1, steps=100).runs
    assert run.status == "failed"
    assert message in run.error


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\ndef learn(:\n", "mine.py, line 2: SyntaxError"),
        ("x = 1\nSETTINGS = {'a': x}\n", "mine.py, line 2: SETTINGS must be written out in plain values"),
        ("SETTINGS = {'a': {'default': 1}}\n", 'needs a "low"'),
        ("SETTINGS = {'a': {'default': 9, 'low': 0, 'high': 1}}\n", "a must be a whole number from 0 to 1"),
        ("BUDGET = 0\n", "BUDGET must be"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_and_hides_no_other(cli, home, source, message):
    write(home, source)
    assert message in cli.refusal("train", "mine")
    assert message in cli.json("agents")[-1]["error"]


def test_an_endless_loop_ends_at_stop_and_holds_up_nothing(home):
    write(home, "while True: pass\n")
    job = lab.start("mine", seeds=3)
    wait_until(children)
    assert lab.train("cem", seeds=2).solved == 2
    lab.stop(job.id)
    assert job.wait(30)
    assert {run.status for run in lab.load(job.id).runs} == {"stopped"}
    assert children() == []


def test_code_comes_only_from_the_agents_folder(cli, home):
    write(home, "")
    (home / "outside.py").write_text(body("yield linear([0, 0, 1, 1])"))
    assert "There is no agent" in cli.refusal("train", "../outside")


def test_sampled_actions_repeat_and_episodes_cut_short_count(home):
    loop = ("while True:", "    env.reset()", "    for _ in range(5): env.step(env.action_space.sample())")
    write(home, body(*loop, "    yield linear(env.unwrapped.state)"))
    experiment = lab.train("mine", seeds=1, steps=200)
    assert experiment.runs[0].episodes >= 39
    assert fingerprint(lab.train("mine", seeds=1, steps=200)) == fingerprint(experiment)


def test_a_failure_while_training_longer_is_explained_and_loses_nothing(cli, home, tmp_path):
    (tmp_path / "data").touch()
    write(
        home, body(f"open({str(tmp_path / 'data')!r})", "while True: env.reset(); env.step(0); yield linear([0] * 4)")
    )
    experiment = lab.train("mine", seeds=1, steps=100)
    (tmp_path / "data").unlink()
    assert "line 4: FileNotFoundError" in cli.refusal("resume", experiment.id, "--steps", 500)
    assert lab.load(experiment).runs[0].test_mean == experiment.runs[0].test_mean


def test_a_sweep_in_which_every_run_fails_says_why(home):
    write(home, body("yield oops"))
    done = run_command("sweep", "mine", "--grid", "force=5,10", "--seeds", 1)
    assert (done.returncode, "line 4: NameError" in done.stdout, "The sweep is failed" in done.stdout) == (
        1,
        True,
        True,
    )
