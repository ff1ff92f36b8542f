"""A task as the rest of the lab sees it: physics, marks and variables. Its kernels are in `cartpole`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, NamedTuple

from cartpole_core.errors import LabError, unknown
from cartpole_core.settings import Setting, Values, build, plain
from cartpole_core.world.rewards import Reward

STEP_SECONDS = 0.02
LEFT, RIGHT = 0, 1
Ranges = tuple[tuple[str, float, float], ...]  # for physics that is drawn afresh each episode: its name, low and high


# fmt: off
class Physics(NamedTuple):
    gravity: Annotated[float, Setting(
        "Gravity (m/s²)", "Stronger gravity topples the pole sooner.", 0, 100
    )] = 9.8
    cart_mass: Annotated[float, Setting(
        "Cart mass (kg)", "A heavier cart answers each push less.", 0.05, 50, log=True
    )] = 1.0
    pole_mass: Annotated[float, Setting(
        "Pole mass (kg)", "A heavier pole drags the cart about.", 0.005, 20, log=True
    )] = 0.1
    pole_length: Annotated[float, Setting(
        "Pole length (m)", "The whole pole. A long one falls slowly; a short one is twitchy.",
        0.05, 20, log=True,
    )] = 1.0
    force: Annotated[float, Setting(
        "Push force (N)", "Too weak cannot catch the pole; too strong overshoots.",
        0.1, 200, log=True,
    )] = 10.0
    angle_limit: Annotated[float, Setting(
        "Angle limit (°)",
        "The episode ends when the pole leans further than this. In swing-up, it is on the goal within this.", 1, 90,
    )] = 12.0
    track_limit: Annotated[float, Setting(
        "Track limit (m)", "The episode ends when the cart is further than this from the middle.",
        0.1, 100, log=True,
    )] = 2.4
    start_spread: Annotated[float, Setting(
        "Start spread", "Each of the four state variables starts anywhere within ± this.", 0, 0.5
    )] = 0.05
    sensor_noise: Annotated[float, Setting(
        "Sensor noise", "The standard deviation of the noise on each number that the agent sees.",
        0, 1,
    )] = 0.0
    action_delay: Annotated[int, Setting(
        "Action delay (steps)",
        "A push lands this many steps late. Until the first one lands, no force acts.", 0, 20,
    )] = 0
    target: Annotated[float, Setting(
        "Target (m)", "In park, where the cart should be. Right is positive.", -10, 10
    )] = 1.0
# fmt: on


# What can differ from one episode to the next, in the order that kernels hold it.
VARIABLE_PHYSICS = (
    "gravity", "cart_mass", "pole_mass", "pole_length", "force", "start_spread", "sensor_noise", "action_delay"
)  # fmt: skip
PARKING_REACH = 0.25  # metres


class Rules(NamedTuple):
    aim: str
    max_steps: int
    pass_mark: float
    # Stricter than the pass mark: a policy picked for just reaching that on 50 starts often misses it on 100 others.
    validation_mark: float
    reward: Reward  # unless the user designs another
    parks: bool = False  # It is on the goal only near the target.
    swings: bool = False  # The pole starts hanging and may turn right round. It is on the goal only near upright.


_BALANCE, _ALIVE = "keep the pole up", Reward(alive=1.0)
# v0 and v1 are as Gymnasium registers them.
TASKS = {
    "v1": Rules(_BALANCE, 500, 475.0, 495.0, _ALIVE),
    "v0": Rules(_BALANCE, 200, 195.0, 198.0, _ALIVE),
    "park": Rules(
        f"keep the pole up, with the cart within {PARKING_REACH} m of the target",
        500, 400.0, 410.0, Reward(alive=1.0, on_goal=1.0, distance=-0.5), parks=True,
    ),
    "swing-up": Rules(
        "swing the hanging pole up, and hold it there",
        500, 400.0, 405.0, Reward(on_goal=1.0, height=1.0), swings=True,
    ),
}  # fmt: skip


class Variable(NamedTuple):
    name: str
    title: str  # with the unit that charts show
    scale: float = 1.0  # from its own unit to that one
    limit: float | None = None  # in its own unit: beyond ± this, the episode ends
    goal: tuple[float, float] | None = None  # in its own unit: only between these is a step on the goal
    wraps: bool = False  # at ±π


FELL_LEFT, FELL_RIGHT = "The pole fell to the left", "The pole fell to the right"
OFF_TRACK, TIME_LIMIT = "The cart left the track", "It lasted to the time limit"


@dataclass(frozen=True)
class Task:
    """What is judged. Only experiments on equal tasks are ranked together."""

    name: str = "v1"
    physics: Physics = Physics()  # noqa: RUF009 (a tuple)

    @staticmethod
    def checked(name: str = "v1", physics: Mapping[str, object] | None = None) -> "Task":
        if name not in TASKS:
            raise unknown("task", name, TASKS)
        task = Task(name, build(Physics, physics or {}, "physics setting"))
        if "target" in task.changed_physics and not task.rules.parks:
            raise LabError(f"Only the task park has a target, and this is {name}.")
        if abs(task.target) > task.physics.track_limit:
            raise LabError(
                f"The target, {task.target:g} m, is off a track that ends at {task.physics.track_limit:g} m."
            )
        return task

    @property
    def rules(self) -> Rules:
        return TASKS[self.name]

    @property
    def max_steps(self) -> int:
        return self.rules.max_steps

    @property
    def pass_mark(self) -> float:
        return self.rules.pass_mark

    @property
    def best_score(self) -> int:
        """No episode scores more. Where the goal must first be reached, none scores as much."""
        return self.max_steps

    @property
    def has_goal(self) -> bool:
        """Whether a step can be off the goal, so that a score is not just a length."""
        return self.rules.parks or self.rules.swings

    @property
    def target(self) -> float:
        return self.physics.target if self.rules.parks else 0.0

    @property
    def reward(self) -> Reward:
        return self.rules.reward

    @property
    def best_reward(self) -> float:
        """The most that a step can pay, at 10 m/s and short of a fall. Never under 0, which ending at once can earn."""
        lean = math.pi if self.rules.swings else math.radians(self.physics.angle_limit)
        most = Reward(on_goal=1, height=1, lean=lean, distance=self.physics.track_limit + abs(self.target), speed=10)
        return max(
            self.reward.alive + sum(max(weight, 0) * term for weight, term in zip(self.reward, most, strict=True)), 0
        )

    @property
    def ranges(self) -> Ranges:
        return ()

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        degrees, limit = math.degrees(1), math.radians(self.physics.angle_limit)
        bay = (self.target - PARKING_REACH, self.target + PARKING_REACH) if self.rules.parks else None
        angle = Variable("angle", "Angle (°)", degrees, limit)
        return (
            Variable("position", "Position (m)", limit=self.physics.track_limit, goal=bay),
            Variable("velocity", "Velocity (m/s)"),
            angle._replace(limit=None, goal=(-limit, limit), wraps=True) if self.rules.swings else angle,
            Variable("angular_velocity", "Spin (°/s)", degrees),
        )

    def displayed(self, states: Any) -> Any:
        """An array of states, in the units that charts show."""
        return states * [each.scale for each in self.variables]

    def ending(self, last_state: Any) -> str:
        position, _, angle, _ = last_state
        if abs(angle) > (self.variables[2].limit or math.inf):
            return FELL_RIGHT if angle > 0 else FELL_LEFT
        return TIME_LIMIT if abs(position) <= self.physics.track_limit else OFF_TRACK

    @property
    def changed_physics(self) -> Values:
        standard = plain(Physics())
        return {name: v for name, v in plain(self.physics).items() if v != standard[name]}

    def with_physics(self, changes: Mapping[str, object]) -> "Task":
        return Task.checked(self.name, {**plain(self.physics), **changes})
