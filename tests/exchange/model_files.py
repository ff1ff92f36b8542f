"""Saved models, written without their libraries. `tests/with_libraries` holds the readers to the real ones."""

import io
import json
import operator
import pickle
import zipfile

import numpy as np

# A good rule, through one hidden layer: relu(z) − relu(−z) = z.
RULE = np.float32([0.1, 0.3, 3, 1])
GOOD = {"fc1.weight": np.stack([RULE, -RULE, 0 * RULE]), "fc2.weight": np.float32([[0, 0, 0], [1, -1, 0]])}


def pushed(value):
    """The instructions that put a plain value on a pickle's stack."""
    return pickle.dumps(value, 2)[2:-1]


def call(name, *arguments):
    return b"c%s\n%s\n(%stR" % (*name.encode().rsplit(b".", 1), b"".join(arguments))


def tensor(key, shape, strides=None, offset=0):
    storage = b"(%sctorch\nFloatStorage\n%s%s%stQ" % tuple(map(pushed, ("storage", key, "cpu", 1)))
    strides = strides or (shape[1], 1) if len(shape) == 2 else (1,) * len(shape)
    return call("torch._utils._rebuild_tensor_v2", storage, *map(pushed, (offset, shape, strides)))


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def state_dict(arrays, **instructions):
    """`instructions` are further entries, or take the place of an array's."""
    entries = {name: tensor(name, array.shape) for name, array in arrays.items()} | instructions
    pickled = b"\x80\x02}(%su." % b"".join(pushed(name) + entry for name, entry in entries.items())
    storages = {f"a/data/{name}": array.astype("<f4").tobytes() for name, array in arrays.items()}
    return zipped({"a/data.pkl": pickled, **storages})


def stable_baselines(weights=None, **data):
    weights = weights or {f"q_net.q_net.{2 * place}.weight": each for place, each in enumerate(GOOD.values())}
    data = {"policy_class": {"__module__": "stable_baselines3.dqn.policies"}, **data}
    return zipped({"data": json.dumps(data), "policy.pth": state_dict(weights)})


def keras(path, middle=None, write=operator.setitem):
    import h5py

    layers = [
        {"class_name": "Dense", "config": {"name": name, "activation": bend}}
        for name, bend in (("a", "relu"), ("b", "linear"))
    ]
    layers[1:1] = [middle] if middle else []
    with h5py.File(path, "w") as file:
        file.attrs["model_config"] = json.dumps({"config": {"layers": layers}})
        top = file.create_group("model_weights")
        top.attrs["layer_names"] = ["a", "b"]
        top["b/b/kernel:0"] = GOOD["fc2.weight"].T
        write(top, "a/a/kernel:0", GOOD["fc1.weight"].T)
    return path
