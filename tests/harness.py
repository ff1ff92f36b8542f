"""Starting the product as a user does. The benchmarks borrow this."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "cartpole_core"]
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=120, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return result


@contextmanager
def temporary_home():
    before = os.environ.get("CARTPOLE_LAB_HOME", "")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.environ["CARTPOLE_LAB_HOME"] = folder
        try:
            yield Path(folder)
        finally:
            os.environ["CARTPOLE_LAB_HOME"] = before


def heed_ctrl_c():
    """A shell starts a background job with Ctrl-C ignored, and the processes that we start would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def run_command(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, cwd=ROOT, **options)


def _answers(url):
    with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=1):
        return True


@contextmanager
def dashboard(command=None, cwd=ROOT, port=None, **environment):
    """`streamlit run app.py`, or another command that takes the port as its last argument."""
    port, base = port or free_port(), environment.get("STREAMLIT_SERVER_BASE_URL_PATH", "")
    command = command or [sys.executable, "-m", "streamlit", "run", "app.py", "--server.headless=true", "--server.port"]
    with tempfile.TemporaryFile("w+") as log:
        server = subprocess.Popen([*command, str(port)], cwd=cwd, env=os.environ | environment, stdout=log, stderr=log)
        server.url = f"http://127.0.0.1:{port}"
        server.output = lambda: os.pread(log.fileno(), 10**6, 0).decode()
        try:
            wait_until(lambda: _answers(f"{server.url}{base}/_stcore/health") or server.poll() is not None)
            assert server.poll() is None, server.output()
            yield server
        finally:
            server.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                server.wait(10)
            server.kill()
            server.wait()


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET)


def new_page(browser, width=1366, height=768, **options):
    page = browser.new_context(viewport={"width": width, "height": height}, **options).new_page()
    page.set_default_timeout(60_000)
    return page


def button(page, name):
    """By its exact words; a button's accessible name also holds its icon's."""
    return page.locator("button:visible").filter(has=page.get_by_text(name, exact=True)).first


def choose(page, label, option, nth=0):
    """A list closes if the page scrolls under it, as one that is still being drawn may."""
    from playwright.sync_api import TimeoutError as NotThereError

    box, wanted = page.get_by_role("combobox", name=label).nth(nth), page.get_by_role("option", name=option).first
    for _ in range(10):
        box.click()
        with suppress(NotThereError):
            return wanted.click(timeout=2000)
    raise AssertionError(f"{label} has no option {option}")


def go_to(page, title):
    page.get_by_test_id("stTopNavLink").filter(has=page.get_by_text(title, exact=True)).click()


def chart(page, expression, nth=0):
    """Evaluates an expression on `graph`, a Plotly chart, in the moment that it is found: it may soon be replaced."""
    graph = f"document.querySelectorAll('.js-plotly-plot')[{nth}]"
    return page.wait_for_function(f"(graph => graph?.data && [{expression}])({graph})").json_value()[0]


def click_chart(page, x, y, nth=0):
    """Clicks a chart at shares of its plotting area, from the bottom left."""
    area = page.locator(".lab-plot").nth(nth).locator(".nsewdrag").first
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    page.mouse.move(box["x"] + x * box["width"] - 1, box["y"] + (1 - y) * box["height"])
    page.wait_for_timeout(120)  # Plotly works out what is under the mouse every 50 ms.
    page.mouse.click(box["x"] + x * box["width"], box["y"] + (1 - y) * box["height"])


def wall_seconds(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def print_table(header, rows):
    """As Markdown, ready for docs/benchmarks.md."""
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()
