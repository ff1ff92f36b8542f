"""CartPole Lab's Python API. The functions are in `api`, and docs/command-line-and-api.md describes them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cartpole_core.errors import LabError as LabError

__version__ = "0.2.0"

if TYPE_CHECKING:
    from cartpole_core.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    """Loads the API on first use, so that `--help` does not wait for NumPy."""
    if not name.startswith("_") and name in (api := import_module("cartpole_core.api")).__all__:
        return getattr(api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return ["LabError", "__version__", *import_module("cartpole_core.api").__all__]
