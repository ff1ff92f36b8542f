import compileall
import json
import math
import os

import pytest
from hypothesis import settings

from cartpole_core.agents.registry import BUILT_IN
from cartpole_core.cli.main import main
from cartpole_core.cores import give_way
from cartpole_core.jobs import placed_run
from cartpole_core.jobs.warm_up import start_helper
from tests import harness

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
harness.heed_ctrl_c()
# A server's workers give way to its pages. They would give way to the other tests too, and get a fifteenth of the time.
give_way(0)
placed_run.START_SECONDS = math.inf  # Runs stay where a test's patches reach them, however busy the machine is.

LONGEST_FILES = (
    "test_browser.py",
    "test_second_clicks.py",
    "test_challenges.py",
    "test_learning.py",
    "test_sweeps.py",
    "test_faults.py",
)


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session):
    """Fills the compile cache, in two halves, before the workers start. Each would otherwise compile it all."""
    if session.config.pluginmanager.has_plugin("dsession"):
        compileall.compile_dir(harness.ROOT / "cartpole_core", quiet=1)  # for the many commands that tests start
        networks = ["reinforce", "dqn", "ppo"]
        halves = (networks, [key for key in BUILT_IN if key not in networks])
        for helper in [*map(start_helper, halves)]:
            helper.communicate()


def pytest_collection_modifyitems(items):
    """The longest files start first, so that the workers finish together."""
    items.sort(key=lambda item: item.path.name not in LONGEST_FILES)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    folder = tmp_path / "my lab – лаб 实验"
    monkeypatch.setenv("CARTPOLE_LAB_HOME", str(folder))
    return folder


class Commands:
    """The command line, in this process."""

    def __init__(self, capsys):
        self._capsys = capsys

    def text(self, *arguments):
        status = main(list(map(str, arguments)))
        out, err = self._capsys.readouterr()
        assert status == 0, err
        return out

    def json(self, *arguments):
        return json.loads(self.text(*arguments, "--json"))

    def refusal(self, *arguments):
        status = main(list(map(str, arguments)))
        out, err = self._capsys.readouterr()
        assert (status, out, err.count("\n")) == (2, "", 1), out + err
        return err


@pytest.fixture
def cli(capsys):
    return Commands(capsys)


@pytest.fixture(scope="module")
def browser():
    if not harness.CHROMIUM:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the browser tests need Chromium on PATH")
    with harness.chromium() as launched:
        yield launched
