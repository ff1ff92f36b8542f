"""What a policy would do across a plane of states, sliced through each moment of an episode."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from cartpole_core.policies.episode import Episode
from cartpole_core.policies.forms import Policy, Table, has_chances, has_values
from cartpole_core.policies.scores import right_chances, scores, values

Quantity = Literal["chance", "preference", "value"]

_USUAL_AXES = (2, 3, 1, 0)  # angle and spin tell most of most policies


class Slice(NamedTuple):
    """The plane through what the policy saw at one step. That point is one of the knots, so it is exact."""

    x: np.ndarray  # ascending knots; a table has two at each edge, so that its cells are flat
    y: np.ndarray
    z: np.ndarray  # [y, x]
    here: float


def telling_axes(policy: Policy) -> tuple[int, int]:
    """Angle and spin, unless the policy ignores them and heeds something else."""
    probes = np.random.default_rng(0).uniform(-1, 1, (16, 4)) * [2, 2, 0.2, 2]
    nudged = np.concatenate([probes, *(probes * np.where(np.arange(4) == each, -1, 1) for each in range(4))])
    usual, *changed = np.diff(scores(policy, nudged)).reshape(5, -1)
    if any((changed[each] != usual).any() for each in _USUAL_AXES[:2]):
        return _USUAL_AXES[:2]
    across, up, *_ = sorted(_USUAL_AXES, key=lambda each: (changed[each] == usual).all())
    return across, up


@dataclass(frozen=True, eq=False)
class PolicyMap:
    policy: Policy
    episode: Episode
    axes: tuple[int, int]  # the variables across and up
    wants_value: bool = False

    @property
    def quantity(self) -> Quantity:
        if self.wants_value and has_values(self.policy):
            return "value"
        return "chance" if has_chances(self.policy) else "preference"

    @property
    def points_a_side(self) -> int:
        """The picture is interpolated between them. A whole turn has finer features."""
        return 40 if self.episode.task.rules.swings else 24

    @cached_property
    def seen(self) -> np.ndarray:
        """What the policy acted on at each step, and then the state that the episode ended in."""
        return np.vstack([self.episode.observations, self.episode.states[-1:]]).astype(np.float32)

    def reach(self, variable: int) -> float:
        if self.episode.task.variables[variable].wraps:
            return np.pi
        usual = self.episode.task.variables[variable].limit or 2.0
        return max(usual, 1.03 * float(np.abs(self.seen[:, variable]).max()))

    def cuts(self, variable: int) -> np.ndarray:
        """The edges between a table's cells that are on the map."""
        cuts = self.policy.edges[variable] if isinstance(self.policy, Table) else np.empty(0)
        return np.unique(cuts[np.abs(cuts) < self.reach(variable)])

    def _knots(self, variable: int, here: float) -> tuple[np.ndarray, np.ndarray]:
        """Where the knots are, and where the policy is asked for each."""
        reach = self.reach(variable)
        if not isinstance(self.policy, Table):
            knots = np.sort(np.append(np.linspace(-reach, reach, self.points_a_side), here))
            return knots, knots
        edges = np.concatenate([[-reach], self.cuts(variable), [reach]])
        return np.repeat(edges, 2)[1:-1], np.repeat((edges[1:] + edges[:-1]) / 2, 2)

    def _measure(self, observations: np.ndarray) -> np.ndarray:
        if self.quantity == "value":
            return np.asarray(values(self.policy, observations))
        if self.quantity == "chance":
            return right_chances(self.policy, observations)
        return np.diff(scores(self.policy, observations))[:, 0]

    def slice_at(self, step: int) -> Slice:
        here, (across, up) = self.seen[step], self.axes
        (x, asked_x), (y, asked_y) = (self._knots(each, here[each]) for each in self.axes)
        grid = np.tile(here, (len(y), len(x), 1))
        grid[:, :, across], grid[:, :, up] = asked_x, asked_y[:, None]
        z = self._measure(np.vstack([grid.reshape(-1, 4), here]))
        return Slice(x, y, z[:-1].reshape(len(y), len(x)), float(z[-1]))

    @cached_property
    def span(self) -> tuple[float, float]:
        """The ends of the colour scale, which stay the same through the episode."""
        if self.quantity == "chance":
            return 0.0, 1.0
        z = np.concatenate([self.slice_at(step).z.ravel() for step in (0, self.episode.length)])
        if self.quantity == "value":
            return float(z.min()), float(z.max())
        high = (
            float(np.percentile(np.abs(z[z != 0]), 85)) if z.any() else 1.0
        )  # A few extremes would wash out the rest.
        return -high, high
