import subprocess
import sys

import pytest

from cartpole_core.agents.registry import BUILT_IN, DEFAULT_AGENT
from cartpole_core.jobs import warm_up
from cartpole_core.kernels import cache
from tests.harness import ROOT


@pytest.fixture
def story(tmp_path, monkeypatch):
    """What a first start on three cores does, in order, with helpers that only print."""
    told = []

    def start_helper(keys):
        told.append(keys)
        return subprocess.Popen([sys.executable, "-c", f"print(*{keys[:2]}, sep='\\n')"], stdout=subprocess.PIPE)

    monkeypatch.setattr(cache, "FOLDER", tmp_path)
    monkeypatch.setattr(warm_up, "CORES", 3)
    monkeypatch.setattr(warm_up, "ready", set())
    monkeypatch.setattr(warm_up, "compile_agent", told.append)
    monkeypatch.setattr(warm_up, "start_helper", start_helper)
    return told


def test_the_other_agents_are_shared_among_the_other_cores_and_outlast_a_helper_that_ends_early(story):
    warm_up.warm_up()
    default, first, second, *others = story
    assert default == DEFAULT_AGENT
    assert sorted(first + second) == sorted(others) == sorted(BUILT_IN.keys() - {DEFAULT_AGENT})
    assert warm_up.ready == BUILT_IN.keys()


def test_a_later_start_needs_no_helper(story):
    warm_up.warm_up()
    story.clear()
    warm_up.warm_up()
    assert sorted(story) == sorted(BUILT_IN)


def test_a_helper_names_each_agent_that_it_has_compiled():
    with warm_up.start_helper(["rule", "cem"]) as helper:
        assert helper.stdout.read().split() == [b"rule", b"cem"]


def test_the_first_screen_waits_for_no_slow_import():
    script = (
        "import sys; from streamlit.testing.v1 import AppTest;"
        "assert not AppTest.from_file(sys.argv[1], default_timeout=120).run().exception; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script, ROOT / "app.py"], cwd=ROOT, text=True).split()
    assert "cartpole_core.ui.train.preview" in loaded
    assert not {"scipy.stats", "optuna", "matplotlib", "onnx"} & set(loaded)


def test_without_a_cache_to_fill_there_is_no_helper(story, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "FOLDER", tmp_path / "never made")
    warm_up.warm_up()
    assert story == list(dict.fromkeys([DEFAULT_AGENT, *BUILT_IN]))


def test_a_helper_that_cannot_start_leaves_no_page_waiting(story, monkeypatch):
    monkeypatch.setattr(warm_up, "start_helper", lambda _: subprocess.Popen(["no such program"]))
    with pytest.raises(FileNotFoundError):
        warm_up.warm_up()
    assert warm_up.is_ready("ppo")
