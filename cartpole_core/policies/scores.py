"""What a policy makes of observations: its preference, its two scores and its value."""

from typing import Any, NamedTuple

import numpy as np
from numba import typeof, types
from numba.extending import intrinsic

from cartpole_core.jit import kernel, small_kernel
from cartpole_core.nn.blas import one_blas_thread
from cartpole_core.nn.forward import Net, forward, load_input, propagate
from cartpole_core.policies.forms import Network, Policy, Table
from cartpole_core.policies.nets import net_of
from cartpole_core.policies.rule import rule_of, rule_preference
from cartpole_core.policies.table import Bins, cell_of, make_bins


class Lookup(NamedTuple):
    bins: Bins
    preference: np.ndarray  # [cells]


# Each has kernels of its own, so that a linear agent never waits for the network's to compile.
Compiled = np.ndarray | Net | Lookup


def compile_policy(policy: Policy, batch: int) -> Compiled:
    if isinstance(policy, Table):
        return Lookup(make_bins(policy.edges), policy.scores[:, 1] - policy.scores[:, 0])
    return rule_of(policy) if policy.is_linear else net_of(policy, batch)


@small_kernel
def column(observations: np.ndarray, cart: int) -> Any:
    return observations[0, cart], observations[1, cart], observations[2, cart], observations[3, cart]


@small_kernel
def _prefer_by_rule(policy: Any, observations: np.ndarray, out: np.ndarray) -> None:
    rule = policy[0], policy[1], policy[2], policy[3], policy[4]
    for cart in range(len(out)):
        out[cart] = rule_preference(rule, column(observations, cart))


@small_kernel
def _prefer_by_net(policy: Any, observations: np.ndarray, out: np.ndarray) -> None:
    for cart in range(len(out)):
        load_input(policy, cart, column(observations, cart))
    propagate(policy, len(out))
    for cart in range(len(out)):
        scores = policy.outputs[cart]
        out[cart] = scores[0] if len(scores) == 1 else scores[1] - scores[0]


@small_kernel
def _prefer_by_lookup(policy: Any, observations: np.ndarray, out: np.ndarray) -> None:
    for cart in range(len(out)):
        out[cart] = policy.preference[cell_of(policy.bins, column(observations, cart))]


_BY_FORM = {np.ndarray: _prefer_by_rule, Net: _prefer_by_net, Lookup: _prefer_by_lookup}


@intrinsic  # type: ignore[untyped-decorator]
def prefer(typing: Any, policy: Any, observations: Any, out: Any) -> Any:
    """In a kernel: right's score less left's, for observations [4, carts]. At 0 or more the push is right.

    The compiler picks the kernel for the policy's form. An `overload` would compile that a second time.
    """
    by_form = typeof(_BY_FORM[np.ndarray if isinstance(policy, types.Array) else policy.instance_class])
    signature = by_form.get_call_type(typing, (policy, observations, out), {})
    return signature, lambda context, builder, _, given: context.get_function(by_form, signature)(builder, given)


@small_kernel
def chance_of_right(preference: float) -> float:
    """The softmax of two logits, which is the sigmoid of their difference."""
    return 1 / (1 + np.exp(-preference))


@kernel
def _find_cells(bins: Bins, observations: np.ndarray, cells: np.ndarray) -> None:
    for row in range(len(cells)):
        cells[row] = cell_of(bins, observations[row])


def _cells(table: Table, observations: np.ndarray) -> np.ndarray:
    cells = np.empty(len(observations), np.int64)
    _find_cells(make_bins(table.edges), np.array(observations, np.float32, order="C"), cells)
    return cells


def _outputs(network: Network, observations: np.ndarray) -> np.ndarray:
    net = net_of(network, len(observations))
    with one_blas_thread():
        forward(net, np.array(observations, np.float32, order="C"))
    return net.outputs


def scores(policy: Policy, observations: np.ndarray) -> np.ndarray:
    """The scores [n, 2] for left and right, of observations [n, 4]."""
    if isinstance(policy, Table):
        return policy.scores[_cells(policy, observations)]
    outputs = _outputs(policy, observations)
    return np.pad(outputs, ((0, 0), (2 - outputs.shape[1], 0)))


def values(policy: Policy, observations: np.ndarray) -> np.ndarray | None:
    """The return that the policy expects from each observation, if it has an opinion."""
    if isinstance(policy, Table) and policy.critic is not None:
        return policy.critic[_cells(policy, observations)]
    if isinstance(policy.critic, Network):
        return _outputs(policy.critic, observations)[:, 0]
    return scores(policy, observations).max(axis=1) if policy.meaning == "action values" else None


def right_chances(policy: Policy, observations: np.ndarray) -> np.ndarray:
    left, right = scores(policy, observations).T
    return (1 + np.tanh((right - left) / 2)) / 2
