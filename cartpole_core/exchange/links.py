"""A set-up as a page address, as a command, and as Python."""

from collections.abc import Mapping
from typing import Any

from cartpole_core.agents.registry import DEFAULT_AGENT
from cartpole_core.errors import LabError, unknown
from cartpole_core.experiments.recipes import FIRST_SEED, SEEDS, Recipe, seed_range
from cartpole_core.jobs.setups import Setup, choices_in, make_recipe
from cartpole_core.program import program, shell_line
from cartpole_core.settings import show

SET, PHYSICS, REWARD, RANDOMISE = "set.", "physics.", "reward.", "randomise."
_PREFIXES = {"settings": SET, "physics": PHYSICS, "reward": REWARD, "randomise": RANDOMISE}
_PLAIN_KEYS = (
    "agent",
    "preset",
    "task",
    "steps",
    "episodes",
    "until_solved",
    "judge",
    "episode_steps",
    "seed",
    "seeds",
)


def setup_from(link: Mapping[str, object]) -> Setup:
    def under(prefix: str) -> dict[str, object]:
        return {key.removeprefix(prefix): v for key, v in link.items() if key.startswith(prefix)}

    for key in link:
        if key not in _PLAIN_KEYS and not key.startswith((*_PREFIXES.values(),)):
            raise unknown(
                "part of an address called", key, (*_PLAIN_KEYS, *(f"{each}NAME" for each in _PREFIXES.values()))
            )
    recipe = make_recipe(
        str(link.get("agent", DEFAULT_AGENT)),
        str(link["preset"]) if "preset" in link else None,
        under(SET),
        str(link.get("task", "v1")),
        under(PHYSICS),
        link.get("steps"),
        link.get("until_solved", False),
        link.get("judge"),
        under(REWARD),
        under(RANDOMISE),
        link.get("episode_steps"),
        link.get("episodes"),
    )
    return Setup(recipe, seed_range(link.get("seed", FIRST_SEED.default), link.get("seeds", SEEDS.default)))


def sift(link: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """The parts of an address that are good, and a sentence about each of the others."""
    good: dict[str, str] = {}
    problems = []
    for key in sorted(
        link, key=lambda key: (key != "agent", key != "preset", key != "task", key == f"{PHYSICS}target")
    ):
        try:
            setup_from(good | {key: link[key]})
            good[key] = link[key]
        except LabError as error:
            problems.append(str(error))
    return good, problems


def _choices(setup: Setup) -> dict[str, Any]:
    seeds = {"seed": setup.seeds[0], "seeds": len(setup.seeds) != SEEDS.default and len(setup.seeds)}
    return choices_in(setup.recipe) | {name: value for name, value in seeds.items() if value}


def link_of(setup: Setup) -> dict[str, str]:
    link = {"agent": setup.recipe.agent}
    for name, value in _choices(setup).items():
        if isinstance(value, dict):
            link |= {_PREFIXES[name] + key: show(each) for key, each in value.items()}
        else:
            link[name] = show(value)
    return link


def parts_of(recipe: Recipe) -> dict[str, object]:
    """Every part of a recipe under its name in an address, changed or not. A preset is only a label."""
    whole: dict[str, Any] = recipe.to_json() | {"steps": recipe.budget, "episodes": recipe.episode_budget}
    under = {prefix + name: value for part, prefix in _PREFIXES.items() for name, value in whole[part].items()}
    return {name: whole[name] for name in _PLAIN_KEYS if name in whole and name != "preset"} | under


def command_of(setup: Setup) -> str:
    words = ["train", setup.recipe.agent]
    for name, value in _choices(setup).items():
        option = "--set" if name == "settings" else f"--{name.replace('_', '-')}"
        if isinstance(value, dict):
            words += [word for key, each in value.items() for word in (option, f"{key}={show(each)}")]
        else:
            words += [option] if value is True else [option, str(value)]
    return f"{program()} {shell_line(words)}"


def python_of(setup: Setup) -> str:
    arguments = "".join(f", {name}={value!r}" for name, value in _choices(setup).items())
    return f"import cartpole_core as lab\n\nexperiment = lab.train({setup.recipe.agent!r}{arguments})"
