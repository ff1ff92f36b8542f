import re
import shlex
from dataclasses import replace
from urllib.parse import parse_qsl

import pytest

import cartpole_core as lab
from cartpole_core import api, limits
from cartpole_core.agents.registry import get_agent
from cartpole_core.course.challenges import get_challenge
from cartpole_core.experiments.run import run_to_end
from cartpole_core.ui.session import Session
from docs import make_agents
from tests.harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    """Blocks marked `bash` start servers or install things, and are not run."""
    found = [(page, re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)) for page in PAGES]
    return [pytest.param(block, id=page.name) for page, each in found for block in each]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("block", blocks("sh"))
def test_the_commands_run(cli, block):
    for line in block.splitlines():
        library = lab.library()
        ids = {"ID": library[-1].id, "OTHER_ID": library[0].id} if library else {}
        program, *arguments = shlex.split(line, comments=True)
        assert program == "cartpole-lab"
        assert cli.text(*(ids.get(word, word) for word in arguments))


@pytest.mark.parametrize("block", blocks("python"))
def test_the_python_runs(home, block):
    if "def learn" in block:
        (home / "agents").mkdir(parents=True)
        (home / "agents" / "example.py").write_text(block)
        lab.train("example", seeds=1)
    else:
        exec(block, {})
    assert {experiment.status for experiment in lab.library()} == {"finished"}


@pytest.mark.parametrize("block", blocks("toml"))
def test_the_challenge_can_be_used(home, block):
    (home / "challenges").mkdir(parents=True)
    (home / "challenges" / "example.toml").write_text(block)
    assert get_challenge("example").title


def homework_links():
    table = (ROOT / "docs" / "teaching.md").read_text("utf-8").partition("## Homework")[2].partition("\n## ")[0]
    return re.findall(r"`(/[^`]*)`", table)


@pytest.mark.parametrize("link", homework_links())
def test_each_homework_link_runs(link):
    path, _, query = link.partition("?")
    view = {"/": Session().train, "/learn": Session().learn}[path]
    view.adopt(dict(parse_qsl(query, strict_parsing=True)))
    assert view.problems == []
    if path == "/":
        recipe = view.setup.recipe
        assert not {*get_agent(recipe.agent).idle_among(recipe.settings)} & {*re.findall(r"set\.(\w+)", query)}
        run = run_to_end(replace(recipe, budget=min(recipe.budget, 12_000)), 0).result
        assert (run.status, run.kept_step > 0) == ("finished", True)


def test_the_page_of_agents_is_up_to_date():
    assert make_agents.PATH.read_text("utf-8") == make_agents.page(), "run: python -m docs.make_agents"


def test_every_function_and_limit_is_documented():
    page = (ROOT / "docs" / "command-line-and-api.md").read_text("utf-8")
    both = page + (ROOT / "docs" / "your-own-agent.md").read_text("utf-8")
    assert [name for name in api.__all__ if f"`{name}(" not in both] == []
    stated = set(re.findall(r"\d[\d,]*\d|\d", page.partition("## Limits")[2].partition("## Python")[0]))
    for name, value in vars(limits).items():
        if name.startswith("MAX_"):
            assert f"{value // 10**6 if name.endswith('BYTES') else value:,}" in stated, name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
