"""The API's functions that train."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from cartpole_core.api.arguments import Named, OnProgress, Settings, checked, checked_like
from cartpole_core.api.results import Result, SweepDocument
from cartpole_core.api.stored import load
from cartpole_core.errors import LabError
from cartpole_core.experiments.kinds import Sweep
from cartpole_core.experiments.recipes import seed_range
from cartpole_core.jobs.pool import Pool, shared_pool
from cartpole_core.jobs.progress_bar import is_in_notebook, progress_bar
from cartpole_core.jobs.stored_job import StoredJob
from cartpole_core.settings import as_list
from cartpole_core.store import open_store

Learner = str | Callable[..., Any]  # an agent's key, or a function learn(env, settings, rng)
_STOPPING_SECONDS = 1.0


def _wait_for(job: StoredJob, pool: Pool, on_progress: OnProgress) -> Result:
    """Ctrl-C stops it and keeps what it has. A notebook gets a progress bar, unless it follows the progress itself."""
    with progress_bar() if on_progress is None and is_in_notebook() else nullcontext(on_progress) as follow:
        try:
            while not job.wait(0.2):
                if follow:
                    follow(load(job.id))
        except KeyboardInterrupt:
            open_store().liveness.request(job.id, "stop")
            pool.hurry(job.id)
            job.wait(_STOPPING_SECONDS)
            raise
    return load(job.id)


def _see_through(begin: Callable[[Pool], StoredJob], workers: object, on_progress: OnProgress) -> Result:
    pool = shared_pool() if workers is None else Pool(workers)
    try:
        return _wait_for(begin(pool), pool, on_progress)
    finally:
        if workers is not None:
            pool.close()


def _key_of(agent: Learner, settings: Settings) -> str:
    """A function becomes an agent of this program's, with the settings that it is given."""
    if isinstance(agent, str):
        return agent
    from cartpole_core.agents.registry import FUNCTIONS
    from cartpole_core.agents.yours.functions import agent_of

    made = agent_of(agent, settings or {})
    FUNCTIONS[made.key] = made
    return made.key


def _begin(
    agent: Learner, pool: Pool, seed: object = 0, seeds: object = 10, name: str | None = None, **recipe: Any
) -> StoredJob:
    from cartpole_core.jobs import training
    from cartpole_core.jobs.setups import make_recipe

    made = make_recipe(_key_of(agent, recipe.get("settings")), **recipe)
    return training.start(made, seed_range(seed, seeds), name, pool=pool)


@checked
def train(
    agent: Learner,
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
) -> Result:
    """Trains `seeds` runs, from the seed `seed` up, and returns the stored experiment."""
    recipe: dict[str, Any] = {"preset": preset, "settings": settings, "task": task, "physics": physics, "steps": steps}
    recipe |= {"episodes": episodes, "until_solved": until_solved, "judge": judge}
    recipe |= {"reward": reward, "randomise": randomise, "episode_steps": episode_steps}
    return _see_through(lambda pool: _begin(agent, pool, seed, seeds, name, **recipe), workers, on_progress)


@checked_like(train, but="on_progress")
def start(agent: Learner, *, workers: int | None = None, **options: Any) -> StoredJob:
    """`train` in the background. The job has an `id`, and `wait(timeout)`."""
    if workers is None:
        return _begin(agent, shared_pool(), **options)
    pool = Pool(workers)
    try:
        job = _begin(agent, pool, **options)
    except BaseException:
        pool.close()
        raise

    def close_after() -> None:
        job.ended.wait()
        pool.close()

    threading.Thread(target=close_after, daemon=True).start()
    return job


@checked
def stop(experiment: Named) -> None:
    """Stops a live experiment or sweep, whichever process runs it."""
    from cartpole_core.jobs.training import ask

    ask(load(experiment).id, "stop")


@checked
def resume(
    experiment: Named,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    on_progress: OnProgress = None,
) -> Result:
    """Finishes a stopped experiment or sweep. With `steps` or `episodes`, trains an experiment longer."""
    from cartpole_core.jobs.continuing import go_on
    from cartpole_core.sweeps.running import resume_sweep

    found = load(experiment)
    if isinstance(found, Sweep):
        if steps is not None or episodes is not None:
            raise LabError("A sweep's budget cannot change. Resume it as it is, or start a new one.")
        return _see_through(lambda pool: resume_sweep(found, scheduler, pool), workers, on_progress)
    return _see_through(lambda pool: go_on(found.id, steps, episodes, pool=pool), workers, on_progress)


@checked_like(train)
def sweep(
    agent: Learner,
    *,
    grid: Mapping[str, Sequence[object]] | None = None,
    trials: int | None = None,
    over: Mapping[str, Sequence[object] | None] | Sequence[str] | None = None,
    objective: str = "area",
    scheduler: str | None = None,
    seed: int = 0,
    seeds: int = 10,
    name: str | None = None,
    workers: int | None = None,
    on_progress: OnProgress = None,
    **starting: Any,
) -> SweepDocument:
    """Runs a grid or a search from the `starting` options of `train`. Returns the sweep's document."""
    from cartpole_core.jobs.setups import make_recipe
    from cartpole_core.sweeps.outcome import sweep_document
    from cartpole_core.sweeps.plan import main_settings, make_plan
    from cartpole_core.sweeps.running import start_sweep

    recipe = make_recipe(_key_of(agent, starting.get("settings")), **starting)
    if over is not None and not isinstance(over, Mapping):
        over = dict.fromkeys(map(str, as_list(over)))
    if trials is not None and not isinstance(agent, str) and not (over and all(over.values())):
        raise LabError('A function\'s settings have no ranges. Give each one, such as over={"rate": [0.01, 1]}.')
    if trials is not None and not over and (fixed := starting.get("settings")):
        over = dict.fromkeys(name for name in main_settings(recipe.agent) if name not in fixed)
    plan = make_plan(recipe, seed_range(seed, seeds), grid, trials, over, objective)
    done = _see_through(lambda pool: start_sweep(recipe, plan, name, scheduler, pool), workers, on_progress)
    assert isinstance(done, Sweep)
    return SweepDocument(sweep_document(done))


@checked
def check(experiment: Named, on_progress: OnProgress = None) -> tuple[bool, str]:
    """Reruns an experiment. Returns whether it matched, and a sentence."""
    from cartpole_core.jobs.reruns import check_result, start_check

    job = start_check(original := load(experiment))
    try:
        return check_result(original, _wait_for(job, shared_pool(), on_progress))
    finally:
        open_store().library.drop_drafts([job.id])


@checked
def check_agent(key: str, on_progress: OnProgress = None) -> tuple[bool, str]:
    """Checks an agent of your own against ours of the same algorithm. Returns whether it passed, and some sentences."""
    from cartpole_core.course import checking

    begun = checking.begin_check(key)
    try:
        for job in begun.jobs:
            _wait_for(job, shared_pool(), on_progress)
        passed, sentences = checking.finding_of(begun)
        return passed, " ".join(sentences)
    finally:
        checking.drop(begun)
