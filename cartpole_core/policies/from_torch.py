"""A live PyTorch model as a policy. It is run on some observations, and watched, so nothing is taken on trust."""

import sys
from typing import Any, NamedTuple

import numpy as np

from cartpole_core.errors import LabError
from cartpole_core.policies.constructors import network
from cartpole_core.policies.forms import Meaning, Network

# From tiny to wild, so that an activation that only resembles relu or tanh shows itself.
_PROBES = (np.random.default_rng(0).normal(size=(16, 4)) * np.geomspace(0.03, 30, 16)[:, None]).astype(np.float32)
_BENDS: dict[str, Any] = {"relu": lambda values: np.maximum(values, 0), "tanh": np.tanh}


class _Seen(NamedTuple):
    """What went into one Linear layer, and what came out."""

    layer: Any
    inputs: np.ndarray
    outputs: np.ndarray


def _numbers(tensor: Any) -> np.ndarray:
    return tensor.detach().cpu().float().numpy().copy()


def _is_same(a: np.ndarray, b: np.ndarray) -> bool:
    return a.shape == b.shape and bool((np.abs(a - b) <= 1e-5 * (1 + np.abs(b))).all())


def _watch(model: Any) -> tuple[list[_Seen], Any]:
    """Dropout is off meanwhile, and the model's training is not disturbed."""
    torch: Any = sys.modules.get("torch")  # Whoever has a model has imported it.
    if not (torch and isinstance(model, torch.nn.Module)):
        raise LabError(f"from_torch takes a torch.nn.Module, not a {type(model).__name__}.")
    seen: list[_Seen] = []
    modes = {module: module.training for module in model.modules()}
    hooks = [
        module.register_forward_hook(
            lambda layer, given, made: seen.append(_Seen(layer, _numbers(given[0]), _numbers(made)))
        )
        for module in modes
        if isinstance(module, torch.nn.Linear)
    ]
    try:
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            return seen, model.eval()(torch.from_numpy(_PROBES.copy()).to(next(model.parameters(), torch.empty(0))))
    except Exception as error:
        raise LabError(
            f"from_torch could not call the model on a batch of observations ({type(error).__name__}: {error}). "
            "Pass the part of it that turns observations into two scores, such as agent.actor."
        ) from error
    finally:
        for hook in hooks:
            hook.remove()
        for module, mode in modes.items():
            module.training = mode


def _way_back(last: _Seen, seen: list[_Seen], activation: str) -> list[_Seen] | None:
    """The layers from the observations to `last`, if each is given the one before it through this activation."""
    path = [last]
    for each in reversed(seen[: [each is last for each in seen].index(True)]):
        if _is_same(_BENDS[activation](each.outputs), path[0].inputs):
            path.insert(0, each)
    return path if _is_same(path[0].inputs, _PROBES) else None


def _meaning_of(scores: np.ndarray, result: Any) -> Meaning:
    """By what the model makes of its last layer's outputs, which must keep their order."""
    preference = scores[:, -1] - (scores[:, 0] if scores.shape[1] == 2 else 0)
    right = (1 + np.tanh(preference / 2)) / 2
    for part in result if isinstance(result, tuple | list) else [result]:
        made: Any = getattr(part, "probs", part)
        if hasattr(made, "detach") and tuple(made.shape) == scores.shape:
            made = _numbers(made)
            if _is_same(made[:, -1], right) or _is_same(np.exp(np.minimum(made[:, -1], 1)), right):
                return "logits"
            if not _is_same(np.diff(made), np.diff(scores)) or (made.shape[1] == 1 and not _is_same(made, scores)):
                raise LabError("The model changes its last layer's outputs, and only a softmax can follow that layer.")
    return "preference"


def from_torch(model: Any, *, meaning: Meaning | None = None) -> Network:
    """Its Linear layers from the observation to two scores, past any critic, with relu or tanh between them.

    The scores are logits if the model takes their softmax, unless `meaning` says otherwise.
    """
    seen, result = _watch(model)
    heads = [each for each in seen if each.outputs.shape[-1] == 2] or [
        each for each in seen[-1:] if each.outputs.shape[-1] == 1
    ]
    if not heads:
        raise LabError("The model has no Linear layer with 2 outputs, one for each push.")
    for activation in _BENDS:
        if path := _way_back(heads[-1], seen, activation):
            layers = [
                (_numbers(layer.weight).T, np.zeros(layer.out_features) if layer.bias is None else _numbers(layer.bias))
                for layer, _, _ in path
            ]
            found = _meaning_of(heads[-1].outputs, result)
            return network(layers, activation, meaning=meaning or found)
    if not all(np.isfinite(each.outputs).all() for each in seen):
        raise LabError("There is a NaN or an infinite number in the model.")
    raise LabError(
        "The model does more on the way to its scores than Linear layers with relu throughout, or tanh throughout. "
        "If it scales its inputs, use network(..., input_scale=...)."
    )
