"""Stable-Baselines3's zip. Of its `data`, only the plain JSON is read, and never the pickles within it."""

import io
import json
import re
import zipfile

from cartpole_core.errors import LabError
from cartpole_core.exchange.archives import open_archive
from cartpole_core.exchange.models import pytorch
from cartpole_core.exchange.models.chains import Found, unsupported
from cartpole_core.exchange.models.weights_only import chain_of

_ACTOR = ("mlp_extractor.shared_net.", "mlp_extractor.policy_net.", "action_net")
_CRITIC = ("mlp_extractor.shared_net.", "mlp_extractor.value_net.", "value_net")
# By the module of its policy's class: what it is, its usual activation, and the starts of its layers' names.
_POLICIES = {
    "stable_baselines3.common.policies": ("actor and critic", "tanh", _ACTOR),
    "stable_baselines3.dqn.policies": ("DQN", "relu", ("q_net.",)),
}


def found_in(archive: zipfile.ZipFile) -> Found:
    data, saved = json.loads(archive.read("data")), archive.read("policy.pth")
    if zipfile.is_zipfile(io.BytesIO(saved)):
        inner = open_archive(saved)  # It stays open, since tensors are loaded later.
        state_dicts = pytorch.state_dicts_in_zip(inner)
    else:
        state_dicts = pytorch.state_dicts_in_old_format(saved)
    module, options = str(data["policy_class"].get("__module__")), data.get("policy_kwargs") or {}
    if module not in _POLICIES:
        raise LabError(
            f"Its policy is a class from {module[:80]!r}, and only the MlpPolicy of PPO, A2C and DQN is known. "
            "Export it as .onnx."
        )
    if "features_extractor_class" in options and "FlattenExtractor" not in options["features_extractor_class"]:
        raise unsupported("a features extractor of its own")
    title, activation, starts = _POLICIES[module]
    is_dqn = starts != _ACTOR
    if not is_dqn and data.get("_last_original_obs"):  # Only DQN sets this without that wrapper.
        raise LabError("It was trained under VecNormalize, whose scaling of the inputs is not in this file.")
    if "activation_fn" in options:
        activation = re.findall(r"\w+", options["activation_fn"])[-1].lower()
    layers = pytorch.layers_of(state_dicts[""])
    actor, critic = (
        [each for start in part for each in layers if each.name.startswith(start)] for part in (starts, _CRITIC)
    )
    others = [each.name for each in layers if each not in actor + critic and not each.name.startswith("q_net_target.")]
    if others:
        raise unsupported(f"the layer {others[0]!r} outside the usual policy")
    chain = chain_of(actor, activation)._replace(meaning="action values" if is_dqn else "logits")
    return Found(f"Stable-Baselines3's {title}", [chain], [], None if is_dqn else chain_of(critic, activation))
