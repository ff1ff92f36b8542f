"""The Python API, which the commands call too. Bad input raises `LabError`.

Each function imports what it alone needs: Numba, SciPy and pandas take a while to load.
"""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from cartpole_core.errors import LabError
from cartpole_core.experiments.kinds import Experiment, Sweep
from cartpole_core.experiments.recipes import seed_range
from cartpole_core.jobs.pool import Pool, shared_pool
from cartpole_core.jobs.stored_job import StoredJob
from cartpole_core.policies.constructors import linear, network, table
from cartpole_core.policies.forms import Policy, from_bytes
from cartpole_core.store import open_store
from cartpole_core.world.task import Task

if TYPE_CHECKING:
    from gymnasium import Env

    from cartpole_core.analysis.comparison import Comparison

__all__ = [
    "act",
    "check",
    "check_agent",
    "compare",
    "delete",
    "empty_bin",
    "episodes",
    "export",
    "import_files",
    "library",
    "linear",
    "load",
    "make_env",
    "network",
    "policy",
    "resume",
    "start",
    "stop",
    "stress",
    "sweep",
    "table",
    "train",
]

Named = Experiment | str  # an experiment or its id
Settings = Mapping[str, object] | None
OnProgress = Callable[[Experiment], None] | None

_STOPPING_SECONDS = 1.0


def load(experiment: Named) -> Experiment:
    """An experiment as it stands now."""
    return open_store().experiments.get(experiment if isinstance(experiment, str) else experiment.id)


def library() -> list[Experiment]:
    """Every experiment, newest first."""
    return open_store().experiments.all()


def delete(*experiments: Named, erase: bool = False) -> None:
    """Moves experiments to the bin, which stops them, or erases them for good. All of them, or none."""
    store, ids = open_store(), [load(each).id for each in experiments]
    store.library.set_deleted(ids, True)
    if erase:
        store.library.erase(ids)


def empty_bin() -> int:
    """Erases all that is in the bin, and returns how many that was."""
    ids = [entry.id for entry in open_store().library.entries(deleted=True)]
    open_store().library.erase(ids)
    return len(ids)


def _see_through(begin: Callable[[Pool], StoredJob], workers: object, on_progress: OnProgress) -> Experiment:
    """Waits for a job. Ctrl-C stops it and keeps what it has."""
    pool = shared_pool() if workers is None else Pool(workers)
    try:
        job = begin(pool)
        try:
            while not job.wait(0.2):
                if on_progress:
                    on_progress(load(job.id))
        except KeyboardInterrupt:
            open_store().liveness.request(job.id, "stop")
            pool.hurry(job.id)
            job.wait(_STOPPING_SECONDS)
            raise
    finally:
        if workers is not None:
            pool.close()
    return load(job.id)


def _begin(
    agent: str, pool: Pool, seed: object = 0, seeds: object = 10, name: str | None = None, **recipe: Any
) -> StoredJob:
    from cartpole_core.jobs import training
    from cartpole_core.jobs.setups import make_recipe

    return training.start(make_recipe(agent, **recipe), seed_range(seed, seeds), name, pool=pool)


def train(
    agent: str,
    *,
    preset: str | None = None,
    settings: Settings = None,
    task: str = "v1",
    physics: Settings = None,
    seed: int = 0,
    seeds: int = 10,
    steps: int | None = None,
    episodes: int | None = None,
    until_solved: bool = False,
    judge: str | None = None,
    reward: Settings | str = None,
    randomise: Mapping[str, Sequence[float]] | None = None,
    episode_steps: int | None = None,
    name: str | None = None,
    workers: int | None = None,
    on_progress: OnProgress = None,
) -> Experiment:
    """Trains `seeds` runs, from the seed `seed` up, and returns the stored experiment."""
    recipe: dict[str, Any] = {"preset": preset, "settings": settings, "task": task, "physics": physics, "steps": steps}
    recipe |= {"episodes": episodes, "until_solved": until_solved, "judge": judge}
    recipe |= {"reward": reward, "randomise": randomise, "episode_steps": episode_steps}
    return _see_through(lambda pool: _begin(agent, pool, seed, seeds, name, **recipe), workers, on_progress)


def start(agent: str, **options: Any) -> StoredJob:
    """`train` in the background. The job has an `id`, and `wait(timeout)`."""
    return _begin(agent, shared_pool(), **options)


def stop(experiment: Named) -> None:
    """Stops a live experiment or sweep, whichever process runs it."""
    from cartpole_core.jobs.training import ask

    ask(load(experiment).id, "stop")


def resume(
    experiment: Named,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    on_progress: OnProgress = None,
) -> Experiment:
    """Finishes a stopped experiment or sweep. With `steps` or `episodes`, trains an experiment longer."""
    from cartpole_core.jobs.continuing import go_on
    from cartpole_core.sweeps.running import resume_sweep

    found = load(experiment)
    if isinstance(found, Sweep):
        if steps is not None or episodes is not None:
            raise LabError("A sweep's budget cannot change. Resume it as it is, or start a new one.")
        return _see_through(lambda pool: resume_sweep(found, scheduler, pool), workers, on_progress)
    return _see_through(lambda pool: go_on(found.id, steps, episodes, pool=pool), workers, on_progress)


def sweep(
    agent: str,
    *,
    grid: Mapping[str, Sequence[object]] | None = None,
    trials: int | None = None,
    over: Mapping[str, Sequence[object] | None] | None = None,
    objective: str = "area",
    scheduler: str | None = None,
    seed: int = 0,
    seeds: int = 10,
    name: str | None = None,
    workers: int | None = None,
    on_progress: OnProgress = None,
    **starting: Any,
) -> dict[str, Any]:
    """Runs a grid or a search from the `starting` options of `train`. Returns the sweep's document."""
    from cartpole_core.jobs.setups import make_recipe
    from cartpole_core.sweeps.outcome import sweep_document
    from cartpole_core.sweeps.plan import main_settings, make_plan
    from cartpole_core.sweeps.running import start_sweep

    recipe = make_recipe(agent, **starting)
    if not all(isinstance(each, Mapping | None) for each in (grid, over)):
        raise LabError('grid and over go from names to values, such as {"population": [5, 50]}.')
    if trials is not None and not over and (fixed := starting.get("settings")):
        over = dict.fromkeys(name for name in main_settings(agent) if name not in fixed)
    plan = make_plan(recipe, seed_range(seed, seeds), grid, trials, over, objective)
    done = _see_through(lambda pool: start_sweep(recipe, plan, name, scheduler, pool), workers, on_progress)
    assert isinstance(done, Sweep)
    return sweep_document(done)


def episodes(experiment: Named) -> dict[int, np.ndarray]:
    """By seed, every stored training episode: arrays with the fields `step`, `return`, `seconds` and `score`."""
    found = load(experiment)
    return {seed: open_store().runs.episodes(found.id, seed) for seed in found.seeds}


def policy(experiment: Named, seed: int | None = None) -> Policy:
    """The kept policy of one seed, by default the first."""
    return from_bytes(open_store().runs.kept_policy(load(experiment), seed))


def act(policy: Policy, observations: ArrayLike) -> np.ndarray:
    """The greedy action, 0 or 1, for an observation or an array of them."""
    from cartpole_core.policies.scores import scores

    seen = np.asarray(observations, np.float32)
    if seen.shape[-1:] != (4,):
        raise LabError(f"An observation is 4 numbers, but these have the shape {seen.shape}.")
    left, right = scores(policy, seen.reshape(-1, 4)).T
    return (right >= left).astype(np.int64).reshape(seen.shape[:-1])[()]


def make_env(
    task: str = "v1",
    physics: Settings = None,
    render_mode: str | None = None,
    *,
    reward: Settings | str = None,
    randomise: Mapping[str, Sequence[float]] | None = None,
) -> "Env[Any, Any]":
    """A task as a real Gymnasium environment."""
    from cartpole_core.world.gym_bridge import make_gym_env
    from cartpole_core.world.practice import Practice, checked_ranges, checked_reward

    judged = Task.checked(task, physics)
    practice = Practice(task, judged.physics, checked_reward(judged, reward), checked_ranges(randomise))
    return make_gym_env(practice, render_mode)


def compare(*experiments: Named) -> "Comparison":
    from cartpole_core.analysis import comparison

    return comparison.compare([open_store().experiments.history(load(each).id) for each in experiments])


def stress(
    experiment: Named,
    vary: Mapping[str, Sequence[object]],
    *,
    seed: int | None = None,
    episodes: int | None = None,
    endurance: bool = False,
) -> dict[str, Any]:
    """The kept policy's mean test score for every combination of the physics values in `vary`."""
    from cartpole_core.analysis.stress import EPISODES, Endurance, StressMap

    found = load(experiment)
    subject = policy(found, seed), found.recipe.task, found.recipe.samples, found.run(seed).seed
    study = StressMap(*subject, vary, EPISODES.default if episodes is None else episodes)
    study.work()
    document = {"id": found.id, "seed": subject[3], "judge": found.recipe.judge, **study.document()}
    if endurance:
        (long_run := Endurance(*subject)).work()
        document["endurance"] = long_run.document()
    return document


def check(experiment: Named, on_progress: OnProgress = None) -> tuple[bool, str]:
    """Reruns an experiment. Returns whether it matched, and a sentence."""
    from cartpole_core.jobs.reruns import check_result, start_check

    store, original = open_store(), load(experiment)
    rerun = _see_through(lambda _: start_check(original), None, on_progress)
    result = check_result(original, rerun)
    store.library.drop_drafts([rerun.id])
    return result


def check_agent(key: str, on_progress: OnProgress = None) -> tuple[bool, str]:
    """Checks an agent of your own against ours of the same algorithm. Returns whether it passed, and some sentences."""
    from cartpole_core.course import checking

    begun = checking.begin_check(key)
    try:
        for job in begun.jobs:
            _see_through(lambda _, job=job: job, None, on_progress)  # type: ignore[misc]
        passed, sentences = checking.finding_of(begun)
        return passed, " ".join(sentences)
    finally:
        checking.drop(begun)


def export(
    experiments: Named | Sequence[Named], path: str | PathLike[str], seed: int | None = None, **style: object
) -> None:
    """Writes a .csv, .gif, .html, .onnx or .zip file, or a figure as .svg, .png or .pdf.

    A figure takes the options `curve`, `against`, `smoothing`, `band` and `log`.
    """
    from cartpole_core.exchange.exporting import export_file

    several = [experiments] if isinstance(experiments, Named) else experiments
    export_file([load(each) for each in several], Path(path), seed, **style)


def import_files(
    *paths: str | PathLike[str],
    as_seeds: bool = False,
    column: str | None = None,
    step_column: str | None = None,
    name: str | None = None,
) -> list[Experiment]:
    """Imports bundles and other tools' logs: all of them, or none."""
    from cartpole_core.exchange import importing

    files = importing.read_files([Path(path) for path in paths])
    return importing.import_files(files, as_seeds, column, name, step_column)
