"""Challenges: TOML files that state a task, what may be changed, a budget, a mark and a par."""

import hashlib
import json
import math
import tomllib
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields, replace
from fnmatch import fnmatchcase
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from cartpole_core.agents.registry import get_agent, learns
from cartpole_core.analysis.stress import StressMap
from cartpole_core.course.measures import MAP_EPISODES, MEASURES, Measure
from cartpole_core.errors import LabError, unknown
from cartpole_core.exchange.links import RANDOMISE, REWARD, SET, link_of, parts_of, setup_from
from cartpole_core.experiments.recipes import SEEDS, Recipe
from cartpole_core.experiments.streams import fresh_seeds
from cartpole_core.home import home
from cartpole_core.jobs.setups import Setup
from cartpole_core.policies.forms import linear_rule
from cartpole_core.settings import show
from cartpole_core.world.rewards import Reward
from cartpole_core.world.task import VARIABLE_PHYSICS

_MOST_BYTES, _MOST_CELLS = 20_000, 100
_GO_WITH_THE_AGENT = (SET, "judge")


@dataclass(frozen=True, eq=False)
class Challenge:
    key: str
    title: str
    story: str
    start: dict[str, Any]  # the parts of a Train page's address
    may_change: list[str]  # such parts, with * for any ending
    budget: int
    mark: float  # to pass
    par: float  # a good result
    measure: str = "test-mean"
    seeds: int = 10
    hint: str = ""
    map: dict[str, Any] = field(default_factory=dict)  # for the measure map-share: physics, each with its values

    @property
    def measured(self) -> Measure:
        return MEASURES[self.measure]

    @property
    def first_link(self) -> dict[str, str]:
        return link_of(setup_from(self.start | {"steps": self.budget}))

    @property
    def identity(self) -> str:
        """A best result holds only while the rules stay the same."""
        rules = [self.start, self.may_change, self.budget, self.measure, self.seeds, self.map]
        return f"{self.key} {hashlib.sha256(json.dumps(rules, sort_keys=True).encode()).hexdigest()[:12]}"

    def frees(self, name: str) -> bool:
        """Whether a part may be changed or, for a prefix such as `reward.`, any part under it."""
        return any(
            fnmatchcase(name, each) or (name.endswith(".") and each.startswith(name)) for each in self.may_change
        )

    def setup_of(self, link: Mapping[str, str]) -> Setup:
        """The seeds follow from the recipe, so none was tuned on, and asking twice is no second chance."""
        return self._on_fresh_seeds(setup_from({**link, "steps": self.budget}).recipe)

    def _on_fresh_seeds(self, recipe: Recipe) -> Setup:
        return Setup(recipe, fresh_seeds([self.identity, replace(recipe, preset=None).to_json()], [], self.seeds))

    def broken_rule(self, recipe: Recipe) -> str | None:
        first, given = parts_of(self.setup_of(self.first_link).recipe), parts_of(recipe)
        for name in sorted(first.keys() | given.keys()):
            is_excused = first["agent"] != given["agent"] and name.startswith(_GO_WITH_THE_AGENT)
            if is_excused and not self.frees(name):  # Then it must be the other agent's default.
                is_excused = given.get(name) == parts_of(
                    setup_from({"agent": recipe.agent, "task": recipe.task.name}).recipe
                ).get(name)
            if first.get(name) != given.get(name) and not (self.frees(name) or is_excused):
                return f"“{self.title}” does not let you change {name}."
        return None if learns(recipe.agent) else f"“{self.title}” needs an agent that learns."

    def admits(self, setup: Setup) -> bool:
        return not self.broken_rule(setup.recipe) and list(setup.seeds) == list(
            self._on_fresh_seeds(setup.recipe).seeds
        )


def _flattened(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """TOML reads `set.clip = 0.1` as a table within a table."""
    flat: dict[str, Any] = {}
    for name, value in table.items():
        is_table = isinstance(value, dict)
        flat |= (
            _flattened(value, f"{prefix}{name}.")
            if is_table
            else {prefix + name: show(tuple(value) if isinstance(value, list) else value)}
        )
    return flat


def _check_entries(entries: dict[str, Any]) -> None:
    declared = {each.name: each for each in fields(Challenge) if each.name != "key"}
    for name in entries.keys() - declared.keys():
        raise unknown("entry called", name, declared)
    for name, each in declared.items():
        kind: Any = (int, float) if each.type is float else getattr(each.type, "__origin__", each.type)
        if name not in entries and each.default is each.default_factory is MISSING:  # type: ignore[comparison-overlap]
            raise LabError(f"It has no {name}.")
        if name in entries and (not isinstance(entries[name], kind) or isinstance(entries[name], bool)):
            words = {str: "text in quotes", int: "a whole number", list: "a list", dict: "a table"}
            raise LabError(f"{name} must be {words.get(kind, 'a number')}.")


def _check_rules(challenge: Challenge) -> None:
    recipe = challenge.setup_of(challenge.first_link).recipe
    if challenge.measure not in MEASURES:
        raise unknown("measure", challenge.measure, MEASURES)
    if fixed := challenge.start.keys() & {"seed", "seeds", "steps", "episodes"}:
        raise LabError(f"start cannot have {min(fixed)}: the seeds are drawn fresh, and the steps are the budget.")
    parts = ["agent", "preset", "judge", "episode_steps", *(SET + name for name in get_agent(recipe.agent).fields)]
    parts += [*(REWARD + name for name in Reward._fields), *(RANDOMISE + name for name in VARIABLE_PHYSICS)]
    for pattern in challenge.may_change:
        if pattern not in (*parts, f"{SET}*", f"{REWARD}*", f"{RANDOMISE}*"):
            raise unknown("part that may be changed called", pattern, parts)
    if challenge.frees("preset") and not challenge.frees(f"{SET}*"):
        raise LabError(f"A preset changes any setting, so may_change must then have {SET}* too.")
    if not (
        math.isfinite(challenge.par - challenge.mark) and challenge.measured.reaches(challenge.par, challenge.mark)
    ):
        raise LabError("The par must be a number that is at least as good as the mark.")
    if bool(challenge.map) != (challenge.measure == "map-share"):
        raise LabError("A map is needed by the measure map-share, and by no other.")
    if StressMap(linear_rule([0] * 5), recipe.task, False, 0, challenge.map, MAP_EPISODES).parts > _MOST_CELLS:
        raise LabError(f"A challenge's map has at most {_MOST_CELLS} cells.")
    if broken := challenge.broken_rule(recipe):
        raise LabError(broken)


@lru_cache(maxsize=200)
def _parsed(key: str, text: str) -> Challenge:
    entries = tomllib.loads(text)
    _check_entries(entries)
    SEEDS.check(entries.get("seeds", 1))
    entries["start"] = _flattened(entries["start"])
    _check_rules(challenge := Challenge(key, **entries))
    return challenge


def read_challenge(key: str, path: Path) -> Challenge:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise LabError(f"It is past the limit of {_MOST_BYTES:,} bytes.")
        return _parsed(key, path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise LabError(f"The challenge {path.name} is not UTF-8 text, which TOML must be. Save it as that.") from None
    except (LabError, OSError, tomllib.TOMLDecodeError) as error:
        raise LabError(f"The challenge {path.name} cannot be used. {str(error).removesuffix('.')}.") from error


def all_challenges() -> tuple[dict[str, Challenge], list[str]]:
    """Ours and then the teacher's, by key, and a sentence for each file that cannot be used."""
    ours = sorted(Path(str(files(__package__) / "challenge_files")).glob("*.toml"))
    named = [(path.stem.partition("-")[2], path) for path in ours]
    named += [(path.stem, path) for path in sorted((home() / "challenges").glob("[!.]*.toml"))]
    found, problems = dict[str, Challenge](), []
    for key, path in named:
        try:
            if key in found:
                raise LabError(f"The challenge {path.name} has the name of a built-in one. Rename it.")
            found[key] = read_challenge(key, path)
        except LabError as error:
            problems.append(str(error))
    return found, problems


def get_challenge(key: str) -> Challenge:
    found, _ = all_challenges()
    if key not in found:
        raise unknown("challenge", key, found)
    return found[key]
