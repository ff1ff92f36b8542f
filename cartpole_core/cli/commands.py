"""What each command does: call the API, and print."""

import sys
import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cartpole_core import api
from cartpole_core.analysis.verdict import count
from cartpole_core.cli.printing import print_experiment, print_json, print_notes, print_table, say
from cartpole_core.errors import LabError
from cartpole_core.experiments.kinds import WITH_POLICIES, Experiment, Sweep
from cartpole_core.jobs.progress_bar import progress_bar
from cartpole_core.program import program
from cartpole_core.settings import plain, show
from cartpole_core.store import open_store
from cartpole_core.sweeps.outcome import sweep_document
from cartpole_core.world.practice import checked_reward
from cartpole_core.world.task import Task

FAILED = 1


def _named(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    names = [name for name, _ in pairs]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise LabError(f"{twice} is given twice. Give it once.")
    return dict(pairs)


def _reward(words: list[Any]) -> dict[str, Any]:
    """Weights, over those of a preset if one is named."""
    presets = [plain(checked_reward(Task(), each)) for each in words if isinstance(each, str)]
    if len(presets) > 1:
        raise LabError("A reward starts from one preset at most.")
    return dict(*presets) | _named([each for each in words if not isinstance(each, str)])


def _training(options: Namespace) -> dict[str, Any]:
    same = ("preset", "task", "seed", "seeds", "steps", "episodes", "until_solved", "judge", "episode_steps")
    return {name: getattr(options, name) for name in (*same, "name", "workers")} | {
        "settings": _named(options.set),
        "physics": _named(options.physics),
        "reward": _reward(options.reward),
        "randomise": _named(options.randomise),
    }


def _print(experiment: Experiment, options: Namespace) -> None:
    if options.json:
        print_json(sweep_document(experiment) if isinstance(experiment, Sweep) else experiment.document())
    else:
        print_experiment(experiment)


def _report_training(experiment: Experiment, options: Namespace) -> int:
    _print(experiment, options)
    if not options.json:
        print_notes(experiment)
    return FAILED if experiment.status == "failed" else 0


def _agents(options: Namespace) -> None:
    from cartpole_core.agents.registry import agent_keys, get_agent, hidden_files
    from cartpole_core.jobs.setups import presets_of

    for path in hidden_files():
        print(f"{path} has the name of a built-in agent, and is passed over. Rename it.", file=sys.stderr)
    agents = [get_agent(key) for key in agent_keys()]
    if options.json:
        print_json([agent.describe() | {"presets": presets_of(agent)} for agent in agents])
        return
    for agent in agents:
        say(f"{agent.key}: {agent.problem or agent.summary}")
        settings = [f"{name}={show(setting.default)}" for name, setting in agent.fields.items()]
        for title, words in (("presets", presets_of(agent)), ("settings", settings)):
            if words:
                say(f"  {title}: {' '.join(words)}")


def _train(options: Namespace) -> int:
    with progress_bar() as on_progress:
        experiment = api.train(options.agent, **_training(options), on_progress=on_progress)
    return _report_training(experiment, options)


def _resume(options: Namespace) -> int:
    from cartpole_core.jobs.continuing import why_not_continued

    with progress_bar() as on_progress:
        given = {name: getattr(options, name) for name in ("steps", "episodes", "scheduler", "workers")}
        experiment = api.resume(options.id, **given, on_progress=on_progress)
    if experiment.id != options.id:
        print(
            f"{why_not_continued(api.load(options.id))}, so {options.id} stays, and this is a new one.", file=sys.stderr
        )
    return _report_training(experiment, options)


def _list(options: Namespace) -> None:
    if options.json:
        print_json([experiment.document() for experiment in api.library()])
    elif entries := open_store().library.entries():
        rows = [
            [
                each.id,
                time.strftime("%Y-%m-%d %H:%M", time.localtime(each.created)),
                each.kind,
                each.status_text,
                f"{each.solved} of {each.seeds}" if each.kind in WITH_POLICIES else "",
                each.name,
            ]
            for each in entries
        ]
        print_table(["id", "created", "kind", "status", "solved", "name"], rows)
    else:
        say(f"The library is empty. Try: {program()} train reinforce")


def _delete(options: Namespace) -> None:
    api.delete(*options.ids, erase=options.erase)
    what = count(len(set(options.ids)), "experiment")
    say(f"Erased {what}." if options.erase else f"Moved {what} to the bin. The Compare page can restore from it.")


def _report_check(options: Namespace, key: str, holds: bool, sentence: str) -> int:
    if options.json:
        print_json({key: holds, "sentence": sentence})
    else:
        say(sentence)
    return 0 if holds else FAILED


def _check(options: Namespace) -> int:
    with progress_bar() as on_progress:
        matched, sentence = api.check(options.id, on_progress)
    return _report_check(options, "matched", matched, sentence)


def _export(options: Namespace) -> None:
    style = {name: getattr(options, name) for name in ("curve", "against", "smoothing", "band", "log")}
    api.export(options.ids, options.file, options.seed, **style)
    say(f"Wrote {options.file}")
    if options.file.lower().endswith(".zip"):
        from cartpole_core.exchange.bundle import about_code

        if sentence := about_code([api.load(each) for each in options.ids]):
            say(sentence)


def _mark(options: Namespace) -> None:
    from tqdm import tqdm

    from cartpole_core.course import marking
    from cartpole_core.exchange.exporting import write_whole
    from cartpole_core.exchange.importing import expanded

    challenge, out = marking.challenge_named(options.challenge), Path(options.out).expanduser()
    if out.suffix.lower() != ".csv" or not out.parent.is_dir():
        raise LabError(f"--out must be a .csv file in a folder that exists, not {options.out!r}.")
    paths = list(dict.fromkeys(expanded(list(map(Path, options.files)))))
    marks = list(tqdm(marking.marks_for(challenge, paths), "Marking", len(paths), disable=None, leave=False))
    write_whole(out, marking.as_csv(marks))
    problems, copies = (sum(bool(getattr(each, name)) for each in marks) for name in ("problem", "same_as"))
    say(
        f"Wrote {out}: {sum(each.passed for each in marks)} of {count(len(marks), 'hand-in')} passed, "
        f"{problems} had a problem, and {copies} had a copy."
    )


def _import(options: Namespace) -> None:
    same = ("as_seeds", "column", "step_column", "name", "activation", "network", "judge", "task")
    imported = api.import_files(*options.files, **{name: getattr(options, name) for name in same})
    if options.json:
        print_json([experiment.document() for experiment in imported])
    else:
        for experiment in imported:
            print_experiment(experiment)


def _compare(options: Namespace) -> None:
    from cartpole_core.analysis.comparison import COLUMNS

    comparison = api.compare(options.id, *options.others)
    if options.json:
        print_json(comparison.document())
    else:
        print_table(COLUMNS, comparison.cells())
        for sentence in comparison.sentences:
            say(sentence)


def _stress(options: Namespace) -> None:
    if not (options.vary or options.endurance):
        raise LabError("Say what to vary, such as --vary pole_length=0.5,1,2, or ask for --endurance.")
    vary = _named(options.vary)
    result = api.stress(options.id, vary, seed=options.seed, episodes=options.episodes, endurance=options.endurance)
    if options.json:
        print_json(result)
        return
    rows = [
        [*map(show, cell["values"].values()), f"{cell['mean']:.1f}", "pass" * cell["passes"]]
        for cell in result["cells"]
    ]
    print_table([*vary, "mean", ""], rows)
    say(
        f"Seed {result['seed']} passes in {result['share_passed']:.0%} of the cells, with {result['judge']} play "
        f"and {count(result['episodes'], 'episode')} a cell."
    )
    for ending, episodes in result.get("endurance", {}).get("endings", {}).items():
        say(f"Endurance, {episodes} of {len(result['endurance']['lengths'])} episodes: {ending}.")


def _sweep(options: Namespace) -> int:
    with progress_bar() as on_progress:
        plan = {name: getattr(options, name) for name in ("trials", "objective", "scheduler")}
        plan |= {"grid": _named(options.grid), "over": _named(options.over)}
        document = api.sweep(options.agent, **plan, **_training(options), on_progress=on_progress)
    if options.json:
        print_json(document)
    else:
        print_experiment(api.load(document["id"]))
    return FAILED if document["status"] == "failed" else 0


def _new_agent(options: Namespace) -> None:
    from cartpole_core.agents.registry import new_agent
    from cartpole_core.agents.yours.exercises import EXERCISES
    from cartpole_core.server.launch import dashboard_address

    say(f"Wrote {new_agent(options.key, options.twin, options.exercise).resolve()}")
    if options.exercise:
        say(f"Write these functions, as their docstrings say: {', '.join(EXERCISES[options.twin].cases)}.")
    else:
        say("It already learns. Edit it as you like: each Train reads the file afresh.")
    if options.twin:
        say(f"  To check it:      {program()} check-agent {options.key}")
    say(f"  In a terminal:    {program()} train {options.key}")
    say(f"  In the dashboard: {dashboard_address()}/compare?race={options.key}")


def _check_agent(options: Namespace) -> int:
    with progress_bar() as on_progress:
        passed, sentence = api.check_agent(options.key, on_progress)
    return _report_check(options, "passed", passed, sentence)


def _challenges(options: Namespace) -> None:
    from cartpole_core.course.attempts import goal_in_words
    from cartpole_core.course.challenges import all_challenges

    found, problems = all_challenges()
    for problem in problems:
        print(problem, file=sys.stderr)
    if options.json:
        names = ("key", "title", "measure", "budget", "mark", "par", "may_change", "start")
        print_json([{name: getattr(each, name) for name in names} for each in found.values()])
    else:
        for each in found.values():
            say(f"{each.key}: {each.title}. {goal_in_words(each)}")


COMMANDS: dict[str, Callable[[Namespace], int | None]] = {
    "agents": _agents,
    "train": _train,
    "show": lambda options: _print(api.load(options.id), options),
    "list": _list,
    "delete": _delete,
    "empty-bin": lambda _: say(f"Erased {count(api.empty_bin(), 'experiment')}."),
    "resume": _resume,
    "check": _check,
    "export": _export,
    "import": _import,
    "compare": _compare,
    "stress": _stress,
    "sweep": _sweep,
    "challenges": _challenges,
    "mark": _mark,
    "new-agent": _new_agent,
    "check-agent": _check_agent,
}
