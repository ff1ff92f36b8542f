import pytest

import cartpole_core as lab
from cartpole_core.jobs import training
from tests.harness import dashboard, new_page


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("class") / "lab één"
    with dashboard(CARTPOLE_LAB_HOME=str(folder)) as running:
        running.home = folder
        yield running


@pytest.fixture
def served_home(server, monkeypatch):
    """The server's library, for a test to put experiments in."""
    monkeypatch.setenv("CARTPOLE_LAB_HOME", str(server.home))
    yield server.home
    training.stop_all(each for each in lab.library() if each.is_live)


@pytest.fixture(scope="module")
def visitor(browser, server):
    """One for a whole file, since it keeps Streamlit's and Plotly's scripts compiled. Each page is a new session."""
    return new_page(browser, base_url=server.url).context


@pytest.fixture
def page(visitor, server, served_home):
    """Fails its test on a script error, a traceback or a request to another host."""
    made, problems, logged = visitor.new_page(), [], len(server.output())
    made.set_default_timeout(60_000)
    made.on("pageerror", lambda error: problems.append(error))
    made.on(
        "request",
        lambda request: request.url.startswith((server.url, "data:", "blob:", "file:")) or problems.append(request.url),
    )
    yield made
    made.close()
    assert problems == []
    assert "Traceback" not in server.output()[logged:]
