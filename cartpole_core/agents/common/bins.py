"""What the agents with a table over even bins share."""

import math
from typing import Any

import numpy as np

from cartpole_core.settings import Setting
from cartpole_core.world.task import Task

# The bins of each variable share out ± this; the outer two also take all that lies beyond.
RANGES, SWINGING_RANGES = (2.4, 1.5, 0.15, 1.2), (2.4, 3.0, math.pi, 8.0)


def bin_count(variable: str, main: bool = False) -> Setting:
    advice = "Too few blur situations that differ; too many take long to fill. 1 ignores it."
    return Setting(f"{variable} bins", advice, 1, 16, main=main)


def edges_of(settings: Any, task: Task) -> tuple[np.ndarray, ...]:
    counts = (settings.position_bins, settings.velocity_bins, settings.angle_bins, settings.angular_velocity_bins)
    return tuple(
        np.linspace(-reach, reach, count + 1)[1:-1].astype(np.float32)
        for reach, count in zip(SWINGING_RANGES if task.rules.swings else RANGES, counts, strict=True)
    )
