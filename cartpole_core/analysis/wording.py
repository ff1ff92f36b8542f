"""A set-up in the words of its sliders, for pages. Commands and addresses use the settings' names."""

from contextlib import suppress

from cartpole_core.agents.registry import BUILT_IN, agent_title, get_agent
from cartpole_core.errors import LabError
from cartpole_core.experiments.recipes import BUDGET, EPISODE_BUDGET, FIRST_SEED, JUDGE, SEEDS, UNTIL_SOLVED, Recipe
from cartpole_core.jobs.setups import Setup, choices_in
from cartpole_core.settings import Setting, Value, fields, plain, show
from cartpole_core.world.practice import EPISODE_STEPS
from cartpole_core.world.rewards import formula
from cartpole_core.world.task import Physics, Task

# The diagnostics whose names do not explain them.
DIAGNOSTICS = {
    "gradient_variance": "The variance of one update's gradient, summed over the weights, from how much the last 20 "
    "updates differed. It grows as episodes lengthen, so compare two set-ups at similar scores.",
    "agreement": "The share of the pupil's pushes in its last episode that the teacher would have made too.",
    "labels": "How many states the teacher has labelled.",
    "sweeps": "The sweeps over the table that the values took to settle, after the last episode.",
    "known_transitions": "How many different steps, from a cell by a push to a cell, the model has seen.",
}


def value_text(value: Value) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:,}" if isinstance(value, int) else show(value)


def settings_of(agent: str) -> dict[str, Setting]:
    """A stored experiment's agent may be gone, and then has none."""
    with suppress(LabError):
        return get_agent(agent).fields
    return {}


def _labelled(declared: dict[str, Setting], values: dict[str, Value]) -> list[str]:
    return [f"{declared[name].label if name in declared else name} {value_text(v)}" for name, v in values.items()]


def physics_in_words(values: dict[str, Value]) -> str:
    return ", ".join(_labelled(fields(Physics), values))


def task_in_words(task: Task) -> str:
    """What sets a task apart from the standard one, if anything does."""
    name = f"Task {task.name}" if task.name != Task().name else ""
    return ", ".join(filter(None, [name, physics_in_words(task.changed_physics)]))


def _practice_choices(recipe: Recipe) -> list[str]:
    ranges = [f"{fields(Physics)[name].label} from {show(low)} to {show(high)}" for name, low, high in recipe.randomise]
    return [
        f"Reward {formula(recipe.reward)}",
        ", ".join(ranges) or "No physics randomised",
        f"{EPISODE_STEPS.label} {value_text(recipe.episode_steps or 'as in the test')}",
    ]


def practice_in_words(recipe: Recipe) -> str:
    """How training differs from the task's usual, if it does."""
    usual = _practice_choices(Recipe(recipe.agent, task=recipe.task, reward=recipe.task.reward))
    return ", ".join(choice for choice in _practice_choices(recipe) if choice not in usual)


def why_it_cannot(recipe: Recipe) -> str | None:
    return BUILT_IN[recipe.agent].cannot.get(recipe.task.name) if recipe.agent in BUILT_IN else None


def _every_choice(setup: Setup) -> list[str]:
    recipe = setup.recipe
    rest: dict[Setting, Value] = {
        SEEDS: len(setup.seeds),
        FIRST_SEED: setup.seeds[0],
        UNTIL_SOLVED: recipe.until_solved,
        JUDGE: recipe.judge,
    }
    return [
        f"Task {recipe.task.name}",
        *_labelled(settings_of(recipe.agent), recipe.settings),
        *_practice_choices(recipe),
        *_labelled(fields(Physics), plain(recipe.task.physics)),
        *(f"{each.label} {value_text(recipe.budgets.get(each.name, 'none'))}" for each in (BUDGET, EPISODE_BUDGET)),
        *(f"{setting.label} {value_text(value)}" for setting, value in rest.items()),
    ]


def differences_in_words(setup: Setup, other: Setup) -> list[str]:
    """The choices of `setup` that `other`, of the same agent, does not share."""
    theirs = set(_every_choice(other))
    return [choice for choice in _every_choice(setup) if choice not in theirs]


def setup_in_words(setup: Setup) -> str:
    """The agent and its preset, its main settings and any others that were changed, and how much it trains."""
    recipe, choices = setup.recipe, choices_in(setup.recipe)
    main = [name for name, setting in settings_of(recipe.agent).items() if setting.main and name in recipe.settings]
    named = {name: recipe.settings[name] for name in (*main, *choices.get("settings", {}))}
    words = [
        agent_title(recipe.agent),
        f"preset {choices['preset']}" if "preset" in choices else "",
        *(_labelled(settings_of(recipe.agent), named)),
        task_in_words(recipe.task),
        practice_in_words(recipe),
        f"judged {recipe.judge}" if "judge" in choices else "",
        "stopping when solved" if recipe.until_solved else "",
        recipe.budget_in_words,
        f"seeds {setup.seeds[0]} to {setup.seeds[-1]}",
    ]
    return ", ".join(filter(None, words))
