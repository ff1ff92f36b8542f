import json
import re
from pathlib import PurePath

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import cartpole_core as lab
from cartpole_core.analysis.curves import training_lines
from cartpole_core.analysis.percentile import like_for_like, normal_sentence
from cartpole_core.charts.overlay import Style, opening_axis, overlay_chart, overlay_of, why_not_drawn
from cartpole_core.exchange.formats import Format
from cartpole_core.exchange.importing import File, Options, import_files
from cartpole_core.exchange.logs import read_log
from cartpole_core.experiments.records import Checkpoint
from tests.helpers import history

# name: (text, steps, returns)
SAMPLES = {
    "monitor.csv": (
        '#{"t_start": 1700000000.25, "env_id": "CartPole-v1"}\n'
        'r,l,t\n14.0,14,0.846307\n26.0,26,1.034\n500.0,500,12.5\n',
        [14, 40, 540], [14, 26, 500],
    ),
    "renamed.csv": (
        "time/fps,eval/mean_reward,rollout/ep_rew_mean,time/total_timesteps\n"
        "900,,21.5,2048\n,95.2,,3000\n850,,33.125,4096\n",
        [2048, 4096], [21.5, 33.125],
    ),
    "run-PPO_1-tag-rollout_ep_rew_mean.csv": (
        "Wall time,Step,Value\n1700000000.5,2048,21.5\n1700000003.5,4096,33.125\n", [2048, 4096], [21.5, 33.125],
    ),
    "wandb_export.csv": (
        '"global_step","sunny-1 - charts/episodic_return","sunny-1 - charts/episodic_return__MIN",'
        '"sunny-1 - charts/episodic_return__MAX"\n"12","12","1","99"\n"30","","",""\n"1050","38","1","99"\n',
        [12, 1050], [12, 38],
    ),
    "ours.csv": ("seed,episode,step,return\n3,1,20,20\n3,2,1050,30\n", [20, 1050], [20, 30]),
    "plain.csv": ("Episode,Total Reward\n1,20\n2,35\n", [20, 55], [20, 35]),
    "lengths.csv": ("steps,score\n20,20\n35,35\n", [20, 55], [20, 35]),
    "collapse.csv": ("steps,reward\n199,200\n9,10\n", [199, 208], [200, 10]),
    "tag-episode_reward.csv": ("Wall time,Step,Value\n1.5,0,13.0\n2.5,1,21.0\n", [13, 34], [13, 21]),
    "logger calls.csv": ("Step,a - reward,a - reward__MIN\n3,13,13\n9,21,21\n11,9,9\n", [13, 34, 43], [13, 21, 9]),
    "x axis.csv": ("frames,adv-std - reward,adv-std - reward__MIN\n500,13,13\n900,21,21\n", [500, 900], [13, 21]),
    "env_step.csv": ("Episode_Return,env_step\n15,5000\n22,10000\n", [5000, 10000], [15, 22]),
    "any name.csv": ("Schritte,reward\n5000,15\n10000,22\n", [5000, 10000], [15, 22]),
    "two counters.csv": ("step,agent_steps,reward\n1,5000,15\n2,10000,22\n", [5000, 10000], [15, 22]),
    "not steps.csv": ("run,n_steps,t,score\n1,2048,1700000000,20\n2,2048,1700000009,35\n", [20, 55], [20, 35]),
    "logged again.csv": ("step,reward\n20,20\n25,20\n30,20\n35,15\n", [20, 25, 30, 35], [20, 20, 20, 15]),
    "shaped.csv": ("episode,steps,reward\n0,21,10.5\n1,17,6.5\n", [21, 38], [10.5, 6.5]),
    "units.csv": ("Episode,Return\n-,points\n1,20\n2,35\n", [20, 55], [20, 35]),
    "one column.txt": ("return\n20.0\n35.0\n", [20, 55], [20, 35]),
}  # fmt: skip


def european(text):
    return re.sub(r"(?<=\d)\.(?=\d)", ",", text.replace(",", ";"))


SAVED_AGAIN = {
    "clean": str.encode,
    "semicolons and decimal commas": lambda text: european(text).encode(),
    "tabs in UTF-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "capitals": lambda text: text.upper().encode(),
    "CRLF and blank rows": lambda text: text.replace("\n", "\r\n\r\n").encode(),
    "old Mac line ends": lambda text: text.replace("\n", "\r").encode(),
    "a title": lambda text: f"Résultats, janvier 2027\n\n{text}".encode("cp1252"),
    "trailing delimiters and empty rows": lambda text: (european(text).replace("\n", ";;\n") + ";;;\n").encode(),
    "spaces": lambda text: text.replace(",", ", ").encode(),
}


def put(folder, name, data):
    folder.mkdir(exist_ok=True)
    (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return folder / name


def points(experiment):
    return [each[["step", "return"]].tolist() for each in lab.episodes(experiment).values()]


@pytest.mark.parametrize("form", SAVED_AGAIN)
@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_saved_again_reads_the_same(tmp_path, name, form):
    text, steps, returns = SAMPLES[name]
    [experiment] = lab.import_files(put(tmp_path, name, SAVED_AGAIN[form](text)))
    assert points(experiment) == [list(zip(steps, returns, strict=True))]


@pytest.mark.parametrize(
    "text",
    [
        'step,return\n"2,048",20\n"1,004,096",30.5\n',
        "step;return\n2.048;20\n1.004.096;30,5\n",
        "step;return\n2 048;20\n1 004 096;30,5\n",
    ],
)
def test_thousands_separators(tmp_path, text):
    assert points(lab.import_files(put(tmp_path, "a.csv", text))[0]) == [[(2048, 20), (1_004_096, 30.5)]]


def test_numbered_monitors_are_one_run_merged_by_time_unless_they_are_seeds(cli, tmp_path):
    files = [
        put(tmp_path, "0.monitor.csv", '#{"t_start": 100.0}\nr,l,t\r\n10,10,1.0\r\n30,30,5.0\r\n'),
        put(tmp_path, "1.monitor.csv", '#{"t_start": 103.0}\nr,l,t\n20,20,0.5\n40,40,2.5\n'),
    ]
    [merged] = cli.json("import", *files)
    assert points(merged["id"]) == [[(10, 10), (30, 20), (60, 30), (100, 40)]]
    assert (merged["runs"][0]["steps"], merged["runs"][0]["test_mean"]) == (100, None)
    [seeds] = cli.json("import", *files, "--as-seeds")
    assert points(seeds["id"]) == [[(10, 10), (40, 30)], [(20, 20), (60, 40)]]
    assert len(lab.import_files(files[0], put(tmp_path / "other run", "1.monitor.csv", files[1].read_bytes()))) == 2
    assert "no policy" in cli.refusal("export", merged["id"], tmp_path / "a.gif")
    assert "no verdict" in cli.text("show", merged["id"])


@pytest.mark.parametrize("folders", [("ppo", "dqn"), ("", "")], ids=["in folders", "uploaded"])
@pytest.mark.parametrize("number", [0, 2])
def test_the_monitors_of_two_runs_stay_two_runs(folders, number):
    def monitor(folder, worker, start):
        text = f"#{json.dumps({'t_start': start})}\nr,l,t\n10,10,1.0\n30,30,5.0\n"
        return File(PurePath(folder, f"{worker}.monitor.csv"), text.encode())

    files = [monitor(folders[0], 0, 100.0), monitor(folders[1], number, 2000.0), monitor(folders[0], 1, 100.1)]
    assert [[run.episodes for run in each.runs] for each in import_files(files)] == [[4], [2]]
    assert [[run.episodes for run in each.runs] for each in import_files(files, Options(as_seeds=True))] == [[4, 2]]
    with pytest.raises(lab.LabError, match="from several runs"):
        import_files([*files, monitor(folders[0], 1, 100.2)], Options(as_seeds=True))


def test_evaluations_are_averaged_once(tmp_path):
    np.savez(tmp_path / "evaluations.npz", timesteps=[100, 200], results=[[10, 30], [500, 400]])
    [experiment] = lab.import_files(tmp_path / "evaluations.npz")
    assert training_lines(history(experiment), "steps", 20)[0].y.tolist() == [20, 450]


def test_several_runs_in_one_chart_export(tmp_path):
    text = "Step,a - reward,a - reward__MIN,b - reward,b - reward__MIN,b - loss\n"
    text += "1,10,10,,,3\n2,,,20,20,2\n3,30,30,40,40,1\n"
    found = {each.name: points(each) for each in lab.import_files(put(tmp_path, "w.csv", text))}
    assert found == {"a": [[(10, 10), (40, 30)]], "b": [[(20, 20), (60, 40)]]}


def test_an_ambiguous_column_is_asked_about(cli, tmp_path):
    path = put(tmp_path, "a.csv", "step,train_reward,eval_reward\n50,10,20\n")
    assert "--column: 'train_reward', 'eval_reward'" in cli.refusal("import", path)
    assert points(cli.json("import", path, "--column", "Eval_Reward")[0]["id"]) == [[(50, 20)]]


def test_an_ambiguous_step_column_is_asked_about_and_the_answer_is_believed(cli, tmp_path):
    def steps(text, *options):
        return [step for step, _ in points(cli.json("import", put(tmp_path, "a.csv", text), *options)[0]["id"])[0]]

    text = "env_step,frames,reward\n100,400,10\n200,800,20\n"
    assert "--step-column: 'env_step', 'frames', 'none'" in cli.refusal("import", put(tmp_path, "a.csv", text))
    assert "no column 'frame'" in cli.refusal("import", tmp_path / "a.csv", "--step-column", "frame")
    assert steps(text, "--step-column", "Frames") == [400, 800]
    assert steps(text.replace("env_step,frames", "a,b"), "--step-column", "none") == [10, 30]
    assert steps("step,reward\n10,100\n30,200\n", "--step-column", "step") == [10, 30]


def test_numbered_trials_are_seeds(tmp_path):
    text = "Trial,Episode_Return,env_step\n1,15,5000\n1,60,10000\n2,12,5000\n2,45,10000\n"
    [experiment] = lab.import_files(put(tmp_path, "a.csv", text))
    assert points(experiment) == [[(5000, 15), (10000, 60)], [(5000, 12), (10000, 45)]]


def test_a_line_that_is_passed_over_is_named(tmp_path):
    [experiment] = lab.import_files(put(tmp_path, "a.csv", "episode,reward\n1,13\n2,\n3,17\n"))
    assert points(experiment) == [[(13, 13), (30, 17)]]
    assert "Line 3 has nothing under 'reward'" in experiment.read_as


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("run-a-tag-mean_reward.csv", "Wall time,Step,Value\n1,10,19\n2,20,27\n3,30,190\n"),
        ("a.csv", "episode,avg_reward\n10,19\n20,27\n30,190\n"),
        ("every tenth episode.csv", "episode,reward\n10,19\n20,27\n30,190\n"),
        ("w.csv", "episode,a - reward,a - reward__MIN\n10,19,0\n20,27,0\n30,190,0\n"),
    ],
)
def test_a_curve_that_cannot_be_added_up_is_kept_by_episode(tmp_path, name, text):
    log = history(lab.import_files(put(tmp_path, name, text))[0])
    assert log.experiment.runs[0].steps == 0
    assert "has no steps" in why_not_drawn(log, Style())
    assert not len(training_lines(log, "steps", 1)[0].x)
    [curve] = overlay_chart(overlay_of([log], Style(against=opening_axis([log]), smoothing=1)))["data"]
    assert (list(curve["x"]), list(curve["y"])) == ([10, 20, 30], [19, 27, 190])


def test_a_log_is_the_same_kind_of_curve_after_export_and_import(tmp_path):
    def read(experiment):
        return points(experiment), {key: value for key, value in experiment.details().items() if key != "read_as"}

    texts = [
        "step,mean_return\n10000,9\n20000,200\n",
        "step,eval_return\n10000,9\n20000,200\n",
        "episode,mean_return\n10,9\n20,200\n",
        "length,return\n10,2.5\n20,12.5\n",
    ]
    logs = [lab.import_files(put(tmp_path, "a.csv", text))[0] for text in texts]
    for exported in (*([log] for log in logs), logs):
        lab.export(exported, tmp_path / "out.csv")
        assert list(map(read, lab.import_files(tmp_path / "out.csv"))) == list(map(read, exported))


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.csv", "", "It is empty"),
        ("monitor.csv", '#{"t_start": 1}\nr,l,t\n', "no row of column names"),
        ("monitor.csv", "r,l,t\n14,14,0.5\n\n26,2", "Line 4 has nothing under 't'"),
        ("a.csv", "return\n1\nlots\n", "Line 3: 'lots'"),
        ("a.csv", "return\n1\n1e999\n", "Line 3"),
        ("a.csv", "return\n1\n２０\n", "Line 3"),
        ("a.csv", "step;return\n1;1,234\n", "could be about one or over a thousand"),
        ("a.csv", "step,return\n1,20\n2,30,5\n", "Line 3 has more cells"),
        ("a.csv", "step,return,Return\n1,2,3\n", "Several columns"),
        ("a.csv", "trial,step,return\n1,50,9\n1,90,9\n#REF!,50,9\n", "Line 4: '#REF!' under 'trial'"),
        ("a.csv", "env_step,return\n,20\n,30\n", "Line 2 has nothing under 'env_step'"),
        ("a.csv", "step,loss\n1,0.5\n", "No column is called a return"),
        ("a.csv", "episode,return\n1,5\n1,6\n", "repeats an episode"),
        ("a.csv", "run,step,return\nppo,1,500\nppo,2,500\ndqn,1,9\n", "Line 4: 'step' does not go forward"),
        ("a.csv", "step,return\n1,500\n1,9\n2,500\n2,9\n", "Line 3: 'step' does not go forward"),
        ("a.csv", "epoch,avg_reward\n100,21\n200,50\n", "no column says at which step"),
        ("a.csv", "step,eval_reward\n100,300\n200,500\n", "may count episodes"),
        ("run-tag-charts_SPS.csv", "Wall time,Step,Value\n1,2,3000\n", "not returns"),
        ("tag-train_loss.csv", "Wall time,Step,Value\n1,2,3\n", "not returns"),
        ("w.csv", "Step,a - loss,a - loss__MIN\n1,2,2\n", "--column: 'loss'"),
        ("a.npz", "return\n1\n", "does not start as a .npz"),
        ("a.zip", "return\n1\n", "does not start as a .zip"),
        ("a.csv", bytes(range(256)) * 9, "Cannot import a.csv"),
        pytest.param("a.csv", "return\n" + "1\n" * 5_001_000, "limit of 5,000,000 rows", id="too many rows"),
        pytest.param("a.csv", "return" + ",a" * 1999 + "\n" + "1\n" * 20_000, "30,000,000 cells", id="too many cells"),
    ],
)
def test_a_bad_file_names_the_cause_and_nothing_is_stored(cli, tmp_path, name, data, cause):
    assert cause in cli.refusal("import", put(tmp_path, "good.csv", "return\n9\n"), put(tmp_path, name, data))
    assert lab.library() == []


def test_pickles_and_huge_files_are_refused(cli, tmp_path):
    np.savez(tmp_path / "a.npz", timesteps=[1], results=np.array([[print]], object))
    assert "pickle" in cli.refusal("import", tmp_path / "a.npz")
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(10**9)
    assert "the limit is 100 MB" in cli.refusal("import", tmp_path / "huge.csv")


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(list(SAMPLES)), st.integers(0, 200), st.text('\n,;"-.e9x\0 ', max_size=3), st.integers(0, 9))
def test_a_mangled_log_is_read_or_explained(name, place, junk, cut):
    text = SAMPLES[name][0]
    place %= len(text)
    try:
        curves = read_log(Format.TEXT, name, [(text[:place] + junk + text[place + cut :]).encode()], None)
    except lab.LabError:
        return
    assert all(len(curve.returns) and np.isfinite([curve.returns, curve.steps]).all() for curve in curves)


def verdict(tmp_path, reference, header, rows):
    text = "\n".join([header, *(f"{x},{y}" for x, y in rows)])
    return normal_sentence(like_for_like(history(lab.import_files(put(tmp_path, "a.csv", text))[0]), reference))


@pytest.mark.slow
def test_our_own_seeds_are_seldom_unusual_however_they_were_logged(tmp_path):
    reference = history(lab.train("reinforce", seeds=20, steps=20_000))
    others, said = history(lab.train("reinforce", seed=100, seeds=30, steps=20_000, judge="greedy")), []
    for seed, averages in zip(others.experiment.seeds, training_lines(others, "episodes", 100), strict=True):
        episodes = others.episodes[seed]
        forms = {
            "step,return": episodes[["step", "return"]].tolist(),
            "Step,reward": enumerate(episodes["return"]),
            "step,mean_return": zip(episodes["step"], averages.y, strict=True),
            "episode,mean_return": zip(averages.x, averages.y, strict=True),
            "step,eval_return": [(each.step, each.score) for each in others.checkpoints[seed][-10:]],
        }
        said += [verdict(tmp_path, reference, header, rows) for header, rows in forms.items()]
        assert said[-5] == said[-4]
    assert sum("That is unusual" in sentence for sentence in said) <= 0.15 * len(said)
    assert "below every one of them" in verdict(tmp_path, reference, "step,return", [(100, 9), (20_000, 9)])
    with pytest.raises(lab.LabError, match="no stretch of steps in common"):
        verdict(tmp_path, reference, "step,return", [(90_000, 9), (99_000, 9)])


@pytest.mark.parametrize(
    ("scores", "collapsed", "meaning"),
    [
        ([210, 500, 500, 500, 500], 0, "within the range"),
        ([420] * 5, 0, "unusual: it ends below every one of them"),
        ([420] * 5, 1, "it ends below 19 of the 20"),
    ],
)
def test_evaluations_are_set_against_validation_and_judged_by_their_end_too(tmp_path, scores, collapsed, meaning):
    reference, steps = history(lab.train("random", seeds=20, steps=100)), range(1000, 6000, 1000)
    for seed in reference.checkpoints:
        ours = [20 * seed, 25 * seed, 500, 500, 9 if seed < collapsed else 500]
        reference.checkpoints[seed] = [Checkpoint(x, 0, 0, y, {}, False) for x, y in zip(steps, ours, strict=True)]
    assert meaning in verdict(tmp_path, reference, "step,eval_reward", zip(steps, scores, strict=True))


@pytest.mark.parametrize("text", ["20\n35\n", "0\n20.0\n35.0\n", "2.0e+01\n3.5e+01\n"])
def test_a_bare_column_of_returns(tmp_path, text):
    assert points(lab.import_files(put(tmp_path, "a.csv", text))[0]) == [[(20, 20), (55, 35)]]


def test_evaluations_are_set_against_greedy_play_whatever_the_judge(tmp_path):
    np.savez(tmp_path / "evaluations.npz", timesteps=[2000, 8000], results=[[300], [400]])
    log = history(lab.import_files(tmp_path / "evaluations.npz")[0])
    sampled, greedy = (history(lab.train("ppo", seeds=3, steps=9000, judge=judge)) for judge in ("sampled", "greedy"))
    assert [line.y.tolist() for line in like_for_like(log, sampled).ours] == [
        line.y.tolist() for line in like_for_like(log, greedy).ours
    ]


def test_one_log_taken_as_seeds_keeps_its_name():
    [experiment] = import_files([File(PurePath("mine.csv"), b"return\n10\n20\n")], Options(as_seeds=True))
    assert experiment.name == "mine.csv"
