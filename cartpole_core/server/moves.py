"""The Play page's games. A move is one small request, since a rerun for each would be too slow."""

import secrets
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from cartpole_core.server.frames import sheets_of
from cartpole_core.world.task import LEFT, RIGHT, TIME_LIMIT

if TYPE_CHECKING:
    from cartpole_core.analysis.game import Game

PATH = "lab/play/{token}/"
# A game lives as long as the session that holds it.
_games: "WeakValueDictionary[str, Game]" = WeakValueDictionary()


def address_of(game: "Game") -> str:
    token = secrets.token_urlsafe(16)
    _games[token] = game
    return PATH.format(token=token)


def move(request: Request) -> Response:
    """Makes the push that the query names, if any, and says how things stand."""
    game = _games.get(request.path_params["token"])
    if game is None:
        return JSONResponse({"error": "This game has ended. Start a new one."}, 404)
    if (action := {"left": LEFT, "right": RIGHT}.get(request.query_params.get("push", ""))) is not None:
        game.push(action)
    return JSONResponse(
        {
            "score": game.score,
            "ending": game.ending,
            "steps": game.steps,
            "passed": game.score >= game.task.pass_mark and game.ending == TIME_LIMIT,
            "hint": "right" if game.hint() == RIGHT else "left",
            "sheet": sheets_of(game.task, game.state[None])[0],
        }
    )
