"""Slow, obvious twins of the kernels, and small conveniences."""

import itertools
import time
from contextlib import contextmanager
from unittest import mock
from weakref import WeakKeyDictionary

import gymnasium
import numpy as np

import cartpole_core as lab
from cartpole_core.agents.registry import BUILT_IN
from cartpole_core.experiments.kinds import History, Trained
from cartpole_core.experiments.recipes import Recipe
from cartpole_core.experiments.records import Checkpoint, RunResult
from cartpole_core.experiments.run import Run, run_to_end
from cartpole_core.jobs import confirming, placed_run, training
from cartpole_core.jobs.setups import make_recipe
from cartpole_core.policies.forms import Network, from_bytes, parameter_count
from cartpole_core.store import open_store

LEARNERS = [key for key, agent in BUILT_IN.items() if agent.fixed_policy is None]


def write_agent(home, *lines):
    """An agent called mine, whose `learn` is these lines."""
    head = "import numpy as np\nfrom cartpole_core import linear, network\ndef learn(env, settings, rng):\n"
    (home / "agents").mkdir(parents=True, exist_ok=True)
    (home / "agents" / "mine.py").write_text(head + "".join(f"    {line}\n" for line in lines))


@contextmanager
def runs_held(after=0):
    """All but the first few runs stand still until they are stopped, so that no stop has to race them."""
    advance, places, next_place = Run.advance, WeakKeyDictionary(), itertools.count()

    def held(run, stop=False):
        if run not in places:
            places[run] = next(next_place)
        return advance(run, stop) if stop or places[run] < after else time.sleep(0.001)

    with mock.patch.object(Run, "advance", held), mock.patch.object(placed_run.side_processes, "start"):
        yield


def runs_held_aside():
    """To be called in a side process."""
    return len(placed_run._held)


def stopped_confirmation():
    """A pair of experiments, and the jobs that began to confirm them."""
    pair = [lab.train("cem", seeds=2, steps=3000, settings={"population": size}) for size in (10, 30)]
    with runs_held(after=1):
        jobs = confirming.confirm(pair)
        training.stop_all(jobs)
        assert all(job.wait() for job in jobs)
    return pair, jobs


def results(agent, seeds, **options):
    recipe = make_recipe(agent, **options)
    return [run_to_end(recipe, seed).result for seed in seeds]


def final_policy(agent, seed=0, **options):
    update = run_to_end(make_recipe(agent, **options), seed, keep_policies=True)
    assert update.result.error is None
    return from_bytes(update.policies[update.checkpoints[-1].step])


def random_network(sizes, activation="tanh", seed=0):
    rng = np.random.default_rng(seed)
    parameters = rng.normal(0, 0.4, parameter_count(sizes)).astype(np.float32)
    return Network(sizes, parameters, activation, np.float32([1, 2, 3, 0.5, 1][: sizes[0]]), "logits")


def slow_outputs(network, observations):
    flow = np.asarray(observations, float) * network.input_scale
    *hidden, (weights, biases) = network.layers()
    for layer_weights, layer_biases in hidden:
        flow = flow @ layer_weights + layer_biases
        flow = np.tanh(flow) if network.activation == "tanh" else np.maximum(flow, 0)
    return flow @ weights + biases


def gymnasium_returns(choose, episodes, env=None):
    env, returns = env or gymnasium.make("CartPole-v1"), np.zeros(episodes)
    for episode in range(episodes):
        observation, is_over = env.reset(seed=episode)[0], False
        while not is_over:
            observation, reward, fell, time_is_up, _ = env.step(int(choose(observation)))
            returns[episode] += reward
            is_over = fell or time_is_up
    return returns


def agrees(returns, mean, episodes=100):
    """Within four standard errors of the difference."""
    return abs(returns.mean() - mean) <= 4 * returns.std() * np.sqrt(1 / len(returns) + 1 / episodes) + 0.02 * mean


def history(experiment):
    return open_store().experiments.history(lab.load(experiment).id)


def fingerprint(experiment):
    """All that a run's seed decides."""
    found = history(experiment)
    return {
        run.seed: (
            run._replace(seconds=0),
            found.episodes[run.seed][["step", "return"]].tolist(),
            [each._replace(seconds=0) for each in found.checkpoints[run.seed]],
            open_store().runs.whole(found.experiment.id, run.seed).policies,
        )
        for run in found.experiment.runs
    }


def timeless(sweep_document):
    cells = sweep_document["cells"] + sweep_document["confirmation"]
    return [(cell["values"], [run | {"seconds": 0} for run in cell["runs"]]) for cell in cells]


def made_up(name, steps, test_means=None, budget=1000, collapsed=0):
    runs, checkpoints = [], {}
    for seed, (step, mean) in enumerate(zip(steps, test_means or [500.0] * len(steps), strict=True)):
        runs.append(RunResult(seed, "finished", budget, solved=step is not None, steps_to_solve=step, test_mean=mean))
        curve = [(step or budget, mean), *[(budget, 9)] * (seed < collapsed)]
        checkpoints[seed] = [Checkpoint(at, 0, 0, score, {}, False) for at, score in curve]
    return History(Trained(name, Recipe("cem", budget=budget), tuple(runs), status="finished"), {}, checkpoints)
