"""Playing a fixed policy on many carts side by side: validation, test, stress and replay."""

from typing import NamedTuple

import numpy as np

from cartpole_core.jit import kernel, small_kernel
from cartpole_core.nn.blas import one_blas_thread
from cartpole_core.policies.forms import Policy, always_samples
from cartpole_core.policies.scores import Compiled, chance_of_right, column, compile_policy, prefer
from cartpole_core.world.cartpole import observation, on_goal, reward, sensor_noise, start, take_step
from cartpole_core.world.physics import World, without_a_goal, world_of
from cartpole_core.world.task import Task


class Fleet(NamedTuple):
    """One episode a cart. A row is a variable, so that loops over carts vectorise."""

    state: np.ndarray  # [4, carts] float64; a cart that has failed stays as it was then
    observation: np.ndarray  # [4, carts] float32: what the last step acted on
    preference: np.ndarray  # [carts] float32
    queue: np.ndarray  # [carts] delayed pushes; the lowest bit is the last action
    failed_at: np.ndarray  # [carts] the episode's length if it has failed, else 0
    score: np.ndarray  # [carts]


class Tape(NamedTuple):
    """The episodes of some carts in a row, written down by the code that scores them."""

    first: int
    states: np.ndarray  # [carts, steps + 1, 4]
    observations: np.ndarray  # [carts, steps, 4]
    actions: np.ndarray  # [carts, steps]
    rewards: np.ndarray  # [carts, steps]
    on_goal: np.ndarray  # [carts, steps]


def _blank_tape(carts: range, steps: int) -> Tape:
    shape = len(carts), steps
    states = np.zeros((len(carts), steps + 1, 4))
    observations = np.zeros((*shape, 4), np.float32)
    return Tape(carts.start, states, observations, np.zeros(shape, int), np.zeros(shape), np.zeros(shape, bool))


_NO_TAPE = _blank_tape(range(0), 0)


class Rollout:
    """Episodes that can be played a stretch at a time. The same stream gives the same episodes."""

    def __init__(
        self,
        policy: Policy,
        task: Task,
        stream: np.random.SeedSequence,
        episodes: int,
        sample: bool = False,
        record: range | None = None,
    ) -> None:
        self.policy = compile_policy(policy, episodes)
        self.tape = _NO_TAPE if record is None else _blank_tape(record, task.max_steps)
        self._world = world_of(task)
        self._rng = np.random.default_rng(stream)
        self._sample = sample or always_samples(policy)
        self.steps = 0
        self.is_over = False
        self.fleet = Fleet(
            np.empty((4, episodes)),
            np.zeros((4, episodes), np.float32),
            np.zeros(episodes, np.float32),
            *np.zeros((3, episodes), np.int64),
        )
        _start(self._world, self.fleet.state, self._rng)

    @property
    def lengths(self) -> np.ndarray:
        return np.where(self.fleet.failed_at, self.fleet.failed_at, self.steps)

    def advance(self, steps: int) -> np.ndarray:
        """Plays up to `steps` further. Returns each episode's score so far."""
        span = self.steps, self.steps + steps
        with one_blas_thread():
            self.is_over = _advance(self.policy, self._world, self.fleet, self.tape, span, self._sample, self._rng)
        self.steps += steps
        return self.fleet.score


def episode_scores(
    policy: Policy, task: Task, stream: np.random.SeedSequence, episodes: int, sample: bool = False
) -> np.ndarray:
    return Rollout(policy, task, stream, episodes, sample).advance(task.max_steps)


@kernel
def _start(world: World, state: np.ndarray, rng: np.random.Generator) -> None:
    for cart in range(state.shape[1]):
        for variable in range(4):
            state[variable, cart] = start(world, variable, rng)


@kernel
def _advance(
    policy: Compiled,
    world: World,
    fleet: Fleet,
    tape: Tape,
    span: tuple[int, int],
    sample: bool,
    rng: np.random.Generator,
) -> bool:
    """Returns whether every cart has failed.

    Those that have still draw their random numbers, so that one cart's fate changes no other's.
    """
    for age in range(span[0], span[1]):
        _observe(world, fleet, rng)
        prefer(policy, fleet.observation, fleet.preference)
        if sample:
            for cart in range(len(fleet.preference)):
                fleet.preference[cart] = chance_of_right(fleet.preference[cart]) - rng.random()
        for row in range(len(tape.states)):
            for variable in range(4):  # A shove may have changed it since the last step.
                tape.states[row, age, variable] = fleet.state[variable, tape.first + row]
        failed = _step_all(world, fleet, age)
        for row in range(len(tape.states)):
            _write_down(world, fleet, tape, row, age)
        if failed == len(fleet.score):
            return True
    return False


@small_kernel
def _write_down(world: World, fleet: Fleet, tape: Tape, row: int, age: int) -> None:
    cart, before = tape.first + row, tape.states[row, age]
    if not 0 < fleet.failed_at[cart] <= age:
        after, action = column(fleet.state, cart), fleet.queue[cart] & 1
        tape.actions[row, age], tape.on_goal[row, age] = action, on_goal(world, after)
        tape.rewards[row, age] = reward(world, (before[0], before[1], before[2], before[3]), action, after)
        for variable in range(4):
            tape.states[row, age + 1, variable] = after[variable]
            tape.observations[row, age, variable] = fleet.observation[variable, cart]


@small_kernel
def _observe(world: World, fleet: Fleet, rng: np.random.Generator) -> None:
    for variable in range(4):
        state, seen = fleet.state[variable], fleet.observation[variable]
        if world.sensor_noise == 0:  # The same as the loop below, but it vectorises.
            for cart in range(len(seen)):
                seen[cart] = observation(world, variable, state[cart], 0.0)
        else:
            for cart in range(len(seen)):
                seen[cart] = observation(world, variable, state[cart], sensor_noise(world, rng))


@kernel
def _step_all(world: World, fleet: Fleet, age: int) -> int:
    """Returns how many have failed. Balancing gets a loop of its own with no goal in it, which is a fifth quicker."""
    if world.terms.parks or world.terms.swings:
        return _step_each(world, fleet, age)
    return _step_each(without_a_goal(world), fleet, age)


@small_kernel
def _step_each(world: World, fleet: Fleet, age: int) -> int:
    """One step of every cart, without a branch."""
    state, failed = fleet.state, 0
    for cart in range(len(fleet.score)):
        before, action, is_going = column(state, cart), int(fleet.preference[cart] >= 0), fleet.failed_at[cart] == 0
        after, fleet.queue[cart], _, scores, terminated = take_step(world, before, fleet.queue[cart], age, action)
        state[0, cart] = after[0] if is_going else before[0]
        state[1, cart] = after[1] if is_going else before[1]
        state[2, cart] = after[2] if is_going else before[2]
        state[3, cart] = after[3] if is_going else before[3]
        fleet.score[cart] += is_going & scores
        fleet.failed_at[cart] = age + 1 if is_going & terminated else fleet.failed_at[cart]
        failed += fleet.failed_at[cart] != 0
    return failed
