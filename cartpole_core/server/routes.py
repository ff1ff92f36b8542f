"""What the server does beside the pages: it starts the warm-up, and serves Plotly and pictures."""

import gc
import sys
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from importlib.resources import files

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Route

from cartpole_core.program import collect_garbage_seldom
from cartpole_core.server import frames, maps, moves
from cartpole_core.server.launch import announce, base_path

# The pages are given relative addresses, which hold behind any prefix.
PLOTLY_PATH = "lab/plotly.min.js"
# Loaded ahead of time, so that the first visit to another page is as quick as the second.
_SLOW_IMPORTS = ("pandas", "pyarrow", "scipy.stats", "cartpole_core.sweeps.search")
FIRST_CLICKS_SECONDS = 2  # Those imports would slow the first screen and the first Train.


def _plotly(_: Request) -> Response:
    """The installed package's own copy, so that no page asks another host for anything."""
    return FileResponse(str(files("plotly") / "package_data" / "plotly.min.js"))


def routes() -> list[BaseRoute]:
    base = base_path()
    return [
        Route(f"{base}/{PLOTLY_PATH}", _plotly),
        Route(f"{base}/{frames.PATH}", frames.serve),
        Route(f"{base}/{maps.PATH}", maps.serve),
        Route(f"{base}/{moves.PATH}", moves.move, methods=["POST"]),
    ]


def _get_ready() -> None:
    from cartpole_core.jobs.pool import shared_pool
    from cartpole_core.jobs.side_processes import side_processes
    from cartpole_core.jobs.warm_up import warm_up

    shared_pool().give_way_to_pages()
    side_processes.gives_way = True
    warm_up()
    time.sleep(FIRST_CLICKS_SECONDS)
    for module in _SLOW_IMPORTS:
        import_module(module)
    gc.collect()
    gc.freeze()  # What is loaded now stays, and walking through it would stop every page for a moment.
    collect_garbage_seldom(50_000)  # Pages leave much, and each collection must be short.


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    # A page gives up the GIL at each query and each send. By default it would then wait 5 ms for
    # any thread that is compiling or drawing.
    sys.setswitchinterval(0.001 if sys.platform == "win32" else 0.0005)  # On Windows, less is a busy wait.
    collect_garbage_seldom()
    announce()
    threading.Thread(target=_get_ready, daemon=True).start()
    yield
