"""The lessons' illustrations. Every number comes from the agents' own code."""

from functools import cache
from typing import NamedTuple

import numpy as np

from cartpole_core.agents import q_table, reinforce, rule
from cartpole_core.agents.common.equations import td_target
from cartpole_core.agents.common.networks import new_network
from cartpole_core.analysis.replays import Start
from cartpole_core.experiments.run import run_to_end
from cartpole_core.jobs.setups import make_recipe
from cartpole_core.nn.adam import adam_step, make_trainable
from cartpole_core.nn.blas import one_blas_thread
from cartpole_core.nn.initialisers import xavier
from cartpole_core.policies.episode import Episode, record
from cartpole_core.policies.forms import from_bytes
from cartpole_core.policies.nets import net_of, snapshot
from cartpole_core.policies.scores import right_chances, scores
from cartpole_core.world.task import Task

SIDES = ("left", "right")
WORDS = ("Environment", "Agent", "State", "Action", "Reward", "Policy")


class Worked(NamedTuple):
    before: str
    header: list[str]
    rows: list[list[str]]
    after: str


@cache
def words_episode() -> Episode:
    """A rule that wobbles enough to watch, and then falls."""
    return record(rule.policy_of(rule.AGENT.presets["with-the-lean"].settings), Task(), Start.new(0, 0).stream)


def words_captions(word: str) -> list[str]:
    """For each frame of `words_episode`, what one word stands for at that moment."""
    episode, captions = words_episode(), []
    for step, (position, velocity, angle, spin) in enumerate(episode.task.displayed(episode.states)):
        side = SIDES[episode.actions[min(step, episode.length - 1)]]
        paid = episode.rewards[:step].sum()
        meanings = {
            "Environment": f"The cart, the pole and the rules.\nEach step is 0.02 s: {step * 0.02:.2f} s so far.",
            "Agent": f"Whatever chooses the pushes.\nIt sees a lean of {angle:+.1f}° and chooses {side}.",
            "State": f"Position {position:+.2f} m, velocity {velocity:+.2f} m/s,\n"
            f"angle {angle:+.1f}°, spin {spin:+.0f}°/s",
            "Action": f"One of two pushes.\n{'← left' if side == 'left' else 'right →'}",
            "Reward": f"1 for each step. Their sum is the return.\nSo far: {paid:g}",
            "Policy": f"This one: right if the angle is at least 0, else left.\nThe angle is {angle:+.1f}°, so: {side}",
        }
        captions.append(meanings[word] if step < episode.length else f"The episode is over. Its return is {paid:g}.")
    return captions


def _q_table_update() -> Worked:
    settings, update = q_table.Settings(), run_to_end(make_recipe("q-table", steps=250), 0, keep_policies=True)
    table = from_bytes(update.policies[update.checkpoints[-1].step] or b"")
    episode = record(table, Task(), Start.new(0, 0).stream, sample=True)
    values, rows = scores(table, episode.states), []
    for step in range(episode.length - 3, episode.length):
        old, fell = float(values[step, episode.actions[step]]), step == episode.length - 1
        reward, ahead = episode.rewards[step], 0.0 if fell else float(values[step + 1].max())
        target = td_target(reward, settings.discount, ahead, fell)
        new = old + settings.learning_rate * (target - old)
        goal = f"{reward:g} + {settings.discount} × {ahead:.2f} = {target:.2f}"
        rows.append(
            [f"{step + 1}{' (it fell)' * fell}", SIDES[episode.actions[step]], f"{old:.2f}", goal, f"{new:.2f}"]
        )
    return Worked(
        f"A real table after {update.result.steps} steps, and the last three steps of one episode. "
        f"The learning rate is {settings.learning_rate}.",
        ["Step", "Push", "Q before", "TD target", "Q after"],
        rows,
        f"Each value moves {settings.learning_rate:.0%} of the way to its target. The fall gives the big TD error. "
        "The steps before it will hear the news only on later visits, one cell at a time.",
    )


@one_blas_thread()
def _reinforce_update() -> Worked:
    settings = reinforce.Settings(hidden_size=16, learning_rate=0.02, batch_episodes=1)
    net = net_of(new_network(settings, Task(), 1, xavier, np.random.default_rng(0)), Task().max_steps)
    policy, before = make_trainable(net, has_biases=settings.use_biases), snapshot(net, "logits")
    episode = record(before, Task(), Start.new(0, 0).stream, sample=True)
    batch = reinforce.new_batch(settings, episode.length)._replace(
        observations=episode.observations, actions=episode.actions, rewards=episode.rewards
    )
    batch.starts[1] = episode.length
    reinforce.set_advantages(batch, 1, settings)
    reinforce.add_gradient(np.arange(1), policy, batch, settings.equal_episodes)
    adam_step(policy, settings.learning_rate, 1.0)

    old, new = (right_chances(policy, episode.observations) for policy in (before, snapshot(net, "logits")))
    old, new = (np.where(episode.actions == 1, right, 1 - right) for right in (old, new))
    rows = [
        [
            str(k + 1),
            SIDES[episode.actions[k]],
            f"{batch.returns[k]:.2f}",
            f"{batch.advantages[k]:+.2f}",
            f"{old[k]:.3f}",
            f"{new[k]:.3f}",
        ]
        for k in (0, 1, 2, episode.length - 3, episode.length - 2, episode.length - 1)
    ]
    gain = float(np.mean((np.log(new) - np.log(old)) * batch.advantages[: episode.length]))
    return Worked(
        f"An untrained network played one episode of {episode.length} steps. Here are its first and last three, "
        "and one update from that episode alone.",
        ["Step", "Push", "Return G", "Standardised", "Its chance before", "After"],
        rows,
        "Early pushes are encouraged, and those just before the fall discouraged. All share one network, so not every "
        f"chance moves its own way, but the mean of G × log chance rises by {gain:.3f}.",
    )


@cache
def worked_update(agent: str) -> Worked:
    return {"q-table": _q_table_update, "reinforce": _reinforce_update}[agent]()
