"""Importing saved models: what they become, what is asked, and files that try to run code or take the memory."""

import base64
import os
import pickle
import subprocess
import sys
import tracemalloc

import h5py
import numpy as np
import onnx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import cartpole_core as lab
from cartpole_core.exchange.formats import Format
from cartpole_core.exchange.importing import File, Options, import_files
from cartpole_core.exchange.models.chains import Wishes
from cartpole_core.exchange.models.reading import read_model
from cartpole_core.policies.scores import scores
from cartpole_core.ui.session import Session
from tests.exchange.model_files import GOOD, RULE, call, keras, pushed, stable_baselines, state_dict, tensor, zipped


@pytest.fixture
def saved(tmp_path):
    def save(data, name="model.pth"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


def test_a_model_is_an_experiment_with_a_verdict_and_no_training(cli, saved, tmp_path, monkeypatch):
    path = saved(state_dict(GOOD))
    assert "--activation: 'relu', 'tanh'" in cli.refusal("import", path)
    [document] = cli.json("import", path, "--activation", "relu")
    [run], key = document["runs"], document["id"]
    assert (document["judge"], run["solved"], run["test_mean"], run["steps_to_solve"]) == ("greedy", True, 500, None)
    assert "solves the task v1" in cli.text("show", key)
    assert lab.stress(key, {"force": [10, 0.1]})["share_passed"] == 0.5
    assert lab.compare(key, lab.train("rule", seeds=2)).cells()[0][2:6] == ["1 of 1", "–", "500.0", "–"]
    for command in ("check", "resume"):
        assert "trained elsewhere" in cli.refusal(command, key)
    for extension in ("gif", "onnx", "html", "csv", "zip"):
        cli.text("export", key, tmp_path / f"out.{extension}")
    view = Session().replay
    view.adopt({"id": key})
    view.settle()
    assert [each.label for each in view.lineup.picks] == ["The saved model"]
    monkeypatch.setenv("CARTPOLE_LAB_HOME", str(tmp_path / "other"))
    again = lab.import_files(tmp_path / "out.zip", tmp_path / "out.onnx")
    assert [(each.kind, each.runs[0].test_mean) for each in again] == [("model", 500)] * 2


def test_it_is_judged_and_tested_as_asked(cli, saved):
    path = saved(state_dict(GOOD))
    [sampled] = lab.import_files(path, activation="relu", judge="sampled", task="v0")
    assert sampled.runs[0].test_mean < sampled.runs[0].greedy_test_mean == 200
    assert "not chances" in cli.refusal("import", saved(stable_baselines(), "dqn.zip"), "--judge", "sampled")
    [both] = lab.import_files(path, saved(stable_baselines(), "dqn.zip"), activation="relu", as_seeds=True)
    assert both.solved == 2


def test_one_output_needs_its_push_named(cli, saved):
    path = saved(state_dict({"out.weight": RULE[None]}))
    assert "'out:right', 'out:left'" in cli.refusal("import", path)
    assert [lab.import_files(path, network=f"out:{side}")[0].solved for side in ("right", "left")] == [1, 0]


@pytest.mark.parametrize(
    ("shapes", "cause"),
    [
        ({"a.weight": (8, 4), "norm.weight": (8,), "b.weight": (2, 8)}, "LayerNorm"),
        ({"a.weight": (8, 5), "b.weight": (2, 8)}, "takes 5 inputs"),
        ({"mean": (4,), "a.weight": (2, 4)}, "no layer's weight or bias ('mean')"),
        ({"middle.weight": (8, 8), "a.weight": (8, 4), "b.weight": (2, 8)}, "'middle' has no clear place"),
        ({"a.weight": (8, 4), "b.weight": (8, 8), "c.weight": (1, 8), "d.weight": (2, 8)}, "'a+d', 'a+b+d'"),
        ({"a.weight": (8, 4), "b.weight": (8, 8), "c.weight": (2, 8), "value.weight": (1, 8)}, "'a+b+c', 'a+c'"),
        ({"a.weight": (8, 4), "b.weight": (8, 8), "c.weight": (2, 8), "d.weight": (1, 8)}, "'a+b+c', 'a+c'"),
        ({"a.weight": (600, 4), "b.weight": (2, 600)}, "600 units"),
        ({f"{place}.weight": (4, 4) for place in range(5)} | {"z.weight": (2, 4)}, "5 hidden layers"),
    ],
)
def test_no_layer_is_dropped_in_silence(cli, saved, shapes, cause):
    path = saved(state_dict({name: np.ones(shape) for name, shape in shapes.items()}))
    assert cause in cli.refusal("import", path, "--activation", "tanh")


def test_keras_layers_that_are_saved_by_name_alone(cli, tmp_path):
    def weights(**shapes):
        with h5py.File(tmp_path / "a.weights.h5", "w") as file:
            for name, shape in shapes.items():
                file[f"{name}/vars/0"] = np.ones(shape)
        return tmp_path / "a.weights.h5"

    [model] = lab.import_files(weights(start=(4, 8), hidden=(8, 8), action_value=(8, 2)), activation="relu")
    assert "in this order: start, hidden, action_value" in model.read_as
    assert "which order" in cli.refusal("import", weights(first=(4, 8), second=(8, 8), fourth=(8, 8), out=(8, 2)))


def test_no_code_in_a_file_is_run(cli, saved, tmp_path):
    mark = tmp_path / "it ran"
    attack = call(f"{os.mkdir.__module__}.mkdir", pushed(str(mark)))
    pickle.loads(attack + b".")
    mark.rmdir()  # It does work.
    inside = {":serialized:": base64.b64encode(attack + b".").decode()}
    assert lab.import_files(saved(state_dict(GOOD, extra=attack)), activation="relu")[0].solved
    assert lab.import_files(saved(stable_baselines(lr_schedule=inside, policy_kwargs=inside), "a.zip"))[0].solved
    assert "no state dict" in cli.refusal("import", saved(zipped({"a/data.pkl": attack + b"."})))
    assert "pickle" in cli.refusal("import", saved(b"\x80\x02" + attack + b".", "returns.pkl"))
    code = {"class_name": "Lambda", "config": {"name": "f", "function": inside}}
    assert "Lambda" in cli.refusal("import", keras(tmp_path / "a.h5", code))
    np.save(tmp_path / "a.npy", np.array([{}], object))
    assert "pickled" in cli.refusal("import", tmp_path / "a.npy")
    assert not mark.exists()


def test_no_other_file_is_read(cli, saved, tmp_path):
    secret = saved(GOOD["fc1.weight"].T.tobytes(), "secret")
    good = keras(tmp_path / "good.h5")
    assert lab.import_files(good)[0].solved

    def outside(top, name, array):
        top.create_dataset(name, array.shape, "f4", external=[(str(secret), 0, array.nbytes)])

    def linked(top, name, _):
        top[name] = h5py.ExternalLink(str(good), f"model_weights/{name}")

    assert "in the file" in cli.refusal("import", keras(tmp_path / "a.h5", write=outside))
    assert "a is missing" in cli.refusal("import", keras(tmp_path / "a.h5", write=linked))
    lab.export(lab.library()[0], tmp_path / "a.onnx")
    onnx.save(onnx.load(tmp_path / "a.onnx"), tmp_path / "b.onnx", save_as_external_data=True, size_threshold=0)
    assert "in another file" in cli.refusal("import", tmp_path / "b.onnx")


def test_limits_apply_before_anything_is_allocated(saved, tmp_path):
    def huge(top, name, _):
        top.create_dataset(name, (4, 10**9), "f4")

    nested = b"]q\x00" + b"h\x00h\x00\x86q\x00" * 60  # Hashing this as a key would take 2⁶⁰ steps.
    files = [
        saved(
            state_dict(
                GOOD,
                **{
                    "fc1.weight": tensor("fc1.weight", (10**9, 4), (0, 0)),
                    "fc2.weight": tensor("fc2.weight", (2, 10**9), (0, 0)),
                },
            ),
            "a.pt",
        ),
        saved(state_dict(GOOD, **{"fc1.weight": tensor("fc1.weight", (3, 4), offset=10**9)}), "b.pt"),
        saved(zipped({"a/data.pkl": b"\x80\x04\x8e" + (10**11).to_bytes(8, "little")}), "c.pt"),
        saved(zipped({"a/data.pkl": b"Nr\xff\xff\xff\x7f" + nested + b"}h\x00Ns."}), "d.pt"),
        keras(tmp_path / "e.h5", write=huge),
    ]
    lab.import_files(keras(tmp_path / "warm.h5"))
    tracemalloc.start()
    for path in files:
        with pytest.raises(lab.LabError):
            import_files([File(path, path.read_bytes())], Options(activation="relu"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


@pytest.mark.filterwarnings("ignore:invalid escape")
@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 600), st.binary(max_size=3), st.integers(0, 3))
def test_a_mangled_pickle_is_read_or_explained(place, junk, cut):
    whole = b"\x80\x02}(%su." % b"".join(pushed(name) + tensor(name, each.shape) for name, each in GOOD.items())
    place %= len(whole)
    data = zipped(
        {"a/data.pkl": whole[:place] + junk + whole[place + cut :]}
        | {f"a/data/{name}": each.tobytes() for name, each in GOOD.items()}
    )
    try:
        policy, _ = read_model(Format.PYTORCH, data, Wishes("relu"))
    except lab.LabError:
        return
    assert np.isfinite(scores(policy, np.ones((1, 4)))).all()


def test_no_reader_is_loaded_at_the_start():
    script = "import sys, cartpole_core.cli.commands, cartpole_core.exchange.importing; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"h5py", "onnx", "openpyxl", "tensorboardX", "google_crc32c", "torch"} & set(loaded)
