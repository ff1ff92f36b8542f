"""The examples, `from_torch`, and scripts in PyTorch."""

import shutil

import numpy as np
import pytest

import cartpole_core as lab
from cartpole_core.policies.scores import scores
from tests.harness import ROOT
from tests.helpers import fingerprint

torch = pytest.importorskip("torch")
nn = torch.nn
OBSERVATIONS = np.random.default_rng(1).normal(size=(50, 4)).astype(np.float32)


@pytest.mark.parametrize(("name", "package"), [("torch_reinforce", "torch"), ("sb3_ppo", "stable_baselines3")])
def test_the_examples_learn(home, name, package):
    pytest.importorskip(package)
    (home / "agents").mkdir(parents=True)
    shutil.copy(ROOT / "examples" / f"{name}.py", home / "agents")
    assert all(run.test_mean > 200 for run in lab.train(name, seeds=2, steps=20_000).runs)


class TwoHeads(nn.Module):
    """Defined out of order, with its activation in no module."""

    def __init__(self, bend=torch.relu, finish=lambda logits: logits.softmax(-1)):
        super().__init__()
        self.value, self.pushes, self.trunk = nn.Linear(8, 1), nn.Linear(8, 2), nn.Linear(4, 8, bias=False)
        self.dropout, self.bend, self.finish = nn.Dropout(0.6), bend, finish

    def forward(self, observations):
        hidden = self.bend(self.dropout(self.trunk(observations)))
        return self.value(hidden), self.finish(self.pushes(hidden))


@pytest.mark.parametrize("bend", [torch.relu, torch.tanh])
def test_from_torch_plays_as_the_model_does_and_disturbs_nothing(bend):
    model = TwoHeads(bend)
    before = torch.get_rng_state()
    policy = lab.from_torch(model)
    assert (model.dropout.training, policy.meaning, torch.equal(before, torch.get_rng_state())) == (
        True,
        "logits",
        True,
    )
    chances = model.eval()(torch.from_numpy(OBSERVATIONS))[1].detach()
    np.testing.assert_allclose(torch.from_numpy(scores(policy, OBSERVATIONS)).softmax(-1), chances, atol=1e-4)
    assert lab.from_torch(TwoHeads(bend, lambda values: values)).meaning == "preference"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: TwoHeads(nn.functional.gelu), "does more"),
        (lambda: TwoHeads(nn.functional.leaky_relu), "does more"),
        (lambda: TwoHeads(finish=torch.neg), "changes its last layer's outputs"),
        (lambda: nn.Sequential(nn.Linear(4, 8), nn.LayerNorm(8), nn.ReLU(), nn.Linear(8, 2)), "does more"),
        (lambda: nn.ModuleDict({"actor": nn.Linear(4, 2)}), "agent.actor"),
        (lambda: nn.Linear(4, 3), "2 outputs"),
        (lambda: nn.Linear(4, 2).state_dict(), "takes a torch.nn.Module"),
    ],
)
def test_from_torch_drops_nothing_in_silence(make, cause):
    with pytest.raises(lab.LabError, match=cause):
        lab.from_torch(make())


def test_a_script_that_seeds_nothing_still_repeats(home):
    (home / "agents").mkdir(parents=True)
    (home / "agents" / "script.py").write_text(
        "import gymnasium, torch\nfrom cartpole_core import from_torch, report\nenv = gymnasium.make('CartPole-v1')\n"
        "env.reset(), env.step(0), report(from_torch(torch.nn.Linear(4, 2)))\n"
    )
    first, again = (fingerprint(lab.train("script", seeds=2)) for _ in range(2))
    assert first == again
    assert first[0][3] != first[1][3]
