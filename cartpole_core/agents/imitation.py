"""Imitation: a network learns a teacher's pushes, by cloning (Pomerleau, 1989) or by DAgger (Ross et al., 2011).

The two play and update equally often. They differ only in whether the teacher labels the pupil's own states.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np

from cartpole_core.agents.common import networks
from cartpole_core.agents.common.equations import copy_into, log_chance
from cartpole_core.agents.common.networks import in_slices
from cartpole_core.agents.contract import Agent, Learning, progress
from cartpole_core.jit import kernel, small_kernel
from cartpole_core.nn.adam import Trainable, adam_step, make_trainable
from cartpole_core.nn.backward import backward
from cartpole_core.nn.forward import Net, forward, forward_rows
from cartpole_core.nn.initialisers import xavier
from cartpole_core.policies.nets import net_of, snapshot
from cartpole_core.policies.scores import chance_of_right
from cartpole_core.settings import Setting
from cartpole_core.world.env import Env, forget_episodes, make_env, step
from cartpole_core.world.physics import Terms
from cartpole_core.world.task import Task

DAGGER, CLONING = range(2)
MOST_LABELS = 1_000_000  # Then each new one replaces the oldest.


def learn(settings: Settings, task: Task, rng: np.random.Generator) -> Learning:
    """The paper's Algorithm 3.1, with the teacher in control only during its demonstrations."""
    env, labels = make_env(task, rng), Labels(np.zeros((MOST_LABELS, 4), np.float32), np.zeros(MOST_LABELS, np.int8))
    pupil = make_trainable(net_of(networks.new_network(settings, task, 1, xavier, rng), settings.batch_size))
    updates, rows, known = np.arange(settings.updates), np.zeros(settings.batch_size, int), 0
    yield progress(env, snapshot(pupil.net, "logits"))

    # The teacher's steps count towards the budget, but its scores are not the pupil's.
    for _ in range(settings.demonstrations):
        known += play(pupil.net, env, labels, known, True, True, rng)[0]
        forget_episodes(env)
        yield progress(env, None)

    diagnostics: dict[str, float] = {}
    while True:
        diagnostics["loss"] = yield from in_slices(fit, updates, pupil, labels, known, rows, settings, rng)
        yield progress(env, snapshot(pupil.net, "logits"), labels=known, **diagnostics)
        length, diagnostics["agreement"] = play(pupil.net, env, labels, known, False, settings.method == DAGGER, rng)
        known += length if settings.method == DAGGER else 0


@small_kernel
def cross_entropy(label: int, right: float) -> tuple[float, float]:
    """−ln π(the teacher's push | s), and its slope in the logit."""
    value, slope = log_chance(label, right)
    return -value, -slope


@small_kernel
def teacher(observation: np.ndarray, task: Terms) -> int:
    """A good rule for the standard physics. It knows nothing of the reward."""
    position, velocity, angle, spin = observation[0] - task.target, observation[1], observation[2], observation[3]
    if task.swings and abs(angle) > 1:
        # Pump energy into the pole (Åström and Furuta, 2000), and keep the cart near the middle meanwhile.
        lacking = 1.5 - math.cos(angle) - spin * spin / 30
        return int(-lacking * spin * math.cos(angle) >= 0.5 * position + 1.1 * velocity)
    return int(0.2 * position + 0.15 * velocity + angle + 0.23 * spin >= 0)


class Labels(NamedTuple):
    """States, and what the teacher would do in each."""

    observations: np.ndarray
    actions: np.ndarray


@kernel
def play(
    pupil: Net, env: Env, labels: Labels, known: int, teacher_plays: bool, is_labelled: bool, rng: np.random.Generator
) -> tuple[int, float]:
    """One episode. Returns its length, and the share of its pushes that the teacher would have made."""
    time, agreed, terminated, truncated = 0, 0, False, False
    while not (terminated or truncated):
        action = label = teacher(env.observation[0], env.world.terms)
        if not teacher_plays:
            forward(pupil, env.observation)
            action = int(rng.random() < chance_of_right(pupil.outputs[0, 0]))
        if is_labelled:
            row = (known + time) % MOST_LABELS
            copy_into(labels.observations[row], env.observation[0])
            labels.actions[row] = label
        _, terminated, truncated = step(env, 0, action, rng)
        time, agreed = time + 1, agreed + (action == label)
    return time, agreed / time


@kernel
def fit(
    updates: np.ndarray,
    pupil: Trainable,
    labels: Labels,
    known: int,
    rows: np.ndarray,
    settings: Settings,
    rng: np.random.Generator,
) -> float:
    """An Adam step on a random minibatch of labels for each update. Returns the last one's mean loss."""
    total, size = 0.0, len(rows)
    for _ in updates:
        for index in range(size):
            rows[index] = int(rng.random() * min(known, MOST_LABELS))
        forward_rows(pupil.net, labels.observations, rows)
        total = 0.0
        for index in range(size):
            loss, slope = cross_entropy(labels.actions[rows[index]], chance_of_right(pupil.net.outputs[index, 0]))
            pupil.backprop.output_gradient[index, 0] = slope / size
            total += loss
        backward(pupil.net, pupil.backprop, size)
        adam_step(pupil, settings.learning_rate, 1.0)
    return total / size


# fmt: off
class Settings(NamedTuple):
    method: Annotated[int, Setting(
        "Method",
        "Cloning learns from the demonstrations alone. DAgger also asks the teacher what it would have done in "
        "each state that the pupil reaches.",
        choices=("dagger", "cloning"), main=True,
    )] = DAGGER
    demonstrations: Annotated[int, Setting(
        "Demonstrations",
        "Episodes that the teacher plays first. Their steps count towards the budget, and their scores are not drawn.",
        1, 200, log=True, main=True,
    )] = 1
    learning_rate: Annotated[float, networks.LEARNING_RATE] = 0.01
    updates: Annotated[int, Setting(
        "Updates per episode", "Steps of fitting before each of the pupil's episodes.", 1, 2000, log=True
    )] = 50
    batch_size: Annotated[int, Setting(
        "Batch size", "Labelled states in each update. Small batches are noisy.", 1, 1024, log=True
    )] = 64
    hidden_size: Annotated[int, replace(networks.HIDDEN_SIZE, main=False)] = 32
    depth: Annotated[int, networks.DEPTH] = 2
    activation: Annotated[int, networks.ACTIVATION] = networks.TANH
    scale_inputs: Annotated[bool, networks.SCALE_INPUTS] = True
# fmt: on


_CAREFUL = Settings(updates=200, batch_size=256, learning_rate=0.005, activation=networks.RELU)

AGENT = Agent(
    "imitation",
    "Imitation",
    "A neural network learns to copy a good rule, from its demonstrations or by asking it. It ignores the reward.",
    Settings,
    learn,
    budget=10_000,
    task_defaults={"park": (_CAREFUL, 20_000), "swing-up": (_CAREFUL, 20_000)},
    learns_chances=True,
    idle_settings=networks.idle_settings,
)
