"""Each equation on numbers worked by hand, and each update against finite differences of its loss."""

import math
from dataclasses import replace

import numpy as np
import pytest

from cartpole_core.agents import dqn, imitation, ppo, q_table, reinforce, value_iteration
from cartpole_core.agents.common import equations
from cartpole_core.nn.adam import make_trainable
from cartpole_core.policies.nets import net_of
from cartpole_core.policies.table import make_bins
from cartpole_core.world.env import make_env
from cartpole_core.world.task import Task
from tests.helpers import random_network, slow_outputs


def test_td_target_and_error():
    assert [equations.td_target(2.0, 0.5, 10.0, terminated) for terminated in (False, True)] == [7, 2]
    assert [equations.td_error(2.0, 0.5, 10.0, terminated, 3.0) for terminated in (False, True)] == [4, -1]
    assert equations.optimistic_value(0.5, 3.0, 0.75) == 6


def test_log_chance_and_entropy():
    assert equations.log_chance(1, 0.8) == pytest.approx((math.log(0.8), 0.2))
    assert equations.log_chance(0, 0.8) == pytest.approx((math.log(0.2), -0.8))
    assert equations.entropy(0.5, 0.0) == pytest.approx((math.log(2), 0))
    assert equations.entropy(0.8, math.log(4)) == pytest.approx((0.5004, -0.2218), abs=1e-4)


def test_schedules_and_standardising():
    assert [equations.linear_schedule(1.0, 0.2, 100, steps) for steps in (0, 25, 400)] == pytest.approx([1, 0.8, 0.2])
    varied, same = np.array([1.0, 3, 1, 3]), np.full(4, 7.0)
    equations.standardise(varied)
    equations.standardise(same)
    assert (varied.tolist(), same.any()) == (pytest.approx([-1, 1, -1, 1]), False)


@pytest.mark.parametrize(
    ("ratio", "advantage", "value", "slope"),
    [(1.125, 2, 2.25, 2), (1.5, 2, 2.5, 0), (0.5, 2, 1, 2), (1.5, -2, -3, -2), (0.5, -2, -1.5, 0)],
)
def test_the_clipped_objective(ratio, advantage, value, slope):
    assert ppo.clipped_objective(ratio, float(advantage), 0.25) == (value, slope)


def test_ppos_other_equations():
    assert ppo.squared_error(5.0, 2.0) == (9, 6)
    assert ppo.generalised_advantage(1.0, 8.0, 0.5, 0.25) == 2


def test_reinforces_equations():
    returns = np.zeros(3)
    reinforce.discounted_returns(np.array([1.0, -2, 4]), 0.5, returns)
    assert returns.tolist() == [1, 0, 4]
    assert reinforce.policy_gradient_loss(1, 0.25, 2.0) == pytest.approx((2 * math.log(4), -1.5))


def test_dqns_equations():
    assert [dqn.huber(0.5), dqn.huber(-3.0)] == [(0.125, 0.5), (2.5, -1)]
    assert dqn.value_of_best(np.float32([9, 1]), np.float32([3, 5])) == 3
    buffer = dqn.new_buffer(6)
    buffer.rewards[:], buffer.terminated[1], buffer.truncated[3] = [1, 2, 4, 8, 16, 32], True, True
    assert dqn.n_step_reward(buffer, 0, 3, 3, 0.5) == (2, 0.25, 1)
    assert dqn.n_step_reward(buffer, 2, 5, 3, 0.5) == (8, 0.25, 3)
    assert dqn.n_step_reward(buffer, 4, 3, 3, 0.5) == (32.25, 0.125, 0)
    assert dqn.n_step_reward(buffer, 4, 5, 3, 0.5) == (32, 0.25, 5)


@pytest.mark.parametrize(("method", "next_values"), [(q_table.Q_LEARNING, {8}), (q_table.SARSA, {4, 8})])
def test_one_update_of_a_table(method, next_values):
    settings = q_table.Settings(method, 0.5, 0.5, discount=0.5, epsilon_start=1.0, epsilon_end=1.0)
    bins, rng, found = make_bins([np.empty(0, np.float32)] * 4), np.random.default_rng(0), set()
    for _ in range(20):
        q = np.array([[4.0, 8.0]])
        next_action, _ = q_table.practise(settings, make_env(Task(), rng), bins, q, 0, 1, rng)
        found.add(next_value := (2 * q[0, 0] - 4 - 1) * 2)  # from Q ← 4 + 0.5 (1 + 0.5 × next − 4)
        assert method == q_table.Q_LEARNING or next_value == (4, 8)[next_action]
    assert found == next_values


def test_the_counted_model_and_its_solution():
    """From cell 0, left stays twice in three times and otherwise falls. Right was never tried."""
    model = value_iteration.Model(np.zeros((0, 3), int), *np.zeros((3, 0)))
    model = value_iteration.count_in(model, np.array([[0, 0, 0], [0, 0, 1]]), np.array([1.0, 4]), cells=1)
    model = value_iteration.count_in(model, np.array([[0, 0, 0]]), np.array([2.0]), cells=1)
    assert model.transitions.tolist() == [[0, 0, 0], [0, 0, 1]]
    assert (model.chances.tolist(), model.rewards.tolist()) == (pytest.approx([2 / 3, 1 / 3]), [1.5, 4])
    q, settings = np.full((1, 2), 1.0), value_iteration.Settings(discount=0.75, tolerance=1e-4)
    assert value_iteration.solve(model, q, np.zeros(2), settings, 100)[1]
    assert q[0] == pytest.approx([14 / 3, 1], abs=1e-3)  # V = 2/3 (1.5 + 0.75 V) + 1/3 × 4


def test_cross_entropy():
    assert imitation.cross_entropy(0, 0.75) == pytest.approx((math.log(4), 0.75))


def test_gae_is_the_direct_sum():
    rng, buffer, carts = np.random.default_rng(0), ppo.new_buffer(60, 1), 3
    buffer.rewards[:], buffer.values[:], buffer.next_values[:] = rng.normal(size=(3, 60))
    buffer.terminated[:], buffer.truncated[:] = rng.random((2, 60)) < 0.1
    ppo.estimate_advantages(buffer, carts, 0.9, 0.7)
    deltas = buffer.rewards + 0.9 * buffer.next_values * ~buffer.terminated - buffer.values
    for first in range(60):
        total = 0
        for delay, row in enumerate(range(first, 60, carts)):
            total += (0.9 * 0.7) ** delay * deltas[row]
            if buffer.terminated[row] or buffer.truncated[row]:
                break
        assert buffer.advantages[first] == pytest.approx(total)


def assert_is_gradient(trained, loss, network):
    direction = np.random.default_rng(1).normal(size=network.parameters.size)
    ahead, behind = (loss(replace(network, parameters=network.parameters + way * direction)) for way in (1e-6, -1e-6))
    assert trained.backprop.gradient @ direction == pytest.approx((ahead - behind) / 2e-6, rel=1e-3)


def test_the_gradient_of_ppos_loss():
    rng, buffer, rows = np.random.default_rng(0), ppo.new_buffer(40, 1), np.arange(40)
    buffer.observations[:], buffer.actions[:] = rng.normal(size=(40, 4)), rng.integers(2, size=40)
    buffer.chances[:], (buffer.advantages[:], buffer.values[:]) = rng.uniform(0.3, 0.7, 40), rng.normal(size=(2, 40))
    networks = random_network((4, 6, 2)), random_network((4, 6, 1))
    actor, critic = (make_trainable(net_of(each, 40)) for each in networks)
    ppo.add_actor_gradient(actor, buffer, rows, ppo.Settings(entropy_bonus=0.1), 0.2)
    ppo.add_critic_gradient(critic, buffer, rows, 0.5)

    def actor_loss(network):
        chances = np.exp(slow_outputs(network, buffer.observations))
        chances /= chances.sum(axis=1, keepdims=True)
        ratio = chances[rows, buffer.actions] / buffer.chances
        advantages = (buffer.advantages - buffer.advantages.mean()) / buffer.advantages.std()
        gain = np.minimum(ratio * advantages, ratio.clip(0.8, 1.2) * advantages)
        return -gain.mean() + 0.1 * (chances * np.log(chances)).sum(axis=1).mean()

    def critic_loss(network):
        errors = slow_outputs(network, buffer.observations)[:, 0] - buffer.advantages - buffer.values
        return 0.5 * (errors**2).mean()

    assert_is_gradient(actor, actor_loss, networks[0])
    assert_is_gradient(critic, critic_loss, networks[1])


@pytest.mark.parametrize(("equal_episodes", "total"), [(True, np.mean), (False, np.sum)])
def test_the_gradient_of_reinforces_loss(equal_episodes, total):
    rng, network, batch = (
        np.random.default_rng(0),
        random_network((4, 6, 1)),
        reinforce.new_batch(reinforce.Settings(batch_episodes=2), 7),
    )
    batch.observations[:], batch.actions[:] = rng.normal(size=(14, 4)), rng.integers(2, size=14)
    batch.advantages[:], batch.starts[:] = rng.normal(size=14), [0, 2, 9]
    policy = make_trainable(net_of(network, 7))
    reinforce.add_gradient(np.arange(2), policy, batch, equal_episodes)

    def loss(network):
        logits = slow_outputs(network, batch.observations)[:, 0]
        terms = np.logaddexp(0, logits * (1 - 2 * batch.actions)) * batch.advantages
        return total(terms[:2]) + total(terms[2:9])

    assert batch.diagnostics[:, 0].sum() == pytest.approx(loss(network), rel=1e-4)
    assert_is_gradient(policy, loss, network)


@pytest.mark.parametrize(("double_q", "kind"), [(False, dqn.HUBER), (True, dqn.HUBER), (False, dqn.MSE)])
def test_the_gradient_of_dqns_loss(double_q, kind):
    rng, buffer, batch = np.random.default_rng(0), dqn.new_buffer(41), dqn.new_batch(40)
    buffer.observations[:], buffer.next_observations[:] = rng.normal(size=(2, 41, 4))
    buffer.actions[:], buffer.rewards[:] = rng.integers(2, size=41), rng.normal(size=41)
    buffer.terminated[:], buffer.truncated[:] = rng.random((2, 41)) < 0.15
    network, frozen = random_network((4, 6, 2)), random_network((4, 6, 2), seed=1)
    online, rows = make_trainable(net_of(network, 40)), np.arange(40)
    batch.rows[:] = rows
    settings = dqn.Settings(double_q=double_q, discount=0.9, lookahead=2, buffer_size=41)
    dqn.set_td_targets(online.net, net_of(frozen, 40), buffer, batch, settings, 41)
    reported, _ = dqn.add_gradient(online, buffer, batch, kind)

    best = slow_outputs(network if double_q else frozen, buffer.next_observations).argmax(axis=1)
    values = slow_outputs(frozen, buffer.next_observations)[np.arange(41), best]
    one_step = buffer.rewards + 0.9 * values * ~buffer.terminated
    targets = np.where(buffer.terminated | buffer.truncated, one_step, buffer.rewards + 0.9 * np.roll(one_step, -1))

    def loss(network):
        errors = np.abs(slow_outputs(network, buffer.observations)[rows, buffer.actions[rows]] - targets[rows])
        return (errors**2 if kind == dqn.MSE else np.where(errors < 1, errors**2 / 2, errors - 0.5)).mean()

    assert reported == pytest.approx(loss(network), rel=1e-4)
    assert_is_gradient(online, loss, network)
