"""Takes every agent through random corners of its settings and of the physics."""

import os
import random
import subprocess
import sys

import numba
import pytest

from cartpole_core.agents.registry import BUILT_IN
from cartpole_core.experiments.run import Run
from cartpole_core.jobs.setups import make_recipe
from cartpole_core.settings import fields
from cartpole_core.world.rewards import Reward
from cartpole_core.world.task import VARIABLE_PHYSICS, Physics
from tests.harness import ROOT

IS_COMPILED = not numba.config.DISABLE_JIT
MOST_CHUNKS = 12  # The widest corners take minutes to reach even a small budget.


def corner(declared, rng, changed_share):
    def pick(setting):
        return rng.choice(setting.choices or ((False, True) if setting.kind is bool else (setting.low, setting.high)))

    return {name: pick(setting) for name, setting in declared.items() if rng.random() < changed_share}


def main():
    rng = random.Random(0)
    for key, agent in BUILT_IN.items():
        for trial in range(24 if IS_COMPILED else 1):
            share = (0.3, 1.0)[trial % 2] if IS_COMPILED else 0
            task = ("v0", "v0", "swing-up", "park")[trial // 2 % 4]
            physics = corner(fields(Physics), rng, share / 2) | {"target": 0.1 if task == "park" else 1}
            ranges = {name: (fields(Physics)[name].low, fields(Physics)[name].high) for name in VARIABLE_PHYSICS}
            recipe = make_recipe(
                key,
                settings=corner(agent.fields, rng, share),
                physics=physics,
                task=task,
                reward=corner(fields(Reward), rng, share / 2),
                randomise=ranges if trial % 3 == 2 and agent.fixed_policy is None else None,
                episode_steps=rng.choice([None, 10, 1000]) if IS_COMPILED else None,
                steps=rng.choice([1, 3000]) if IS_COMPILED else 1,
            )
            run = Run(recipe, trial)
            for chunk in range(MOST_CHUNKS + 1):
                if not run.is_over:
                    run.advance(stop=chunk == MOST_CHUNKS)
            error = run.whole().result.error
            assert error is None or error.startswith("It diverged"), (recipe, error)
        print(key)


@pytest.mark.parametrize("environment", [{"NUMBA_BOUNDSCHECK": "1"}, {"NUMBA_DISABLE_JIT": "1"}], ids=str)
@pytest.mark.slow
def test_every_agent_at_the_corners_of_its_settings(environment):
    """Kernels check no bounds, so this runs in a process where they do."""
    done = subprocess.run(
        [sys.executable, "-m", __name__], cwd=ROOT, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == list(BUILT_IN)


if __name__ == "__main__":
    main()
