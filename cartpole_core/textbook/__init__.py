"""Six algorithms in plain NumPy, which `new-agent --from` copies, and the few things that they import."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import gymnasium
import numpy as np

from cartpole_core.nn.initialisers import fan_in, orthogonal, xavier
from cartpole_core.policies.constructors import linear, table
from cartpole_core.policies.forms import Policy
from cartpole_core.textbook.mlp import MLP

__all__ = ["MLP", "Array", "Env", "Learning", "Rng", "Settings", "fan_in", "linear", "orthogonal", "table", "xavier"]

Array = np.ndarray
Rng = np.random.Generator
Settings = SimpleNamespace
Env = gymnasium.Env[Any, Any]
Learning = Iterator[Policy]
