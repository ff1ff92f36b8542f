import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import cartpole_core as lab
from benchmarks.kills import kill_many
from tests.harness import COMMAND, ROOT, run_command, wait_until
from tests.helpers import fingerprint

FIXTURES = ROOT / "tests" / "fixtures"
pytestmark = pytest.mark.skipif(os.name != "posix", reason="these use signals and resource limits")


def begin_endless():
    process = subprocess.Popen(
        [*COMMAND, "train", "ppo", "--seeds", "2", "--steps", "5e7"], cwd=ROOT, stderr=subprocess.PIPE, text=True
    )
    wait_until(lambda: lab.library() and all(run.episodes > 50 for run in lab.library()[0].runs))
    return process, lab.library()[0]


def test_after_a_kill_it_reads_interrupted_with_its_curve_kept():
    process, seen = begin_endless()
    assert seen.status == "running"
    process.kill()
    process.communicate()
    found = lab.load(seen)
    assert {found.status, *(run.status for run in found.runs)} == {"interrupted"}
    assert len(lab.episodes(found)[0]) >= seen.runs[0].episodes
    assert lab.policy(found).sizes == (4, 32, 32, 2)


def test_ctrl_c_stops_a_command_and_keeps_its_work():
    process, seen = begin_endless()
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=20)[1]
    assert process.returncode == 130
    assert lab.load(seen).status in ("stopped", "interrupted")


def test_one_process_can_stop_anothers_experiment():
    process, seen = begin_endless()
    lab.stop(seen)
    process.communicate(timeout=20)
    assert (process.returncode, lab.load(seen).status) == (0, "stopped")


@pytest.mark.slow
def test_kills_at_random_moments():
    assert sum(kill_many(3).values()) == 3


def test_several_commands_on_one_new_store():
    command = [*COMMAND, "train", "cem", "--seeds", "30", "--json"]
    processes = [subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) for _ in range(4)]
    prints = [fingerprint(json.loads(process.communicate()[0])["id"]) for process in processes]
    assert len(lab.library()) == 4
    assert all(each == prints[0] for each in prints)


def test_a_full_disk_is_explained_and_loses_nothing_finished():
    import resource

    before = fingerprint(earlier := lab.train("ppo", seeds=1, steps=2000))

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))

    done = run_command("train", "ppo", "--seeds", "40", preexec_fn=limit_file_size)
    assert done.returncode == 2
    assert "disk is not full" in done.stderr
    assert "Traceback" not in done.stderr
    assert fingerprint(earlier) == before
    assert lab.library()[0].status == "interrupted"
    assert lab.resume(lab.library()[0]).solved == 40


def test_a_home_that_cannot_be_made(cli, tmp_path, monkeypatch):
    (tmp_path / "file").write_text("")
    monkeypatch.setenv("CARTPOLE_LAB_HOME", str(tmp_path / "file" / "home"))
    assert "CARTPOLE_LAB_HOME" in cli.refusal("train", "random")
    assert "Cannot write" in cli.refusal("new-agent", "mine")


def without_root_powers():
    """Root ignores file modes until it gives up the capability to."""
    if os.geteuid() != 0:
        return []
    if not shutil.which("setpriv"):
        pytest.skip("as root, this needs setpriv")
    return ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]


def test_a_read_only_home(home):
    assert run_command("train", "random").returncode == 0
    before = (home / "lab.sqlite").read_bytes()
    subprocess.run(["chmod", "-R", "a-w", home], check=True)
    done = subprocess.run(
        [*without_root_powers(), *COMMAND, "train", "random"], cwd=ROOT, capture_output=True, text=True
    )
    subprocess.run(["chmod", "-R", "u+w", home], check=True)
    assert (done.returncode, "writable" in done.stderr) == (2, True), done.stderr
    assert (home / "lab.sqlite").read_bytes() == before


def test_a_read_only_install_with_nowhere_to_cache(tmp_path):
    install = tmp_path / "install"
    shutil.copytree(ROOT / "cartpole_core", install / "cartpole_core", ignore=shutil.ignore_patterns("__pycache__"))
    subprocess.run(["chmod", "-R", "a-w", install], check=True)
    environment = os.environ | {
        "HOME": str(install),
        "XDG_CACHE_HOME": str(install / "cache"),
        "PYTHONPATH": str(install),
    }
    command = [*without_root_powers(), *COMMAND, "train", "always-left"]
    done = subprocess.run(command, cwd=install, env=environment, capture_output=True, text=True)
    subprocess.run(["chmod", "-R", "u+w", install], check=True)
    assert "0 of 10 seeds solved" in done.stdout, done.stderr
    assert not list(install.rglob("*.nbi"))


@pytest.mark.slow
def test_an_edit_to_a_shared_kernel_is_never_served_stale(tmp_path):
    shutil.copytree(ROOT / "cartpole_core", tmp_path / "cartpole_core", ignore=shutil.ignore_patterns("__pycache__"))
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "PYTHONPATH": str(tmp_path)}

    def score():
        command = [sys.executable, "-m", "cartpole_core", "train", "always-left", "--json"]
        return json.loads(subprocess.check_output(command, cwd=tmp_path, env=environment))["runs"][0]["test_mean"]

    before, physics = score(), tmp_path / "cartpole_core/world/cartpole.py"
    physics.write_text(
        physics.read_text("utf-8").replace("> world.terms.angle_limit", "> 3 * world.terms.angle_limit"), "utf-8"
    )
    assert score() > before + 3


@pytest.mark.parametrize("damage", ["junk", "cut short", "foreign", "newer"])
def test_a_store_that_cannot_be_read_is_never_overwritten(cli, home, damage):
    home.mkdir()
    path, whole = home / "lab.sqlite", (FIXTURES / "store-v1.sqlite").read_bytes()
    path.write_bytes({"junk": b"my notes" * 999, "cut short": whole[:6000], "foreign": b"", "newer": whole}[damage])
    if damage in ("foreign", "newer"):
        with closing(sqlite3.connect(path)) as db:
            db.execute("CREATE TABLE recipes (x)" if damage == "foreign" else "PRAGMA user_version = 99")
    before = path.read_bytes()
    for command in (["list"], ["train", "random"]):
        assert ("newer CartPole Lab" if damage == "newer" else "is damaged") in cli.refusal(*command)
    assert path.read_bytes() == before


def test_a_command_leaves_all_its_work_in_the_one_file(home):
    run_command("train", "cem", "--seeds", 2, "--steps", 500, check=True)
    assert [each.name for each in home.glob("lab.sqlite*")] == ["lab.sqlite"]
