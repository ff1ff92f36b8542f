"""The command line's grammar. Values stay text here: each setting's declaration checks its own."""

import argparse
from typing import Any, NoReturn

from cartpole_core import __version__
from cartpole_core.errors import LabError
from cartpole_core.program import NAME, program


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise LabError(f"{message[0].upper()}{message[1:]}. See `{self.prog.replace(NAME, program())} --help`.")


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, not {text!r}")
    return name.strip(), value


def _list(text: str) -> tuple[str, list[str]]:
    name, values = _pair(text)
    return name, [value.strip() for value in values.split(",") if value.strip()]


def _range(text: str) -> tuple[str, list[str] | None]:
    return _list(text) if "=" in text else (text, None)


def _port(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**16:
        raise argparse.ArgumentTypeError(f"a port is a number from 1 to 65535, not {text!r}")
    return int(text)


def _repeated(kind: Any, metavar: str, help: str) -> dict[str, Any]:
    return {"action": "append", "default": [], "type": kind, "metavar": metavar, "help": f"{help}; may be repeated"}


def _training_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("agent", help="a key from `agents`")
    add("--preset", help="a named set of the agent's settings")
    add("--set", **_repeated(_pair, "NAME=VALUE", "one of the agent's settings"))
    add("--task", default="v1", metavar="v0|v1|park|swing-up", help="default: v1")
    add("--physics", **_repeated(_pair, "NAME=VALUE", "a physics setting"))
    several: dict[str, Any] = {"action": "extend", "nargs": "+", "default": []}
    help = "changes weights of the task's reward, or starts from sutton-barto, alive-only or goal-only"
    add("--reward", **several, metavar="NAME=WEIGHT", type=lambda text: _pair(text) if "=" in text else text, help=help)
    add(
        "--randomise",
        **several,
        metavar="NAME=LOW,HIGH",
        type=_list,
        help="physics to draw afresh each training episode",
    )
    add("--episode-steps", metavar="N", help="the time limit in training; default: the task's")
    add("--seed", default=0, metavar="FIRST", help="default: 0")
    add("--seeds", default=10, metavar="COUNT", help="default: 10")
    add("--steps", metavar="N", help="each run's budget; default: the agent's or the preset's")
    add("--episodes", metavar="N", help="a budget in episodes; with --steps too, a run ends at whichever comes first")
    add("--until-solved", action="store_true", help="end each run when it first passes validation")
    add("--judge", metavar="sampled|greedy", help="how validation and test play; default: sampled if it learns chances")
    add("--name", metavar="TEXT")
    _workers_option(command)


def _workers_option(command: argparse.ArgumentParser) -> None:
    command.add_argument("--workers", metavar="N", help="default: one for each core")


def _scheduler_option(command: argparse.ArgumentParser, **more: Any) -> None:
    command.add_argument(
        "--scheduler", metavar="ADDRESS", help="send the runs of sweeps to this Dask scheduler", **more
    )


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        NAME, description="Train, replay and compare CartPole agents. With no command, opens the dashboard."
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument(
        "--host", default="127.0.0.1", help="the dashboard's address; any other needs a class passphrase"
    )
    parser.add_argument("--port", type=_port, help="the dashboard's port; default: 8501")
    parser.add_argument("--no-browser", action="store_true", help="start the dashboard without opening a browser")
    _scheduler_option(parser)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, summary: str, takes_id: bool = False, has_json: bool = True) -> argparse.ArgumentParser:
        made = commands.add_parser(name, help=summary, description=summary)
        if takes_id:
            made.add_argument("id", metavar="ID")
        if has_json:
            made.add_argument("--json", action="store_true", help="print one JSON document")
        return made

    command("agents", "list the agents with their presets and settings")
    _training_options(command("train", "train an agent on several seeds"))
    command("show", "show one experiment", takes_id=True)
    command("list", "list the library")
    add = command("delete", "move experiments to the bin, or erase them", has_json=False).add_argument
    add("ids", nargs="+", metavar="ID")
    add("--erase", action="store_true", help="for good, giving the disk space back")
    command("empty-bin", "erase all that is in the bin", has_json=False)

    resume = command("resume", "finish a stopped experiment or sweep, or train longer", takes_id=True)
    resume.add_argument("--steps", metavar="N", help="a larger budget")
    resume.add_argument("--episodes", metavar="N", help="the same, for one that is counted in episodes")
    _workers_option(resume)
    _scheduler_option(resume, default=argparse.SUPPRESS)
    command("check", "rerun an experiment, and say whether it matched", takes_id=True)

    add = command(
        "export", "write a .csv, .gif, .html, .onnx or .zip, or a figure as .svg, .png or .pdf", has_json=False
    ).add_argument
    add("ids", nargs="+", metavar="ID")
    add("file", metavar="FILE")
    add("--seed", type=int, metavar="N", help="only this seed; .gif and .onnx take the first by default")
    add("--curve", metavar="NAME", help="a figure's curve: training (default), validation, return, or a diagnostic")
    add("--against", metavar="steps|episodes|seconds", help="a figure's x axis; default: steps")
    add("--smoothing", metavar="N", help="episodes in each mean of a training curve; default: 20")
    add(
        "--band",
        metavar="quartiles|deviation|range",
        help="around the median (default), or the last two around the mean",
    )
    add("--log", metavar="x|y|both", help="a figure's axes that are on a log scale")

    add = command("import", "import bundles, saved models, and other tools' logs or folders of them").add_argument
    add("files", nargs="+", metavar="FILE")
    add("--as-seeds", action="store_true", help="the logs, or the models, are seeds of one experiment")
    add("--column", metavar="NAME", help="the column, tag, key or array that holds the returns, or all")
    add("--step-column", metavar="NAME", help="the column that holds the training steps, or none")
    add("--activation", metavar="relu|tanh", help="of a model whose file holds only weights")
    add("--network", metavar="NAME", help="which one to play, where a model's file holds several")
    add("--judge", metavar="sampled|greedy", help="how a model is tested; default: greedy")
    add("--task", metavar="v0|v1|park|swing-up", help="what a model is tested on; default: v1")
    add("--name", metavar="TEXT")

    command("compare", "rank experiments, and say how the best two differ", takes_id=True).add_argument(
        "others", nargs="+", metavar="ID"
    )

    add = command("stress", "test a policy under other physics", takes_id=True).add_argument
    add("--seed", type=int, metavar="N", help="default: the first")
    add("--vary", **_repeated(_list, "NAME=V1,V2,...", "a physics setting and its values"))
    add("--episodes", metavar="N", help="for each cell; default: 100, as in a test")
    add("--endurance", action="store_true", help="also play episodes of 100,000 steps")

    sweep = command("sweep", "try many settings, and confirm the best on fresh seeds")
    _training_options(sweep)
    add = sweep.add_argument
    add(
        "--grid",
        **_repeated(_list, "NAME=V1,V2,...", "an agent's setting, physics or a reward's weight, and its values"),
    )
    add("--trials", metavar="N", help="search with this many trials, in place of a grid")
    add("--over", **_repeated(_range, "NAME[=LOW,HIGH]", "a setting to search (default: the agent's main ones)"))
    add("--objective", default="area", help="area (default), pass-share, steps-to-pass or best-score")
    _scheduler_option(sweep, default=argparse.SUPPRESS)

    add = command("mark", "mark hand-ins to a challenge, by training each again", has_json=False).add_argument
    add("challenge", metavar="CHALLENGE", help="a key from `challenges`, or a challenge's file")
    add("files", nargs="+", metavar="FILE", help="a bundle from each student")
    add("--out", required=True, metavar="MARKS.csv")
    command("challenges", "list the challenges")
    add = command("new-agent", "write a working agent of your own to edit", has_json=False).add_argument
    add("key", metavar="KEY")
    add("--from", dest="twin", metavar="AGENT", help="in plain NumPy: hill-climb, cem, q-table, reinforce, dqn or ppo")
    add("--exercise", action="store_true", help="with --from: leave its key functions for you to write")
    command("check-agent", "say whether an agent from `new-agent --from` is right").add_argument("key", metavar="KEY")
    return parser
