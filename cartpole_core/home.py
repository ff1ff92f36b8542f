"""The folder that holds the library and the user's own agents."""

import os
import secrets
from pathlib import Path

import platformdirs

from cartpole_core.errors import LabError


def home() -> Path:
    chosen = os.environ.get("CARTPOLE_LAB_HOME")
    if chosen:
        return Path(chosen).expanduser().absolute()
    return platformdirs.user_data_path("cartpole-lab", appauthor=False)


def secret() -> str:
    """This library's own, made at first use. It signs a class's cookies, and chooses the seeds that mark hand-ins."""
    path = home() / "secret"
    try:
        home().mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        if not path.stat().st_size:
            path.write_text(secrets.token_hex(32), "ascii")
        return path.read_text("ascii")
    except OSError as error:
        raise LabError(f"Cannot use {path}: {error.strerror}.") from error
