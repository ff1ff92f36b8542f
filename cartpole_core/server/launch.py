"""Starting the dashboard from an installed package, on this machine or for a class."""

import os
import socket
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

from cartpole_core.errors import LabError
from cartpole_core.home import home

PASSPHRASE_VARIABLE = "CARTPOLE_LAB_PASSPHRASE"
SCHEDULER_VARIABLE = "CARTPOLE_LAB_SCHEDULER"
SHORTEST_PASSPHRASE = 8
_THIS_MACHINE = ("127.0.0.1", "localhost")
_ADDRESS_FILE = "address"


def class_passphrase() -> str:
    return os.environ.get(PASSPHRASE_VARIABLE, "")


def app_path() -> Path:
    """A wheel carries app.py, pages/ and .streamlit/ inside the package; a clone has them beside it."""
    package = Path(__file__).parents[1]
    return (package / "dashboard" if (package / "dashboard").is_dir() else package.parent) / "app.py"


def base_path() -> str:
    """What stands before every path under Streamlit's `server.baseUrlPath`."""
    from streamlit import config

    return f"/{config.get_option('server.baseUrlPath').strip('/')}".rstrip("/")


def announce() -> None:
    """Once the port is known: notes the address for commands to print, and opens a browser, which `st.App` does not."""
    from streamlit import config

    host = config.get_option("server.address")
    host = "127.0.0.1" if host in (None, "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    scheme = "https" if config.get_option("server.sslCertFile") else "http"
    address = f"{scheme}://{host}:{config.get_option('server.port')}{base_path()}"
    with suppress(OSError):
        home().mkdir(parents=True, exist_ok=True)
        (home() / _ADDRESS_FILE).write_text(address, "utf-8")
    if not config.get_option("server.headless"):
        threading.Thread(target=webbrowser.open, args=(f"{address}/",), daemon=True).start()


def dashboard_address() -> str:
    """Where this library's dashboard was last started."""
    with suppress(OSError):
        return (home() / _ADDRESS_FILE).read_text("utf-8")
    return "http://127.0.0.1:8501"


def _network_options(host: str) -> list[str]:
    if len(class_passphrase().strip()) < SHORTEST_PASSPHRASE:
        raise LabError(
            f"Opening the dashboard to a network needs a class passphrase. Set {PASSPHRASE_VARIABLE} "
            f"to one of at least {SHORTEST_PASSPHRASE} characters."
        )
    # With a name to print, Streamlit does not ask a website for this machine's public address.
    name = socket.gethostname() if host in ("0.0.0.0", "::") else host
    return [f"--browser.serverAddress={name}"]


def open_dashboard(
    host: str = "127.0.0.1", port: int | None = None, scheduler: str | None = None, headless: bool = False
) -> None:
    options = [f"--server.address={host}"]
    options += [] if host in _THIS_MACHINE else _network_options(host)
    options += [] if port is None else [f"--server.port={port}"]
    options += ["--server.headless=true"] if headless else []
    if scheduler:
        os.environ[SCHEDULER_VARIABLE] = scheduler

    from streamlit.web.cli import main

    main(["run", str(app_path()), *options], prog_name="streamlit")
