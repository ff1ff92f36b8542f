"""The Python API, which the commands call too. Bad input raises `LabError`.

Each function imports what it alone needs: Numba, SciPy and pandas take a while to load.
"""

from cartpole_core.agents.yours.reporter import report
from cartpole_core.api.stored import delete, empty_bin, episodes, export, import_files, library, load, policy
from cartpole_core.api.testing import act, compare, make_env, stress
from cartpole_core.api.training import check, check_agent, resume, start, stop, sweep, train
from cartpole_core.policies.constructors import linear, network, table
from cartpole_core.policies.from_torch import from_torch

__all__ = [
    "act",
    "check",
    "check_agent",
    "compare",
    "delete",
    "empty_bin",
    "episodes",
    "export",
    "from_torch",
    "import_files",
    "library",
    "linear",
    "load",
    "make_env",
    "network",
    "policy",
    "report",
    "resume",
    "start",
    "stop",
    "stress",
    "sweep",
    "table",
    "train",
]
