"""What the library holds: experiments trained here or imported with their policies, other tools' logs, and sweeps."""

import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from cartpole_core.errors import LabError
from cartpole_core.experiments.cells import OBJECTIVES, Cell, Plan
from cartpole_core.experiments.recipes import Recipe
from cartpole_core.experiments.records import LIVE, Checkpoint, RunResult, Status, Update
from cartpole_core.limits import MAX_NAME_LENGTH
from cartpole_core.visitors import Visitor

# Drafts and backups are hidden from the library.
Kind = Literal["training", "draft", "backup", "log", "model", "sweep"]
WITH_POLICIES = ("training", "model")  # of those that are listed
# What one point of a log is.
Point = Literal["episode", "average", "evaluation"]


def new_id() -> str:
    """Starts with a letter and has no vowel, so that it is never a number or a word."""
    letters = "bcdfghjkmnpqrstvwxz"
    return secrets.choice(letters) + "".join(secrets.choice(letters + "23456789") for _ in range(7))


@dataclass(frozen=True)
class Experiment(ABC):
    """Runs that differ only in seed. A log's recipe is empty, and a sweep's runs are in its cells."""

    name: str
    recipe: Recipe
    runs: tuple[RunResult, ...] = ()
    status: Status = "running"
    versions: Mapping[str, str] = field(default_factory=dict)
    notes: str = ""
    error: str | None = None
    id: str = field(default_factory=new_id)
    created: float = field(default_factory=time.time)
    deleted: bool = False
    revision: int = 0  # rises with each change, and is never used again for the same id
    number: int = 0  # its place in the store, which gives it its colour
    owner: Visitor | None = None  # in a class

    @property
    @abstractmethod
    def kind(self) -> Kind: ...

    @abstractmethod
    def details(self) -> dict[str, Any]:
        """As JSON, what only its kind has. `with_details` reads it."""

    @property
    def is_live(self) -> bool:
        return self.status in LIVE

    @property
    def seeds(self) -> list[int]:
        return [run.seed for run in self.runs]

    @property
    def counted(self) -> tuple[RunResult, ...]:
        """The runs that a verdict is about: those that were tested, and those that failed."""
        return tuple(run for run in self.runs if run.counted_mean is not None)

    @property
    def is_flagged(self) -> bool:
        return False

    @property
    def is_by_first_version(self) -> bool:
        """That one counted step 0 and steps past the budget, and did not spare the weights of a first pass."""
        return self.versions.get("cartpole-lab") == "0.1.0"

    @property
    def solved(self) -> int:
        return sum(run.solved for run in self.runs)

    def run(self, seed: int | None = None) -> RunResult:
        """The run of `seed`, or the first run."""
        for run in self.runs:
            if seed in (None, run.seed):
                return run
        seeds = f"Its seeds are {self.seeds[0]} to {self.seeds[-1]}." if self.runs else "It has no runs."
        raise LabError(f"Experiment {self.id} has no seed {seed}. {seeds}")

    def name_with(self, remark: str) -> str:
        """A name for an experiment that is made from this one, within the limit on names."""
        return f"{self.name[: MAX_NAME_LENGTH - 20]} ({remark})"

    def document(self) -> dict[str, Any]:
        """What the commands print for `--json`."""
        return {
            "id": self.id,
            "name": self.name,
            **self.recipe.to_json(),
            "kind": self.kind,
            "status": self.status,
            "flagged": self.is_flagged,
            "notes": self.notes,
            "error": self.error,
            "created": self.created,
            "versions": self.versions,
            "details": self.details(),
            "runs": [run._asdict() for run in self.runs],
        }


@dataclass(frozen=True, kw_only=True)
class Trained(Experiment):
    is_draft: bool = False
    confirms: str | None = None  # the comparison that it was trained to confirm
    backs_up: str | None = None  # the experiment that had these results, while that is trained further

    @property
    def kind(self) -> Kind:
        return "draft" if self.is_draft else "backup" if self.backs_up else "training"

    def details(self) -> dict[str, Any]:
        return {name: value for name in ("confirms", "backs_up") if (value := getattr(self, name))}


class Retest(NamedTuple):
    """What one seed's policies earned when they were imported."""

    seed: int
    agrees: bool
    problem: str | None
    test_mean: float | None
    last_test_mean: float | None
    is_pass_checked: bool


@dataclass(frozen=True, kw_only=True)
class Imported(Trained):
    """Trained elsewhere, and brought here with its policies."""

    retests: tuple[Retest, ...] = ()

    @property
    def is_flagged(self) -> bool:
        """It came with figures that its policies do not earn."""
        return not all(each.agrees for each in self.retests)

    def details(self) -> dict[str, Any]:
        return {"retest": [each._asdict() for each in self.retests]}


@dataclass(frozen=True, kw_only=True)
class Log(Experiment):
    """Another tool's curve, with no policy."""

    read_as: str
    point: Point
    has_steps: bool  # Without them, each point's `step` is the number of its episode.
    has_seconds: bool

    @property
    def kind(self) -> Kind:
        return "log"

    def details(self) -> dict[str, Any]:
        flags = {"is_averaged": self.point != "episode", "is_evaluation": self.point == "evaluation"}
        return {"read_as": self.read_as, **flags, "has_steps": self.has_steps, "has_seconds": self.has_seconds}

    def document(self) -> dict[str, Any]:
        return super().document() | dict.fromkeys(("task", "physics", "judge", "reward"))


@dataclass(frozen=True, kw_only=True)
class SavedModel(Experiment):
    """Another library's policy. Each run has one checkpoint, at step 0, and a verdict, but no training."""

    read_as: str

    @property
    def kind(self) -> Kind:
        return "model"

    def details(self) -> dict[str, Any]:
        return {"read_as": self.read_as}


@dataclass(frozen=True, kw_only=True)
class Sweep(Experiment):
    plan: Plan

    @property
    def kind(self) -> Kind:
        return "sweep"

    def details(self) -> dict[str, Any]:
        return asdict(self.plan)

    def mean_of(self, cell: Cell) -> float | None:
        return cell.mean(self.plan.objective, self.recipe.most_steps)

    def ranked(self, cells: Iterable[Cell]) -> list[Cell]:
        """Cells with results, the best first. Area breaks ties, which are common at the ceiling."""

        def merit(cell: Cell) -> tuple[float, float]:
            sign = OBJECTIVES[self.plan.objective].sign
            return sign * (self.mean_of(cell) or 0), cell.mean("area", self.recipe.most_steps) or 0

        return sorted((cell for cell in cells if cell.scores), key=merit, reverse=True)


def with_details(kind: str, details: Mapping[str, Any], **common: Any) -> Experiment:
    if kind == "sweep":
        return Sweep(**common, plan=Plan(**details))
    if kind == "log":
        point: Point = "evaluation" if details["is_evaluation"] else "average" if details["is_averaged"] else "episode"
        return Log(**common, point=point, **{key: details[key] for key in ("read_as", "has_steps", "has_seconds")})
    if kind == "model":
        return SavedModel(**common, **details)
    if "retest" in details:
        return Imported(**common, retests=tuple(Retest(**each) for each in details["retest"]))
    return Trained(**common, is_draft=kind == "draft", **details)


def point_of(experiment: Experiment) -> Point:
    return experiment.point if isinstance(experiment, Log) else "episode"


def has_steps(experiment: Experiment) -> bool:
    return not isinstance(experiment, Log) or experiment.has_steps


def require_training(experiment: Experiment) -> Trained:
    if isinstance(found := require_policies(experiment), Trained):
        return found
    raise LabError("A saved model was trained elsewhere, so it cannot be trained further or run again.")


def require_policies(experiment: Experiment) -> Trained | SavedModel:
    if isinstance(experiment, Trained | SavedModel):
        return experiment
    if isinstance(experiment, Log):
        raise LabError("An imported log has no policy, so it has no verdict and no replay.")
    raise LabError("A sweep keeps scores and no policies. Load one of its cells into Train.")


class History(NamedTuple):
    """An experiment's curves by seed, as of one moment."""

    experiment: Experiment
    episodes: dict[int, np.ndarray]
    checkpoints: dict[int, list[Checkpoint]]
    strides: Mapping[int, int] = {}


# A new experiment, with whatever results it comes with.
Arrival = tuple[Experiment, Iterable[Update]]


def checked_text(text: str, what: str = "name", longest: int = MAX_NAME_LENGTH) -> str:
    if len(text) > longest:
        raise LabError(f"The {what} has {len(text):,} characters, and the limit is {longest:,}.")
    return text.encode(errors="replace").decode()  # A shell can pass bytes that are not text.
