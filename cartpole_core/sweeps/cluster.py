"""Sending runs to a Dask cluster. They go through the same run function as local ones."""

import logging
from typing import Any

from cartpole_core.errors import LabError
from cartpole_core.experiments.recipes import Recipe
from cartpole_core.experiments.records import RunResult, Turn, Update
from cartpole_core.experiments.run import run_to_end
from cartpole_core.experiments.versions import current_versions

_CONNECT_SECONDS = 5


def _mismatch(agent: str, ours: dict[str, str]) -> str | None:
    """Runs on a worker. Processors may differ; code may not."""
    try:
        theirs = current_versions(agent)
    except LabError:
        return f"has no {agent}.py in its agents folder. Copy the file there"
    differences = [
        f"{name} {theirs.get(name)}, not {ours[name]}"
        for name in ours
        if name not in ("processor", "blas") and theirs.get(name) != ours[name]
    ]
    return f"has another version ({'; '.join(differences)}). Install the same there" if differences else None


def _run_on_worker(recipe: Recipe, seed: int, ours: dict[str, str]) -> Update:
    if problem := _mismatch(recipe.agent, ours):  # It may have joined after the first check.
        raise LabError(f"A worker {problem}.")
    update = run_to_end(recipe, seed)
    update.episodes.clear()  # A sweep does not keep them.
    return update


class Cluster:
    def __init__(self, address: str, agent: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise LabError(
                'A cluster needs an extra. In the project\'s folder, run: pip install ".[cluster]"'
            ) from None
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        try:
            self._client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise LabError(
                f"No Dask scheduler answers at {address} ({error}). Start one with: dask scheduler"
            ) from error
        self.address, self._versions = address, current_versions(agent)
        try:
            self.threads = self._check_workers(agent)
        except LabError:
            self.close()
            raise

    def _check_workers(self, agent: str) -> int:
        try:
            problems = self._client.run(_mismatch, agent, self._versions)
            threads: int = sum(self._client.nthreads().values())
        except Exception as error:
            raise LabError(
                f"A worker cannot run this version of CartPole Lab ({error!r}). Install the same there."
            ) from error
        for worker, problem in problems.items():
            if problem:
                raise LabError(f"The worker {worker} {problem}.")
        if not threads:
            raise LabError(f"The scheduler has no workers. Start one with: dask worker {self.address}")
        return threads

    def submit(self, recipe: Recipe, seed: int) -> Any:
        return self._client.submit(_run_on_worker, recipe, seed, self._versions, pure=False)

    @property
    def is_connected(self) -> bool:
        return bool(self._client.status == "running")

    def close(self) -> None:
        self._client.close(timeout=2)


class RemoteRun:
    """Stands in for a `Run`. If its worker dies, the scheduler runs it again on another."""

    steps = 0

    def __init__(self, cluster: Cluster, recipe: Recipe, seed: int) -> None:
        self._cluster, self._recipe, self._seed = cluster, recipe, seed
        self._future: Any = None
        self.is_over = False

    def take_turn(self, turn: Turn) -> Update:
        try:
            if not self._cluster.is_connected:
                raise ConnectionError("the scheduler has gone")
            self._future = self._future or self._cluster.submit(self._recipe, self._seed)
            update: Update = self._future.result() if self._future.done() else Update(RunResult(self._seed, "running"))
        except Exception as error:  # A fault of the cluster is not the run's result.
            reason = str(error) if isinstance(error, LabError) else f"The cluster failed ({error!r})."
            raise LabError(f"{reason} Finished runs are kept; resume the sweep to go on.") from error
        self.is_over = turn.stop or update.result.status != "running"
        if self.is_over:
            self.close()
        return update

    def close(self) -> None:
        self._future = None  # Dask cancels a task that nobody refers to.
