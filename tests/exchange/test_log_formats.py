"""Logs that are not CSV, and the tables of tools that log many figures of the return."""

import io
import json

import numpy as np
import openpyxl
import pytest
from tensorboardX import SummaryWriter

import cartpole_core as lab
from tests.exchange.model_files import zipped

RETURNS = [13.0, 21.0, 170.0, 34.0]
EPISODES = [(13, 13), (34, 21), (204, 170), (238, 34)]
AVERAGES = [(4000, 19.5), (8000, 192.25)]


def points(path, **options):
    return [
        [each[["step", "return"]].tolist() for each in lab.episodes(log).values()]
        for log in lab.import_files(path, **options)
    ]


def saved(save, *arrays, **named):
    save(file := io.BytesIO(), *arrays, **named)
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


def averages(header, row):
    return "\n".join([header, *(row.format(step=step, mean=mean) for step, mean in AVERAGES)]).strip()


FILES = {
    "list.txt": (str(RETURNS), EPISODES),
    "pasted.json": (f"```json\n// My run\n{RETURNS}\n```", EPISODES),
    "printed list.txt": (str(list(np.array(RETURNS))), EPISODES),
    "results.json": (json.dumps({"seed": 3, "rewards": RETURNS, "steps": [1, 2]}, indent=2), EPISODES),
    "records.json": (
        json.dumps({"run": "a", "log": [{"episode": n, "score": r} for n, r in enumerate(RETURNS)]}),
        EPISODES,
    ),
    "gym.stats.json": (
        json.dumps({"episode_rewards": RETURNS, "episode_lengths": RETURNS, "types": ["t"] * 5}),
        EPISODES,
    ),
    "download.json": (json.dumps([[1.7e9 + step, step, value] for step, value in EPISODES]), EPISODES),
    "pandas.json": (json.dumps({"reward": dict(enumerate(RETURNS))}), EPISODES),
    "total.csv": ("".join(f"x,{each}\n" for each in ["reward", *RETURNS]) + "Total,238", EPISODES),
    "returns.npy": (saved(np.save, RETURNS), EPISODES),
    "column.npy": (saved(np.save, np.int32(RETURNS)[:, None]), EPISODES),
    "curves.npz": (saved(np.savez, rewards=RETURNS, loss=np.ones(9), seed=1), EPISODES),
    "unnamed.npz": (saved(np.savez_compressed, RETURNS), EPISODES),
    "book.xlsx": (
        workbook(notes=[["Mine"]], log=[["My run"], [], ["Episode", "Reward"], *enumerate(RETURNS)]),
        EPISODES,
    ),
    "result.json": (
        averages("", '{{"episode_reward_mean": {mean}, "hist": {{"episode_reward": [1]}}, "timesteps_total": {step}}}'),
        AVERAGES,
    ),
    "new.json": (
        averages(
            "",
            '{{"env_runners": {{"episode_return_mean": {mean}, "episode_return_max": 9}}, '
            '"num_env_steps_sampled_lifetime": {step}}}',
        ),
        AVERAGES,
    ),
    "progress.txt": (
        averages("AverageEpRet\tMaxEpRet\tAverageTestEpRet\tTotalEnvInteracts", "{mean}\t200\t9\t{step}"),
        AVERAGES,
    ),
    "log.txt": (
        averages("AverageReturn\tMaxReturn\tTimestepsThisBatch\tTimestepsSoFar", "{mean}\t200\t4000\t{step}"),
        AVERAGES,
    ),
    "mine.csv": (averages("step,min_reward,mean_reward,max_reward", "{step},9,{mean},200"), AVERAGES),
}


def written(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_its_curve(tmp_path, name):
    assert points(written(tmp_path, name, FILES[name][0])) == [[FILES[name][1]]]
    assert "passed over" not in lab.library()[0].read_as


def test_columns_without_names_are_asked_about(tmp_path, cli):
    path = written(tmp_path, "a.csv", "".join(f"{number},{each}\n" for number, each in enumerate(RETURNS)))
    assert "'1', '2', 'all'" in cli.refusal("import", path)
    assert points(path, column="2") == [[EPISODES]]
    every_tenth = written(tmp_path, "b.csv", "".join(f"{10 * number} {each}\n" for number, each in enumerate(RETURNS)))
    assert not lab.import_files(every_tenth, column="2")[0].has_steps
    for name, content in (("a.npy", saved(np.save, [RETURNS] * 3)), ("a.json", json.dumps({"returns": [RETURNS] * 3}))):
        assert points(written(tmp_path, name, content), column="all") == [[EPISODES] * 3]


def test_records_that_are_runs_or_of_several_kinds(tmp_path):
    runs = json.dumps([{"seed": seed, "rewards": RETURNS, "final_reward": 34} for seed in range(2)])
    assert points(written(tmp_path, "a.json", runs), column="all") == [[EPISODES] * 2]
    mixed = json.dumps([{"algo": algo, "reward": each} for each in RETURNS for algo in ("dqn", "ppo")])
    assert points(written(tmp_path, "b.json", mixed)) == [[EPISODES]] * 2


def test_series_of_different_lengths_do_not_go_together(tmp_path, cli):
    path = written(tmp_path, "a.json", json.dumps({"rewards": RETURNS, "step": list(range(0, 9000, 1000))}))
    assert points(path) == [[EPISODES]]
    assert "not of one length" in cli.refusal("import", path, "--step-column", "step")


def test_each_sheet_with_returns_is_an_experiment(tmp_path):
    rows = [["reward"], *zip(RETURNS)]
    path = written(tmp_path, "a.xlsx", workbook(a=rows, settings=[["rate"], [0.1]], b=rows))
    assert [each.name for each in lab.import_files(path)] == ["a.xlsx a", "a.xlsx b"]


def events(folder, part="", **tags):
    with SummaryWriter(str(folder), filename_suffix=part) as writer:
        for tag, values in tags.items():
            for step, value in values:
                writer.add_scalar(f"charts/{tag}", value, step)
    return max(folder.iterdir())


def test_event_files_and_their_folders(tmp_path, cli):
    runs = tmp_path / "runs"
    path = events(runs / "a", episodic_return=EPISODES, loss=AVERAGES)
    assert points(path) == [[EPISODES]]
    assert points(path, column="charts/loss") == [[AVERAGES]]
    events(runs / "b", ".1", episodic_return=EPISODES[:2])
    events(runs / "b", ".2", episodic_return=EPISODES[2:])
    assert "No tag is called" in cli.refusal("import", events(runs / "b" / "losses", loss=AVERAGES))
    assert [each.name for each in lab.import_files(runs)] == ["a", "b"]
    assert points(runs, as_seeds=True) == [[EPISODES] * 2]


def test_a_cut_off_event_file_is_read_and_a_damaged_one_is_not(tmp_path, cli):
    path = events(tmp_path / "a", episodic_return=EPISODES)
    whole = path.read_bytes()
    path.write_bytes(whole[:-5])
    assert points(path) == [[EPISODES[:3]]]
    path.write_bytes(whole[:-5] + bytes([whole[-5] ^ 1]) + whole[-4:])
    assert "checksum" in cli.refusal("import", path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.log", "ep 1: reward 13.0, epsilon 1.00\nep 2: reward 21.0, epsilon 0.95\n", "printed text"),
        ("a.txt", "-----\n| rollout/       |      |\n|    ep_rew_mean | 19.5 |\n-----\n", "printed text"),
        ("a.json", '{"rewards": [1, 2,\n oops]}', "Line 2, column 2"),
        ("a.json", '{"rewards": [1, "two"]}', "Row 2: 'two'"),
        ("a.json", '{"rate": 0.1}', "No column is called"),
        ("a.json", "[" * 100_000, "damaged"),
        ("losses.npy", saved(np.save, RETURNS), "Its name says"),
        ("avg_rewards.json", str(RETURNS), "Its name says"),
        ("q.npy", saved(np.save, np.zeros((3, 3, 2))), "Q-table"),
        ("a.npy", saved(np.save, RETURNS).replace(b"(4,), }         ", b"(4000000000,), }"), "past the limit"),
        ("a.zip", zipped({"notes.txt": ""}), "Unpack it first"),
        ("a.zip", zipped({"a": "b"})[:20], "damaged"),
        ("a.pth", "version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("a.png", b"\x89PNG\r\n", "picture"),
        ("a.py", "reward = 1", "code"),
        ("a.onnx", "not one", "ONNX"),
    ],
    ids=lambda each: each[:12] if isinstance(each, str) else "",
)
def test_a_refusal_names_the_real_cause(tmp_path, cli, name, content, cause):
    assert cause in cli.refusal("import", written(tmp_path, name, content))
