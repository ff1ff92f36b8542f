"""From a saved model's bytes to a policy. Each format's library is loaded only when it is needed."""

from cartpole_core.exchange.archives import explaining_damage, open_archive
from cartpole_core.exchange.formats import Format
from cartpole_core.exchange.models import pytorch, stable_baselines
from cartpole_core.exchange.models.chains import Found, Wishes, policy_in
from cartpole_core.policies.forms import Network


def _found(kind: Format, data: bytes) -> Found:
    if kind is Format.STABLE_BASELINES:
        return stable_baselines.found_in(open_archive(data))
    if kind is Format.PYTORCH:
        return pytorch.found_in(pytorch.state_dicts_in_zip(open_archive(data)))
    if kind is Format.OLD_PYTORCH:
        return pytorch.found_in(pytorch.state_dicts_in_old_format(data))
    if kind is Format.ONNX:
        from cartpole_core.exchange.models import onnx_in

        return onnx_in.found_in(data)
    from cartpole_core.exchange.models import keras

    return keras.found_in_zip(open_archive(data)) if kind is Format.KERAS else keras.found_in_hdf5(data)


def read_model(kind: Format, data: bytes, wishes: Wishes) -> tuple[Network, str]:
    """The policy, and how it was read."""
    with explaining_damage(kind.value):
        return policy_in(_found(kind, data), wishes)
