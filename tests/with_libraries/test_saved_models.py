"""Each reader of saved models, held to the outputs of the library that wrote the file."""

import os
from collections import deque

import numpy as np
import pytest

import cartpole_core as lab
from cartpole_core.policies.scores import scores, values

torch = pytest.importorskip("torch")
nn = torch.nn
pytestmark = pytest.mark.filterwarnings("ignore")
OBSERVATIONS = np.random.default_rng(1).normal(size=(50, 4)).astype(np.float32)
TENSOR = torch.from_numpy(OBSERVATIONS)


def plays_as(path, outputs, tolerance=1e-4, **options):
    """`outputs` are scores, or the logarithms of chances. Returns the experiment."""
    [model] = lab.import_files(path, **options)
    outputs = torch.as_tensor(outputs).detach().float().numpy()
    np.testing.assert_allclose(np.diff(scores(lab.policy(model), OBSERVATIONS)), np.diff(outputs), atol=tolerance)
    return model


def layers(bend=nn.ReLU, outputs=2, inputs=4, *more):
    return nn.Sequential(nn.Linear(inputs, 8), *more, bend(), nn.Linear(8, 8), bend(), nn.Linear(8, outputs))


@pytest.mark.parametrize("is_zip", [True, False])
@pytest.mark.parametrize("kind", [torch.float32, torch.float64, torch.float16, torch.bfloat16])
def test_a_state_dict_in_a_checkpoint(tmp_path, is_zip, kind):
    model = layers(nn.Tanh)
    adam = torch.optim.Adam(model.parameters())
    model(TENSOR).sum().backward()
    adam.step()
    others = {"adam": adam.state_dict(), "best": np.float64(3), "recent": deque([1, 2]), "steps": torch.tensor([5])}
    torch.save(
        others | {"model": model.to(kind).state_dict()}, tmp_path / "a.pth", _use_new_zipfile_serialization=is_zip
    )
    plays_as(tmp_path / "a.pth", model.float()(TENSOR), activation="tanh")


@pytest.mark.parametrize(
    "names",
    [("shared", "critic", "actor"), ("fc1", "fc_v", "fc_pi"), ("feature", "value", "advantage"), ("a", "b", "c")],
)
def test_the_way_past_a_value_head(tmp_path, names):
    trunk, value, pushes = nn.Linear(4, 8), nn.Linear(8, 1), nn.Linear(8, 2)
    torch.save(nn.ModuleDict(dict(zip(names, (trunk, value, pushes), strict=True))).state_dict(), tmp_path / "a.pt")
    model = plays_as(tmp_path / "a.pt", pushes(trunk(TENSOR).relu()), activation="relu")
    assert f"Not part of that policy: {names[1]}." in model.read_as


def test_where_several_fit_it_asks(tmp_path, cli):
    online, target = layers(), layers()
    torch.save({"online": online.state_dict(), "target": target.state_dict()}, tmp_path / "a.pt")
    assert "--network: 'online/4', 'target/4'" in cli.refusal("import", tmp_path / "a.pt")
    plays_as(tmp_path / "a.pt", target(TENSOR), activation="relu", network="target/4")


@pytest.mark.parametrize(
    ("save", "cause"),
    [
        (lambda path: torch.save(layers(), path), "whole pickled model"),
        (
            lambda path: torch.save({"model": layers()}, path, _use_new_zipfile_serialization=False),
            "whole pickled model",
        ),
        (lambda path: torch.jit.script(layers()).save(path), "TorchScript"),
        (lambda path: torch.save(layers(inputs=5).state_dict(), path), "takes 5 inputs"),
        (lambda path: torch.save(layers(outputs=3).state_dict(), path), "3 outputs"),
        (lambda path: torch.save(layers(nn.ReLU, 2, 4, nn.LayerNorm(8)).state_dict(), path), "LayerNorm"),
        (lambda path: torch.save(layers(nn.ReLU, 2, 4, nn.BatchNorm1d(8)).state_dict(), path), "BatchNorm"),
        (lambda path: torch.save(nn.LSTM(4, 2).state_dict(), path), "recurrent"),
        (lambda path: torch.save(nn.Conv2d(3, 4, 2).state_dict(), path), "convolution"),
        (lambda path: torch.save(nn.ModuleDict({"critic": layers(outputs=1)}).state_dict(), path), "only a critic"),
    ],
)
def test_what_pytorch_can_save_and_the_lab_cannot_play(tmp_path, cli, save, cause):
    save(str(tmp_path / "a.pt"))
    assert cause in cli.refusal("import", tmp_path / "a.pt", "--activation", "relu")


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        ("PPO", {}),
        ("PPO", {"activation_fn": nn.ReLU, "net_arch": {"pi": [8], "vf": [16, 16]}}),
        ("A2C", {"net_arch": []}),
        ("DQN", {}),
        ("DQN", {"activation_fn": nn.Tanh, "net_arch": [8]}),
    ],
)
def test_stable_baselines3(tmp_path, algorithm, options):
    agent = getattr(pytest.importorskip("stable_baselines3"), algorithm)(
        "MlpPolicy", "CartPole-v1", policy_kwargs=options
    )
    agent.learn(200).save(tmp_path / "a.zip")
    if algorithm == "DQN":
        model = plays_as(tmp_path / "a.zip", agent.q_net(TENSOR))
    else:
        model = plays_as(tmp_path / "a.zip", agent.policy.get_distribution(TENSOR).distribution.logits)
        expected = agent.policy.predict_values(TENSOR).detach()[:, 0]
        np.testing.assert_allclose(values(lab.policy(model), OBSERVATIONS), expected, atol=1e-3)
    assert (lab.act(lab.policy(model), OBSERVATIONS) == agent.predict(OBSERVATIONS, deterministic=True)[0]).all()


def test_what_stable_baselines3_can_save_and_the_lab_cannot_play(tmp_path, cli):
    sb3 = pytest.importorskip("stable_baselines3")
    scaled = sb3.common.vec_env.VecNormalize(sb3.A2C("MlpPolicy", "CartPole-v1").env)
    for agent, cause in [
        (sb3.A2C("MlpPolicy", "CartPole-v1", policy_kwargs={"activation_fn": nn.GELU}), "gelu"),
        (sb3.A2C("MlpPolicy", scaled), "VecNormalize"),
        (sb3.A2C("MlpPolicy", "Acrobot-v1"), "takes 6 inputs"),
    ]:
        agent.learn(10).save(tmp_path / "a.zip")
        assert cause in cli.refusal("import", tmp_path / "a.zip")


class Acting(nn.Module):
    def __init__(self):
        super().__init__()
        self.actor, self.critic = layers(nn.Tanh), layers(outputs=1)

    def logits(self, observations):
        return self.actor((observations - 0.5) / torch.tensor([1.0, 2, 3, 4]))

    def forward(self, observations):
        return torch.distributions.Categorical(logits=self.logits(observations), validate_args=False).probs.argmax(
            1
        ), self.critic(observations)


@pytest.mark.parametrize("dynamo", [False, True])
def test_onnx(tmp_path, cli, dynamo):
    def export(model, **options):
        torch.onnx.export(
            model.eval(),
            (TENSOR[:1],),
            tmp_path / "a.onnx",
            dynamo=dynamo,
            verbose=False,
            **{"external_data": False} | options,
        )
        return tmp_path / "a.onnx"

    plain, acting = nn.Sequential(layers(), nn.Softmax(1)), Acting()
    assert lab.policy(plays_as(export(plain), plain(TENSOR).log())).meaning == "logits"
    plays_as(export(acting), acting.logits(TENSOR))
    assert "Gelu" in cli.refusal("import", export(layers(nn.GELU)))
    assert "LayerNorm" in cli.refusal("import", export(layers(nn.ReLU, 2, 4, nn.LayerNorm(8))))


@pytest.fixture
def keras():
    os.environ["KERAS_BACKEND"] = "torch"
    return pytest.importorskip("keras")


@pytest.mark.parametrize("name", ["a.keras", "a.h5", "a.weights.h5"])
def test_keras(tmp_path, keras, name):
    def save(model):
        (model.save_weights if "weights" in name else model.save)(tmp_path / name)
        return tmp_path / name

    dense, start = keras.layers.Dense, keras.Input((4,))
    options = {"bias_initializer": "random_normal"}
    stack = keras.Sequential(
        [
            start,
            dense(8, name="z", **options),
            keras.layers.ReLU(),
            keras.layers.Dropout(0.5),
            dense(8, "relu", use_bias=False),
            dense(2),
        ]
    )
    stack.compile("adam", "mse")
    stack.train_on_batch(OBSERVATIONS, OBSERVATIONS[:, :2])
    plays_as(save(stack), stack(OBSERVATIONS), activation="relu")
    trunk = dense(8, "tanh", **options)(start)
    heads = keras.Model(start, [dense(1)(trunk), dense(2, "softmax", **options)(trunk)])
    plays_as(save(heads), heads(OBSERVATIONS)[1].log(), activation="tanh")


@pytest.mark.parametrize("name", ["a.keras", "a.h5"])
def test_what_keras_can_save_and_the_lab_cannot_play(tmp_path, cli, keras, name):
    made = keras.layers
    for layer, cause in [
        (made.Lambda(lambda values: 2 * values), "Lambda"),
        (made.LayerNormalization(), "LayerNormalization"),
        (made.Activation("gelu"), "gelu"),
        (made.ReLU(negative_slope=0.1), "ReLU"),
    ]:
        keras.Sequential([keras.Input((4,)), made.Dense(8), layer, made.Dense(2)]).save(tmp_path / name)
        assert cause in cli.refusal("import", tmp_path / name)
