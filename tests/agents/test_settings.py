"""No setting is ignored: each one changes its agent's run."""

from functools import cache

import pytest

from cartpole_core.agents.registry import BUILT_IN
from cartpole_core.experiments.run import run_to_end
from cartpole_core.jobs.setups import make_recipe
from cartpole_core.policies.forms import from_bytes
from cartpole_core.settings import spread

# What must hold for a setting to have something to act on within a short run.
BESIDE = {"random-guess": {"full_episodes": 2}, "hill-climb": {"full_episodes": 2}, "reinforce": {"learning_rate": 0.1}}
NEEDS = {
    "baseline": {"standardise": "never"},
    "value_rate": {"baseline": "learned"},
    "value_updates": {"baseline": "learned"},
    "epsilon_episodes": {"epsilon_decay": "harmonic"},
    "epsilon_factor": {"epsilon_decay": "factor"},
}
BUDGETS = {"imitation": 2000, "dqn": 700, "ppo": 2100, "model-lqr": 600, "stop_at_pass_mark": 40_000}


@cache
def trace(agent, budget, **settings):
    """The episodes and the policies of a few seeds."""
    recipe = make_recipe(agent, settings=BESIDE.get(agent, {}) | settings, steps=budget)
    runs = [run_to_end(recipe, seed, keep_policies=True) for seed in range(3)]
    assert [run.result.error for run in runs] == [None] * 3
    weights = [from_bytes(policy).arrays() for run in runs for policy in run.policies.values()]
    return [each["step"].tolist() for run in runs for each in run.episodes], [
        each.tobytes() for part in weights for each in part
    ]


def other_values(setting, usual):
    """Every other choice; for a number, its lowest value or, if it is there already, a higher one."""
    if not setting.is_number:
        return [each for each in setting.choices or (False, True) if each != usual]
    if setting.name == "target_steps":  # Up to the default, all act alike, as it says.
        return [3 * usual]
    return [next(each for each in spread(setting, setting.low, setting.high, 3) if each != usual)]


@pytest.mark.parametrize(("agent", "name"), [(key, name) for key, agent in BUILT_IN.items() for name in agent.fields])
def test_every_setting_of_every_agent_changes_its_run(agent, name):
    setting, budget = BUILT_IN[agent].fields[name], BUDGETS.get(name) or BUDGETS.get(agent, 8000)
    needs = NEEDS.get(name, {})
    for value in other_values(setting, BESIDE.get(agent, {}).get(name, setting.default)):
        assert trace(agent, budget, **needs, **{name: value}) != trace(agent, budget, **needs), value
