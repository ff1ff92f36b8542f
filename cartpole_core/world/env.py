"""The carts that agents learn on. They start again by themselves, and log every episode."""

from typing import NamedTuple

import numpy as np

from cartpole_core.jit import kernel, small_kernel
from cartpole_core.world.cartpole import observation, sensor_noise, start, take_step
from cartpole_core.world.physics import World, world_of
from cartpole_core.world.practice import draw, how_drawn
from cartpole_core.world.task import VARIABLE_PHYSICS, Task

# The log holds this many episodes. One can end at every step, so no chunk may take more steps.
MAX_CHUNK_STEPS = 2**16
STEP, RETURN, SCORE = range(3)  # the columns of the log


class Env(NamedTuple):
    world: World
    physics: np.ndarray  # [carts, 8]: the `VARIABLE_PHYSICS` of each cart's episode
    ranges: np.ndarray  # a row for each of those that is drawn afresh: its place, then the arguments of `draw`
    state: np.ndarray  # [carts, 4] float64
    observation: np.ndarray  # [carts, 4] float32: what to act on next
    next_observation: np.ndarray  # [carts, 4] float32: where the last step led, even if it ended the episode
    age: np.ndarray  # [carts] steps into the episode
    queue: np.ndarray  # [carts] delayed pushes
    totals: np.ndarray  # [carts, 2]: the episode's return and score so far
    steps: np.ndarray  # [1] steps taken by all carts, ever
    logged: np.ndarray  # [2] episodes since the log was emptied, even those that it had no room for; and before
    log: np.ndarray  # [episodes, 3]: the step at which each ended, its return and its score


def make_env(task: Task, rng: np.random.Generator, carts: int = 1) -> Env:
    ranges = [(VARIABLE_PHYSICS.index(name), low, high, *how_drawn(name)) for name, low, high in task.ranges]
    env = Env(
        world=world_of(task),
        physics=np.tile(np.array(world_of(task)[:-1], float), (carts, 1)),
        ranges=np.array(ranges, float).reshape(-1, 5),
        state=np.zeros((carts, 4)),
        observation=np.zeros((carts, 4), np.float32),
        next_observation=np.zeros((carts, 4), np.float32),
        age=np.zeros(carts, np.int64),
        queue=np.zeros(carts, np.int64),
        totals=np.zeros((carts, 2)),
        steps=np.zeros(1, np.int64),
        logged=np.zeros(2, np.int64),
        log=np.empty((MAX_CHUNK_STEPS, 3)),
    )
    _start_all(env, rng)
    return env


def take_episodes(env: Env) -> np.ndarray:
    """Empties the log, and returns what it held."""
    if env.logged[0] > len(env.log):
        raise RuntimeError(
            f"{env.logged[0]:,} episodes ended in one chunk, but the log holds {len(env.log):,}. "
            "The agent must yield its progress more often."
        )
    episodes = env.log[: env.logged[0]].copy()
    env.logged[:] = 0, env.logged[1] + len(episodes)
    return episodes


def forget_episodes(env: Env) -> None:
    """Empties the log of episodes that were not the agent's own. Their steps still count."""
    env.logged[0] = 0


_draw = small_kernel(draw)


@small_kernel
def _world_of_cart(env: Env, cart: int) -> World:
    own = env.physics[cart]
    return World(own[0], own[1], own[2], own[3], own[4], own[5], own[6], int(own[7]), env.world.terms)


@small_kernel
def _observe(env: Env, world: World, cart: int, rng: np.random.Generator) -> None:
    state, seen = env.state[cart], env.observation[cart]
    if world.sensor_noise == 0:  # The same as the loop below, but short enough for the compiler to unroll.
        for variable in range(4):
            seen[variable] = observation(world, variable, state[variable], 0.0)
    else:
        for variable in range(4):
            seen[variable] = observation(world, variable, state[variable], sensor_noise(world, rng))


@small_kernel
def restart(env: Env, cart: int, rng: np.random.Generator) -> None:
    for row in range(len(env.ranges)):
        each = env.ranges[row]
        env.physics[cart, int(each[0])] = _draw(each[1], each[2], each[3], each[4], rng.random())
    world = _world_of_cart(env, cart)
    env.age[cart] = env.totals[cart, 0] = env.totals[cart, 1] = 0
    for variable in range(4):
        value = env.state[cart, variable] = start(world, variable, rng)
        env.observation[cart, variable] = observation(world, variable, value, sensor_noise(world, rng))


@kernel
def _start_all(env: Env, rng: np.random.Generator) -> None:
    for cart in range(len(env.age)):
        restart(env, cart, rng)


@small_kernel
def step(env: Env, cart: int, action: int, rng: np.random.Generator) -> tuple[float, bool, bool]:
    """Pushes one cart. Returns the reward, and Gymnasium's `terminated` (it failed) and `truncated` (time ran out)."""
    world, now = _world_of_cart(env, cart), env.state[cart]
    state, env.queue[cart], reward, on_goal, terminated = take_step(
        world, (now[0], now[1], now[2], now[3]), env.queue[cart], env.age[cart], action
    )
    now[0], now[1], now[2], now[3] = state
    _observe(env, world, cart, rng)
    for variable in range(4):
        env.next_observation[cart, variable] = env.observation[cart, variable]
    env.age[cart] += 1
    env.steps[0] += 1
    env.totals[cart, 0] += reward
    env.totals[cart, 1] += on_goal

    truncated = env.age[cart] >= world.terms.max_steps
    if terminated or truncated:
        row = min(env.logged[0], len(env.log) - 1)  # Kernels check no bounds. `take_episodes` reports an overrun.
        env.log[row, STEP] = env.steps[0]
        env.log[row, RETURN], env.log[row, SCORE] = env.totals[cart, 0], env.totals[cart, 1]
        env.logged[0] += 1
        restart(env, cart, rng)
    return reward, terminated, truncated


@small_kernel
def last_score(env: Env) -> float:
    """Of the episode that has just ended."""
    return env.log[min(env.logged[0], len(env.log)) - 1, SCORE]


@small_kernel
def episodes_ended(env: Env) -> int:
    return env.logged[0] + env.logged[1]
