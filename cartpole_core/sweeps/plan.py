"""What a sweep will try, and what it is looking for."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from cartpole_core.agents.contract import Agent
from cartpole_core.agents.registry import get_agent
from cartpole_core.errors import LabError, unknown
from cartpole_core.experiments.cells import DEFAULT_OBJECTIVE, OBJECTIVES, Plan
from cartpole_core.experiments.recipes import Recipe
from cartpole_core.limits import MAX_SWEEP_RUNS, MAX_TRIALS
from cartpole_core.settings import Setting, Value, as_list, build, check_all, fields, log_stops, plain, show, spread
from cartpole_core.world.rewards import Reward
from cartpole_core.world.task import Physics

_SUGGESTED_VALUES = 7
TRIALS = Setting(
    "Trials", "How many combinations of settings to try.", 1, MAX_TRIALS, log=True, name="trials", kind=int, default=30
)


def sweepable(agent: Agent) -> dict[str, Setting]:
    """The agent's settings, then the physics, then the weights of the reward."""
    own = agent.fields
    weights = {name: replace(each, label=f"Reward: {each.label.lower()}") for name, each in fields(Reward).items()}
    return own | {name: setting for name, setting in (fields(Physics) | weights).items() if name not in own}


def main_settings(agent: str) -> list[str]:
    return [name for name, setting in get_agent(agent).fields.items() if setting.main]


def changed(agent: Agent, recipe: Recipe, changes: Mapping[str, object]) -> Recipe:
    own = agent.fields
    settings = check_all(own, recipe.settings | {k: v for k, v in changes.items() if k in own})
    weights = {k: v for k, v in changes.items() if k not in own and k in Reward._fields}
    task = recipe.task.with_physics({k: v for k, v in changes.items() if k not in own and k not in weights})
    return replace(recipe, settings=settings, task=task, reward=build(Reward, plain(recipe.reward) | weights))


def _grid_values(setting: Setting, values: Sequence[object]) -> list[Value]:
    """A bad value stays, as it was typed, and its cells are marked. Only all bad is refused."""
    kept: list[Value] = []
    errors = []
    for value in values:
        try:
            kept.append(setting.check(value))
        except LabError as error:
            errors.append(error)
            kept.append(_as_typed(value))
    if len(errors) == len(values):
        raise errors[0] if errors else LabError(f"Give at least one value of {setting.name}.")
    return list(dict.fromkeys(kept))


def invalid_values(recipe: Recipe, plan: Plan) -> list[str]:
    """A sentence for each setting of a grid that has values which cannot run."""
    declared, sentences = sweepable(get_agent(recipe.agent)), []
    for name, values in plan.grid.items():
        if bad := [show(value) for value in values if not declared[name].allows(value)]:
            sentences.append(f"“{declared[name].label}” must be {declared[name].allowed}, not {' or '.join(bad)}.")
    return sentences


def _as_typed(value: object) -> Value:
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    return number if math.isfinite(number) else str(value)[:60]


def _range(setting: Setting, bounds: Sequence[object] | None) -> list[float]:
    if not setting.is_number:
        if bounds:
            raise LabError(f"A search tries every choice of {setting.name}. Name it without values.")
        return []
    if bounds and len(bounds) != 2:
        raise LabError(f"Give the range of {setting.name} as a low and a high value.")
    low, high = sorted(setting.kind(setting.check(bound)) for bound in bounds or (setting.low, setting.high))
    return [low, high]


def make_plan(
    recipe: Recipe,
    seeds: Sequence[int],
    grid: Mapping[str, Sequence[object]] | None = None,
    trials: object = None,
    over: Mapping[str, Sequence[object] | None] | None = None,
    objective: str = DEFAULT_OBJECTIVE,
) -> Plan:
    """A search without `over` varies the agent's main settings, across their declared ranges."""
    declared = sweepable(get_agent(recipe.agent))
    grid = grid and {name: as_list(values) for name, values in grid.items()}
    over = over and {name: None if bounds is None else as_list(bounds) for name, bounds in over.items()}
    if bool(grid) == (trials is not None) or (grid and over):
        raise LabError(
            "A sweep is either a grid or a search.", "Give --grid NAME=V1,V2,... or --trials N, with --over."
        )
    if objective not in OBJECTIVES:
        raise unknown("objective", objective, OBJECTIVES)
    for name in grid or over or {}:
        if name not in declared:
            raise unknown(f"{recipe.agent} setting, physics setting or weight of the reward", name, declared)
    if "target" in (grid or over or {}) and "target" not in recipe.settings and not recipe.task.rules.parks:
        raise LabError(f"Only the task park has a target, and this is {recipe.task.name}.")
    if grid and len(grid) > 2:
        raise LabError("A grid varies one or two settings. For more, use a search.", "Give --trials N.")
    size = math.prod(map(len, grid.values())) if grid else int(TRIALS.check(trials))
    if size * len(seeds) > MAX_SWEEP_RUNS:
        raise LabError(f"That is {size * len(seeds):,} runs, and the limit is {MAX_SWEEP_RUNS:,}.")
    plan = Plan(seeds[0], len(seeds), objective)
    if grid:
        return replace(plan, grid={name: _grid_values(declared[name], values) for name, values in grid.items()})
    over = over or dict.fromkeys(main_settings(recipe.agent))
    if not over:
        raise LabError(
            f"{recipe.agent} has no settings to search. Choose some of the physics.", "Name them with --over."
        )
    return replace(plan, trials=size, ranges={name: _range(declared[name], bounds) for name, bounds in over.items()})


def suggested_values(setting: Setting, recipe: Recipe) -> list[Value]:
    """On a log scale, from well below the starting value to well above it."""
    if not setting.is_number:
        return list(setting.choices or (False, True))
    if setting.name in Reward._fields and setting.name not in recipe.settings:
        return [setting.high * share for share in (-0.2, -0.1, -0.05, 0, 0.05, 0.1, 0.2)]
    if not setting.log:
        return spread(setting, setting.kind(setting.low), setting.kind(setting.high), _SUGGESTED_VALUES - 1)
    start = recipe.settings.get(setting.name, setting.default)
    stops = log_stops(setting, start)
    around = (stops.index(start) + 3 * (place - _SUGGESTED_VALUES // 2) for place in range(_SUGGESTED_VALUES))
    return [stops[place] for place in around if 0 <= place < len(stops)]
