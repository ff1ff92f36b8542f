"""The equations of motion: those of Gymnasium's `classic_control` CartPole, in float64."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cartpole_core.jit import multiply_add, small_kernel
from cartpole_core.world.rewards import Reward
from cartpole_core.world.task import STEP_SECONDS, VARIABLE_PHYSICS, Task

State = tuple[float, float, float, float]

# Taylor series, highest power first. Unlike math.sin they vectorise, which makes carts side by
# side some 20 times faster. They are exact to rounding up to 90°, the widest angle limit.
_SINE = np.array([(-1) ** k / math.factorial(2 * k + 1) for k in range(9, -1, -1)])
_COSINE = np.array([(-1) ** k / math.factorial(2 * k) for k in range(9, -1, -1)])


class Terms(NamedTuple):
    """The part of a task that is the same in every episode."""

    parks: bool
    swings: bool
    angle_limit: float  # radians
    track_limit: float
    target: float
    max_steps: int
    good_score: float  # An episode that scores this much shows no fault.
    reward: Reward
    is_shaped: bool  # The reward has terms other than `alive`.


class World(NamedTuple):
    """A task as kernels want it. It begins with `VARIABLE_PHYSICS`."""

    gravity: float
    cart_mass: float
    pole_mass: float
    pole_length: float
    force: float
    start_spread: float
    sensor_noise: float
    action_delay: int
    terms: Terms


@lru_cache(maxsize=256)
def world_of(task: Task) -> World:
    physics, rules = task.physics, task.rules
    terms = Terms(
        rules.parks,
        rules.swings,
        math.radians(physics.angle_limit),
        physics.track_limit,
        task.target,
        task.max_steps,
        task.max_steps * (rules.validation_mark / rules.max_steps if task.has_goal else 1.0),
        Reward(*map(float, task.reward)),
        any(task.reward[1:]),
    )
    return World._make([*(getattr(physics, name) for name in VARIABLE_PHYSICS), terms])


@small_kernel
def without_a_goal(world: World) -> World:
    """With constants in place of two flags, so that the compiler can drop what depends on them."""
    return World(*world[:-1], Terms(False, False, *world.terms[2:]))


@small_kernel
def wrapped(angle: float) -> float:
    """Within ±π."""
    return angle - 2 * math.pi * np.rint(angle * (0.5 / math.pi))


@small_kernel
def _series(angle: float) -> tuple[float, float]:
    square = angle * angle
    sine, cosine = _SINE[0], _COSINE[0]
    for term in range(1, len(_SINE)):
        sine = multiply_add(sine, square, _SINE[term])
        cosine = multiply_add(cosine, square, _COSINE[term])
    return sine * angle, cosine


@small_kernel
def sine_and_cosine(angle: float) -> tuple[float, float]:
    """Of any angle. The series is good only within 90°, so a pole below the level is mirrored above it."""
    angle = wrapped(angle)
    is_below = abs(angle) > math.pi / 2
    sine, cosine = _series(math.copysign(math.pi, angle) - angle if is_below else angle)
    return sine, -cosine if is_below else cosine


@small_kernel
def advance(world: World, state: State, direction: float) -> State:
    """One Euler step under a push to the left (-1), to the right (1), or none (0)."""
    position, velocity, angle, spin = state
    sine, cosine = sine_and_cosine(angle) if world.terms.swings else _series(angle)
    total_mass, half_length = world.cart_mass + world.pole_mass, world.pole_length / 2
    lever = world.pole_mass / total_mass * half_length
    drive = direction * (world.force / total_mass) + lever * spin * spin * sine
    angular_acceleration = (world.gravity * sine - cosine * drive) / (half_length * (4 / 3) - lever * cosine * cosine)
    acceleration = drive - lever * angular_acceleration * cosine
    angle += STEP_SECONDS * spin
    return (
        position + STEP_SECONDS * velocity,
        velocity + STEP_SECONDS * acceleration,
        wrapped(angle) if world.terms.swings else angle,
        spin + STEP_SECONDS * angular_acceleration,
    )
