"""What can be imitated here of Windows, and of older systems."""

import sqlite3
import sys

import pytest

import cartpole_core as lab
from cartpole_core.program import shell_line
from tests.helpers import write_agent


def test_an_agent_can_print_greek_in_any_code_page(home, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    write_agent(home, r"print('\u03b5')", "yield linear([0, 0, 1, 1])")
    assert lab.train("mine", seeds=1).runs[0].error is None


def test_wildcards_are_expanded_here_if_the_shell_does_not(cli, tmp_path):
    for name in ("a.csv", "b.csv", "[c].csv"):
        (tmp_path / name).write_text("return\n9\n")
    assert [each["name"] for each in cli.json("import", tmp_path / "?.csv", tmp_path / "[c].csv")] == [
        "a.csv",
        "b.csv",
        "[c].csv",
    ]
    assert "*.txt" in cli.refusal("import", tmp_path / "*.txt")


def test_a_command_is_quoted_for_its_shell(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert shell_line([r".venv\Scripts\python.exe", "my preset"]) == r'.venv\Scripts\python.exe "my preset"'


def test_too_old_an_sqlite_is_named(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 7, 17))
    with pytest.raises(lab.LabError, match=r"needs 3\.24"):
        lab.library()
