import shlex
import subprocess
import sys

import pytest

import cartpole_core as lab
from cartpole_core.agents.registry import BUILT_IN
from cartpole_core.exchange.links import command_of, link_of, python_of, setup_from, sift
from cartpole_core.jobs.setups import Setup, make_recipe
from cartpole_core.program import program
from cartpole_core.settings import build, fields, plain
from cartpole_core.world.task import Physics
from tests.harness import ROOT, run_command

RUN_KEYS = {"seed", "status", "steps", "episodes", "seconds", "solved", "steps_to_solve", "test_mean", "last_test_mean"}


def test_train_show_and_list_print_the_same_document(cli):
    document = cli.json(
        "train", "cem", "--seed", 5, "--seeds", 2, "--set", "population=8", "--task", "v0", "--name", "A b"
    )
    assert {"id", "name", "agent", "settings", "task", "runs"} <= document.keys()
    assert (document["name"], document["task"], document["settings"]["population"]) == ("A b", "v0", 8)
    assert [run["seed"] for run in document["runs"]] == [5, 6]
    assert document["runs"][0].keys() >= RUN_KEYS
    assert cli.json("show", document["id"]) == document
    assert cli.json("list") == [document]
    assert "of 2 seeds solved" in cli.text("show", document["id"])
    assert document["id"] in cli.text("list")


def test_agents_lists_every_declaration(cli, home):
    listed = {agent["key"]: agent for agent in cli.json("agents")}
    assert list(listed) == list(BUILT_IN)
    assert all(
        "classic" in listed[key]["presets"]
        for key in ("always-left", "random", "rule", "random-guess", "hill-climb", "reinforce")
    )
    assert listed["q-table"]["settings"]["method"]["default"] == "q-learning"
    assert "learning_rate=" in cli.text("agents")
    assert not home.exists()


@pytest.mark.parametrize("declaration", [Physics, *(agent.settings for agent in BUILT_IN.values())])
def test_defaults_are_in_range_and_explained(declaration):
    assert plain(build(declaration, {})) == plain(declaration())
    assert all(
        setting.help.endswith(".") and (setting.low > 0 or not setting.log) for setting in fields(declaration).values()
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train reinforse", "Did you mean reinforce?"),
        ("train ppo --preset classic", "Choose from: default, zoo, a2c"),
        ("train ppo --set lr=1", "no ppo setting 'lr'"),
        ("train ppo --set learning_rate", "NAME=VALUE"),
        ("train ppo --set learning_rate=nan", "learning_rate must be a number from"),
        ("train ppo --set hidden_size=1e9", "from 1 to 512"),
        ("train ppo --set epochs=2.5", "whole number"),
        ("train ppo --set activation=gelu", "one of relu, tanh"),
        ("train ppo --set clip=0.1 --set clip=0.2", "given twice"),
        ("train ppo --task v2", "no task 'v2'"),
        ("train ppo --physics pole_length=0", "pole_length must be"),
        ("train ppo --physics wind=3", "no physics setting 'wind'"),
        ("train ppo --seeds 0", "seeds must be"),
        ("train ppo --seeds 1000000000", "from 1 to 2,000"),
        ("train ppo --seed -1", "seed must be"),
        ("train ppo --steps 1e12", "from 1 to 50,000,000"),
        ("train ppo --workers 0", "workers must be"),
        ("train ppo --name " + "x" * 201, "the limit is 200"),
        ("train", "required: agent"),
        ("fly", "invalid choice"),
        ("show nothing", "no experiment 'nothing'"),
        ("import nowhere.csv", "No such file"),
        ("new-agent ../escape", "letters, digits"),
        ("new-agent ppo", "built-in"),
        ("sweep ppo", "either a grid"),
        ("sweep ppo --grid pace=1,2", "no ppo setting, physics setting or weight"),
        ("sweep ppo --grid clip=-1,-2", "clip must be"),
        ("sweep ppo --trials 1000 --seeds 2000", "the limit is 100,000"),
        ("sweep ppo --trials 3 --objective luck", "no objective"),
        ("--host 0.0.0.0", "needs a class passphrase"),
        ("--port 99999", "a port is"),
    ],
)
def test_bad_input_exits_2_with_the_cause_and_stores_nothing(cli, arguments, cause):
    assert cause in cli.refusal(*arguments.split())
    assert lab.library() == []


def test_bad_exports_and_stresses(cli, tmp_path):
    key = lab.train("random", seeds=2).id
    assert ".csv, .gif" in cli.refusal("export", key, tmp_path / "out.txt")
    assert "seeds are 0 to 1" in cli.refusal("export", key, tmp_path / "out.gif", "--seed", 7)
    assert "Cannot write" in cli.refusal("export", key, tmp_path / "no" / "out.csv")
    assert "no physics setting" in cli.refusal("stress", key, "--vary", "wind=1")
    many = ",".join(str(1 + k / 1000) for k in range(101))
    assert "the limit is 10,000" in cli.refusal("stress", key, "--vary", f"force={many}", "--vary", f"gravity={many}")
    assert [path.name for path in tmp_path.iterdir() if path.is_file()] == []


def test_a_name_cannot_steer_the_terminal(cli):
    lab.train("random", seeds=1, name="a\x1b[2Jb'; DROP TABLE runs; --")
    assert "a [2Jb'; DROP TABLE runs; --" in cli.text("list")


def test_the_link_the_command_and_the_python_all_reproduce_a_set_up(cli):
    options = {"settings": {"activation": "relu", "standardise": False, "clip": 1 / 3}, "physics": {"force": 7}}
    setup = Setup(make_recipe("ppo", "a2c", task="v0", steps=300, until_solved=True, **options), range(4, 6))
    assert setup_from(link_of(setup)) == setup
    exec(python_of(setup), names := {})
    for experiment in (
        names["experiment"],
        lab.load(cli.json(*shlex.split(command_of(setup).removeprefix(program())))["id"]),
    ):
        assert (experiment.recipe, experiment.seeds) == (setup.recipe, [4, 5])


def test_a_bad_part_of_a_link_is_reported_and_the_rest_kept():
    good, problems = sift({"set.clip": "0.3", "set.epochs": "many", "agent": "ppo", "colour": "red"})
    assert good == {"agent": "ppo", "set.clip": "0.3"}
    assert ["epochs must be" in problems[0], "colour" in problems[1]] == [True, True]


def test_quick_commands_load_no_slow_library():
    key = lab.train("random", seeds=1).id
    for arguments in (["--help"], ["list"], ["show", key]):
        command = [sys.executable, "-X", "importtime", "-m", "cartpole_core", *arguments]
        loaded = {
            line.split("|")[-1].strip()
            for line in subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stderr.splitlines()
        }
        assert "argparse" in loaded
        assert not loaded & {"numba", "scipy", "pandas", "streamlit", "gymnasium"}


def test_nothing_but_the_document_reaches_standard_output(tmp_path):
    key = lab.train("random", seeds=1).id
    assert run_command("export", key, tmp_path / "a.gif").stdout == f"Wrote {tmp_path / 'a.gif'}\n"
