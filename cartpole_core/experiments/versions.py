"""What must be equal for a run to repeat exactly."""

import hashlib
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version

import llvmlite.binding
from threadpoolctl import threadpool_info

from cartpole_core import __version__
from cartpole_core.agents.registry import get_agent
from cartpole_core.experiments.kinds import Experiment
from cartpole_core.kernels.cache import SHARED_CODE_HASH


@cache
def _libraries() -> dict[str, str]:
    versions = {name: version(name) for name in ("numpy", "numba", "scipy", "gymnasium")}
    # BLAS can be told to use an older processor's kernels, which round differently.
    blas = [str(each.get("architecture")) for each in threadpool_info() if "numpy" in each["filepath"]]
    return versions | {"processor": llvmlite.binding.get_host_cpu_name(), "blas": " ".join(blas)}


def rounds_alike(versions: Mapping[str, str]) -> bool:
    """Whether a policy would play here exactly as it did where it was trained."""
    return all(versions.get(name) == ours for name, ours in _libraries().items())


def current_versions(agent: str) -> dict[str, str]:
    return {
        "cartpole-lab": __version__,
        **_libraries(),
        "kernels": SHARED_CODE_HASH,
        "agent": hashlib.sha256(get_agent(agent).source.replace(b"\r\n", b"\n")).hexdigest()[:16],
    }


def changed_versions(experiment: Experiment) -> list[str]:
    now = current_versions(experiment.recipe.agent)
    return [name for name in now if experiment.versions.get(name) != now[name]]
