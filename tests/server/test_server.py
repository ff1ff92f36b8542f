"""The dashboard as a process: where it listens, whom it admits, how it is installed, and how it ends."""

import http.client
import signal
import subprocess
import sys
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from playwright.sync_api import expect
from streamlit.testing.v1 import AppTest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import cartpole_core as lab
from benchmarks.classroom import hold_class
from cartpole_core.limits import MAX_FILE_BYTES
from cartpole_core.server import gate
from tests.harness import COMMAND, ROOT, button, dashboard, new_page, wait_until


def status_of(server, path, **headers):
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"))
    connection.request("GET", path, headers=headers)
    return connection.getresponse().status


def open_socket(server, **options):
    return connect(f"ws{server.url[4:]}/_stcore/stream", subprotocols=["streamlit"], proxy=None, **options)


@pytest.mark.slow
def test_a_wheel_opens_the_dashboard_from_any_folder_and_ctrl_c_ends_it(browser, tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    with dashboard([*COMMAND, "--no-browser", "--port"], elsewhere, PYTHONPATH=str(tmp_path / "site")) as server:
        listening = [each.laddr.ip for each in psutil.Process(server.pid).net_connections() if each.status == "LISTEN"]
        assert listening == ["127.0.0.1"]
        assert status_of(server, "/", Origin="http://localhost:1") == 403
        assert status_of(server, "/lab/frames/AAAA.png") == 404
        with pytest.raises(InvalidStatus):
            open_socket(server, origin="http://localhost:1")

        page = new_page(browser)
        page.goto(f"{server.url}/?agent=cem&steps=50000000")
        button(page, "Train").click()
        wait_until(lambda: lab.library() and lab.library()[0].runs[0].episodes)
        server.send_signal(signal.SIGINT)
        server.wait(30)
        page.close()
        assert "Traceback" not in server.output()
    assert lab.library()[0].status == "interrupted"
    assert lab.library()[0].runs[0].episodes


def test_a_class_passphrase_stands_before_everything(browser):
    with dashboard(CARTPOLE_LAB_PASSPHRASE="pôle à gauche") as server:
        assert [status_of(server, path) for path in ("/", "/compare", "/lab/plotly.min.js", "/media/x")] == [401] * 4
        with pytest.raises(InvalidStatus):
            open_socket(server)
        page = new_page(browser)
        page.goto(f"{server.url}/learn?lesson=ppo")
        page.get_by_label("Your name").fill("Ada")
        for guess, answer in (("guess", "not the passphrase"), ("pôle à gauche", "twenty times higher")):
            page.get_by_label("Class passphrase").fill(guess)
            page.keyboard.press("Enter")
            expect(page.get_by_text(answer).first).to_be_visible(timeout=60_000)
        page.reload()
        expect(page.get_by_text("twenty times higher").first).to_be_visible(timeout=60_000)
        page.close()


@pytest.mark.parametrize(
    ("client", "host", "status"),
    [
        ("127.0.0.1", "localhost:1", 200),
        ("::1", "[::1]:1", 200),
        ("192.0.2.7", "localhost", 403),
        ("127.0.0.1", "other.example", 403),
    ],
)
def test_without_a_passphrase_only_this_machine_is_answered(client, host, status):
    """Calls the gate with a made-up request: nothing is sent anywhere."""
    sent = []

    async def send(message):
        sent.append(message)

    async def app(scope, receive, send):
        await send({"status": 200})

    scope = {"type": "http", "path": "/", "headers": [(b"host", host.encode())], "client": (client, 1)}
    call = gate.Gate(app, "")(scope, None, send)
    with pytest.raises(StopIteration):
        call.send(None)
    assert sent[0]["status"] == status


@pytest.mark.slow
def test_python_app_py_opens_a_browser_and_commands_print_the_real_port(cli, tmp_path):
    (opener := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" > "{tmp_path}/opened"\n')
    opener.chmod(0o700)
    with dashboard(
        [sys.executable, "app.py", "--port"], BROWSER=str(opener), STREAMLIT_SERVER_HEADLESS="false"
    ) as server:
        assert (
            wait_until(lambda: (tmp_path / "opened").exists() and (tmp_path / "opened").read_text())
            == f"{server.url}/\n"
        )
        assert f"{server.url}/compare?race=mine" in cli.text("new-agent", "mine")
        assert "Warning" not in server.output()


def test_a_damaged_store_is_a_sentence_on_the_page(home):
    home.mkdir()
    (home / "lab.sqlite").write_bytes(b"junk" * 999)
    app = AppTest.from_file(str(ROOT / "app.py"), default_timeout=60).run()
    assert not app.exception
    assert any("is damaged" in element.proto.body for element in app.get("html"))


def test_the_settings_of_streamlit_are_safe():
    config = tomllib.loads((ROOT / ".streamlit/config.toml").read_text())
    assert config["browser"]["gatherUsageStats"] is False
    assert config["server"]["maxUploadSize"] * 10**6 == MAX_FILE_BYTES


@pytest.mark.slow
def test_a_small_class():
    with ThreadPoolExecutor(1) as thread:  # Playwright has this thread's event loop.
        answers, experiments, _ = thread.submit(hold_class, students=3, seconds=3).result()
    assert len(answers) > experiments >= 3
