"""Choosing settings with Optuna's sampler. The store holds the history; Optuna holds nothing."""

import warnings
from collections.abc import Sequence

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from cartpole_core.agents.contract import Agent
from cartpole_core.experiments.cells import OBJECTIVES, Cell, Plan
from cartpole_core.experiments.kinds import Sweep
from cartpole_core.settings import Values
from cartpole_core.sweeps.plan import sweepable

# Trials are chosen in rounds of a fixed size, so that the number of workers changes nothing.
ROUND = 6

optuna.logging.set_verbosity(optuna.logging.ERROR)
warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)


def _distributions(agent: Agent, plan: Plan) -> dict[str, BaseDistribution]:
    declared, found = sweepable(agent), dict[str, BaseDistribution]()
    for name, bounds in plan.ranges.items():
        setting = declared[name]
        if not setting.is_number:
            found[name] = CategoricalDistribution(setting.choices or (False, True))
        elif setting.kind is int:
            found[name] = IntDistribution(int(bounds[0]), int(bounds[1]), setting.log)
        else:
            found[name] = FloatDistribution(bounds[0], bounds[1], setting.log)
    return found


def _study(agent: Agent, sweep: Sweep, cells: Sequence[Cell]) -> optuna.Study:
    seed = (sweep.plan.first_seed + len(cells)) % 2**32
    sampler = optuna.samplers.TPESampler(seed=seed, constant_liar=True, n_startup_trials=ROUND)  # One round is random.
    study, space = optuna.create_study(direction="maximize", sampler=sampler), _distributions(agent, sweep.plan)
    for cell in cells:
        if (mean := sweep.mean_of(cell)) is not None:
            value = OBJECTIVES[sweep.plan.objective].sign * mean
            study.add_trial(optuna.trial.create_trial(params=cell.changes, distributions=space, value=value))
    return study


def next_round(agent: Agent, sweep: Sweep, cells: Sequence[Cell]) -> list[Values]:
    study, space = _study(agent, sweep, cells), _distributions(agent, sweep.plan)
    trials = [study.ask(space).params for _ in range(min(ROUND, sweep.plan.trials - len(cells)))]
    for trial in trials:
        for name, value in trial.items():
            if isinstance(value, float):  # Three digits are as good, and can be typed.
                low, high = sweep.plan.ranges[name]
                trial[name] = min(max(float(f"{value:.3g}"), low), high)
    return trials


def importances(agent: Agent, sweep: Sweep, cells: Sequence[Cell]) -> dict[str, float]:
    """How much each setting sets the best trials apart, by PED-ANOVA. Empty with too few to tell."""
    means = [sweep.mean_of(cell) for cell in cells if cell.scores]
    if len(means) < 2 * ROUND or len(set(means)) == 1 or len(sweep.plan.ranges) < 2:
        return {}
    evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
    found = optuna.importance.get_param_importances(_study(agent, sweep, cells), evaluator=evaluator)
    return {name: float(share) for name, share in found.items()}
