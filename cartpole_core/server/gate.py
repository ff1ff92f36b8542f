"""Who may reach the dashboard: this machine alone, or a class that knows the passphrase."""

import asyncio
import hashlib
import hmac
import html
import json
import secrets
from importlib.resources import files
from ipaddress import ip_address
from urllib.parse import parse_qsl, quote, urlsplit

from starlette.middleware import Middleware
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from cartpole_core.home import secret
from cartpole_core.server.launch import PASSPHRASE_VARIABLE, class_passphrase
from cartpole_core.visitors import Visitor

_WRONG_GUESS_SECONDS = 0.5
_LONGEST_FORM = 4096
_LONGEST_NAME = 40
_COOKIE_SECONDS = 400 * 24 * 3600  # the most that browsers allow
_NO_PASSPHRASE = (
    "This CartPole Lab has no class passphrase, so it answers only on its own machine. "
    f"To open it to a network, or through a proxy, set {PASSPHRASE_VARIABLE} and start it again."
)
VISITOR_HEADER = "x-cartpole-visitor"  # from the gate to the pages


def middleware() -> list[Middleware]:
    if not (passphrase := class_passphrase()):
        return [Middleware(Gate, "")]
    # The key outlives the server, so a restart signs nobody out. Two labs on one host must not share a cookie.
    cookie = f"cartpole_lab_{hashlib.sha256(secret().encode()).hexdigest()[:8]}"
    session = Middleware(SessionMiddleware, secret(), session_cookie=cookie, max_age=_COOKIE_SECONDS)
    return [session, Middleware(Gate, passphrase)]


def visitor_in(header: str) -> Visitor:
    return Visitor(*json.loads(header))


def _is_local(connection: HTTPConnection) -> bool:
    """By name too, since another site can point its own name at this machine."""
    if connection.client is None:
        return False
    address, name = ip_address(connection.client.host), urlsplit(f"//{connection.headers.get('host', '')}").hostname
    is_near = (getattr(address, "ipv4_mapped", None) or address).is_loopback
    return is_near and name in (None, "localhost", "127.0.0.1", "::1")


class Gate:
    """Stands before every page, socket, upload and picture."""

    def __init__(self, app: ASGIApp, passphrase: str) -> None:
        self._app, self._passphrase = app, passphrase
        # A new passphrase asks everyone again, and they keep their experiments.
        self._ticket = passphrase and hmac.new(secret().encode(), passphrase.encode(), "sha256").hexdigest()
        self._guessing = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else await self._refusal(scope, receive)
        if refusal is None:
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await refusal(scope, receive, send)

    async def _refusal(self, scope: Scope, receive: Receive) -> Response | None:
        connection = HTTPConnection(scope)
        origin = connection.headers.get("origin")
        # Streamlit would refuse this too, but only after asking a website for our public address.
        if origin and urlsplit(origin).netloc != connection.headers.get("host"):
            return PlainTextResponse("Requests from other sites are refused.", 403)
        if not self._passphrase:
            return None if _is_local(connection) else PlainTextResponse(_NO_PASSPHRASE, 403)
        if scope["path"].endswith("/_stcore/health"):
            return None
        if connection.session.get("admitted") == self._ticket:
            others = [each for each in scope["headers"] if each[0] != VISITOR_HEADER.encode()]
            scope["headers"] = [*others, (VISITOR_HEADER.encode(), json.dumps(connection.session["visitor"]).encode())]
            return None
        known_id, known_name = connection.session.get("visitor", (secrets.token_hex(16), ""))
        if scope.get("method") != "POST":
            return self._form("", known_name)
        request = Request(scope, receive)
        is_small = 0 < int(request.headers.get("content-length", 0)) <= _LONGEST_FORM
        form = dict(parse_qsl((await request.body()).decode(errors="replace"))) if is_small else {}
        name = " ".join(form.get("name", "").split())[:_LONGEST_NAME]
        if not await self._is_right(form.get("passphrase", "")):
            return self._form("That is not the passphrase. Ask your teacher.", name)
        if not name:
            return self._form("Type your name too.", name)
        request.session.update(admitted=self._ticket, visitor=[known_id, name])
        # Relative, so that it holds behind any proxy and prefix.
        return RedirectResponse(f"./{quote(scope['path'].rpartition('/')[2])}?{request.url.query}".rstrip("?"), 303)

    async def _is_right(self, guess: str) -> bool:
        async with self._guessing:  # One at a time, so that guessing is slow however many try.
            if hmac.compare_digest(guess.strip().encode(), self._passphrase.strip().encode()):
                return True
            await asyncio.sleep(_WRONG_GUESS_SECONDS)
        return False

    def _form(self, complaint: str, name: str) -> Response:
        page = (files(__package__) / "gate.html").read_text("utf-8")
        return HTMLResponse(page.replace("{complaint}", complaint).replace("{name}", html.escape(name)), 401)
