import csv
import io

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

import cartpole_core as lab
from cartpole_core.analysis.replays import typical_episode
from cartpole_core.exchange.gif import learning_gif
from cartpole_core.policies.forms import to_bytes
from cartpole_core.policies.scores import scores
from cartpole_core.store import open_store
from cartpole_core.world.render import camera_for, frame
from tests.helpers import agrees, gymnasium_returns, history


def rows_of(path):
    return list(csv.DictReader(io.StringIO(path.read_text("utf-8"))))


def test_csv_holds_every_episode(cli, tmp_path):
    experiment = lab.train("hill-climb", preset="classic", seeds=20)
    cli.text("export", experiment.id, tmp_path / "all.CSV")
    rows = rows_of(tmp_path / "all.CSV")
    assert list(rows[0]) == ["seed", "episode", "step", "return"]
    assert len(rows) == sum(run.episodes for run in experiment.runs) > 10_000
    cli.text("export", experiment.id, tmp_path / "one.csv", "--seed", 4)
    one = [(int(row["step"]), float(row["return"])) for row in rows_of(tmp_path / "one.csv")]
    assert one == lab.episodes(experiment)[4][["step", "return"]].tolist()


def test_names_stay_text_in_csv_and_reports(tmp_path):
    names = ['=HYPERLINK("x"), a', "</script><img src=x onerror=alert(1)>"]
    experiments = [lab.train("random", seeds=2, name=name) for name in names]
    lab.export(experiments, tmp_path / "both.csv")
    lab.export(experiments, tmp_path / "both.html")
    assert {row["name"] for row in rows_of(tmp_path / "both.csv")} == {"'" + names[0], names[1]}
    assert "<img src=x" not in (tmp_path / "both.html").read_text("utf-8")
    again = lab.import_files(tmp_path / "both.csv")
    assert [(each.name, each.seeds) for each in again] == [(name, [0, 1]) for name in names]


def test_a_gif_is_the_episode(tmp_path):
    experiment = lab.train("rule", preset="with-the-lean", seeds=1)
    episode = typical_episode(to_bytes(lab.policy(experiment)), experiment.recipe, 0)
    lab.export(experiment, tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as gif:
        milliseconds = 0
        for index in range(gif.n_frames):
            gif.seek(index)
            milliseconds += gif.info["duration"]
        last = np.asarray(gif.convert("RGB"), float)
    assert milliseconds == 20 * (episode.score + 1)
    assert np.abs(last - frame(camera_for(episode.task), *episode.states[-1, ::2])).mean() < 0.05
    story = learning_gif(open_store(), history(lab.train("cem", seeds=1, steps=9000)), 0)
    assert Image.open(io.BytesIO(story)).n_frames > 100


@pytest.mark.parametrize(
    ("agent", "settings", "steps"),
    [
        ("random", {}, 1),
        ("rule", {}, 1),
        ("q-table", {}, 300),
        ("q-table", {f"{name}_bins": 1 for name in ("position", "velocity", "angle", "angular_velocity")}, 100),
        ("boxes", {}, 300),
        ("reinforce", {"activation": "relu", "use_biases": True}, 1500),
        ("ppo", {}, 20_000),
    ],
)
def test_onnx_plays_as_we_do_in_real_gymnasium(tmp_path, agent, settings, steps):
    experiment, path = lab.train(agent, settings=settings, steps=steps, seeds=1), tmp_path / "policy.onnx"
    lab.export(experiment, path)
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    observations = np.random.default_rng(0).normal(0, 0.3, (200, 4)).astype(np.float32)
    observations[0] = 0
    actions, their_scores = session.run(["action", "scores"], {"observation": observations})
    assert (actions.dtype, actions.shape) == (np.int64, (200,))
    np.testing.assert_allclose(their_scores, scores(lab.policy(experiment), observations), atol=1e-5)
    returns = gymnasium_returns(lambda seen: session.run(["action"], {"observation": seen[None]})[0][0], 30)
    assert agrees(returns, experiment.runs[0].greedy_test_mean)
