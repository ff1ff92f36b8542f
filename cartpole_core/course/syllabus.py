"""Lessons are Markdown files. The TOML between their +++ lines holds the question and its experiments."""

import inspect
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib import import_module
from importlib.resources import files
from statistics import median
from typing import Any

from cartpole_core.analysis.questions import side_of
from cartpole_core.analysis.verdict import verdict_of
from cartpole_core.course.demos import Demo
from cartpole_core.course.measures import map_share
from cartpole_core.exchange.links import setup_from
from cartpole_core.experiments.kinds import History
from cartpole_core.jobs.setups import Setup
from cartpole_core.jobs.stored_job import StoredJob
from cartpole_core.jobs.training import start
from cartpole_core.store import open_store


def _highest_value(history: History) -> float:
    runs = history.checkpoints.values()
    return median(max((each.diagnostics.get("mean_value", 0) for each in run), default=0) for run in runs)


@lru_cache(maxsize=16)
def _map_share(experiment_id: str) -> float:
    poles_and_pushes = {"pole_length": [0.25, 0.5, 1, 2, 4], "force": [3, 5.5, 10, 17, 30]}
    return 100 * map_share(open_store().experiments.get(experiment_id), poles_and_pushes)


def _solving_steps(history: History) -> list[int]:
    return [run.steps_to_solve for run in history.experiment.runs if run.steps_to_solve]


# What a lesson's table can show, and its tests can assert.
MEASURES: dict[str, tuple[str, Callable[[History], float | None]]] = {
    "seeds": ("Seeds", lambda history: len(history.experiment.runs)),
    "solved": ("Solved", lambda history: history.experiment.solved),
    "test_mean": ("Test mean", lambda history: verdict_of(history.experiment).test_mean),
    "last_test_mean": ("Final policy's test mean", lambda history: verdict_of(history.experiment).last_test_mean),
    "final_passes": ("Final policy passes", lambda history: verdict_of(history.experiment).last_passed),
    "luckiest_score": ("Luckiest episode", lambda history: verdict_of(history.experiment).luckiest_score),
    "steps_to_solve": ("Steps to solve (median)", lambda history: verdict_of(history.experiment).steps_to_solve),
    "quickest": ("Quickest", lambda history: min(_solving_steps(history), default=None)),
    "slowest": ("Slowest", lambda history: max(_solving_steps(history), default=None)),
    "episodes": ("Episodes (median)", lambda history: median(run.episodes for run in history.experiment.runs)),
    "collapsed": ("Collapsed after passing", lambda history: side_of(history).collapsed),
    "other_poles": ("Share of the map passed (%)", lambda history: _map_share(history.experiment.id)),
    "highest_value": ("Highest value (median)", _highest_value),
}


@dataclass(frozen=True)
class Lesson:
    key: str
    text: str
    title: str
    question: str
    options: list[str]
    correct: int
    answer: str
    experiments: dict[str, dict[str, Any]]  # by label, the parts of a Train page's address
    figures: list[str]
    chart: str = ""  # "training", "validation" or "seeds"
    agents: list[str] = field(default_factory=list)  # those that it is about
    code: list[str] = field(default_factory=list)  # the functions that it shows, as FILE.FUNCTION under agents/
    extra: str = ""  # the agent whose update it works through
    demo: Demo | None = None  # Without one, the picture is the cart with its six words.

    @property
    def setups(self) -> dict[str, Setup]:
        return {label: setup_from(link) for label, link in self.experiments.items()}

    @property
    def listings(self) -> dict[str, str]:
        """The source of each function in `code`, by the path of its file and its name."""
        found = {}
        for name in self.code:
            module, _, function = name.rpartition(".")
            source = inspect.getsource(
                inspect.unwrap(getattr(import_module(f"cartpole_core.agents.{module}"), function))
            )
            found[f"{function}, in agents/{module.replace('.', '/')}.py"] = source[source.index("def ") :]
        return found

    def run(self) -> list[StoredJob]:
        """As drafts, so that a class does not fill the library."""
        return [start(*setup, label, is_draft=True) for label, setup in self.setups.items()]


@cache
def all_lessons() -> dict[str, Lesson]:
    """By key, which is the file's name without its number."""
    lessons = {}
    for file in sorted((files(__package__) / "lessons").iterdir(), key=lambda file: file.name):
        _, front, text = file.read_text("utf-8").split("+++\n", 2)
        key = file.name.removesuffix(".md").partition("-")[2]
        parts = tomllib.loads(front)
        demo = parts.pop("demo", None)
        lessons[key] = Lesson(key, text, **parts, demo=demo and Demo(**demo))
    return lessons
