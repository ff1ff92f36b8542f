"""What a task does, as the five functions of Gymnasium's `FuncEnv`: start, transition, observation, reward and end.

Training, scoring, replay and play all go through these. `gym_bridge` is real Gymnasium, and a test holds it to them.
"""

import math

import numpy as np

from cartpole_core.jit import kernel, small_kernel
from cartpole_core.world.physics import State, World, advance, sine_and_cosine, wrapped
from cartpole_core.world.task import PARKING_REACH

ANGLE = 2


@small_kernel
def start(world: World, variable: int, rng: np.random.Generator) -> float:
    """One state variable of a new episode, drawn as Gymnasium draws it. In swing-up the pole then hangs."""
    value = -world.start_spread + 2 * world.start_spread * rng.random()
    return wrapped(value + math.pi) if world.terms.swings and variable == ANGLE else value


@small_kernel
def transition(world: World, state: State, queue: int, age: int, action: int) -> tuple[State, int]:
    """The next state and queue. The queue holds the latest actions, one bit each, so that a push can land late."""
    queue = (queue & 0xFFFFFFFF) << 1 | action
    direction = 1.0 if queue >> world.action_delay & 1 else -1.0
    return advance(world, state, direction if age >= world.action_delay else 0.0), queue


@small_kernel
def observation(world: World, variable: int, value: float, noise: float) -> float:
    """What the agent sees of one state variable, given a draw of `sensor_noise`."""
    return wrapped(value + noise) if world.terms.swings and variable == ANGLE else value + noise


@small_kernel
def reward(world: World, state: State, action: int, next_state: State) -> float:
    """What the agent is paid, and learns from. On v0 and v1 that is usually 1, even for the step of a fall."""
    weights, (position, velocity, angle, _) = world.terms.reward, next_state
    if not world.terms.is_shaped:
        return weights.alive
    return (
        weights.alive
        + weights.on_goal * on_goal(world, next_state)
        + weights.height * (1 + sine_and_cosine(angle)[1]) / 2
        + weights.lean * abs(angle)
        + weights.distance * abs(position - world.terms.target)
        + weights.speed * abs(velocity)
        + weights.fall * end(world, next_state)
    )


@small_kernel
def end(world: World, state: State) -> bool:
    """Whether the state is terminal. The time limit is not part of this."""
    has_fallen = (abs(state[ANGLE]) > world.terms.angle_limit) & (not world.terms.swings)
    return (abs(state[0]) > world.terms.track_limit) | has_fallen


@small_kernel
def on_goal(world: World, state: State) -> bool:
    """Whether a step that led here adds 1 to the score, by which the agent is judged. In balancing, all do."""
    terms = world.terms
    is_parked, is_up = abs(state[0] - terms.target) <= PARKING_REACH, abs(state[ANGLE]) <= terms.angle_limit
    return (is_parked | (not terms.parks)) & (is_up | (not terms.swings))


@kernel
def _normal(rng: np.random.Generator) -> float:
    """Kept out of line: with its long code in them, the loops over the four variables are not unrolled."""
    return rng.standard_normal()


@small_kernel
def sensor_noise(world: World, rng: np.random.Generator) -> float:
    return world.sensor_noise * _normal(rng) if world.sensor_noise else 0.0


@small_kernel
def take_step(world: World, state: State, queue: int, age: int, action: int) -> tuple[State, int, float, bool, bool]:
    """The one step: the next state, the queue, the reward, whether it is on the goal, and whether it is terminal."""
    after, queue = transition(world, state, queue, age, action)
    return after, queue, reward(world, state, action, after), on_goal(world, after), end(world, after)
