"""What changes while a class has the dashboard open.

Pages are Python, so only one runs at a time. Spread over cores, they lose half of that time in handing the GIL from
core to core. So they are kept on one, and training and frames move to side processes on all.
"""

from starlette.types import ASGIApp, Receive, Scope, Send

from cartpole_core import cores

CROWD = 8  # open tabs


class Crowd:
    def __init__(self, app: ASGIApp) -> None:
        self._app, self._tabs = app, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "websocket":
            return await self._app(scope, receive, send)
        self._tabs += 1
        try:
            if self._tabs == CROWD:
                from cartpole_core.jobs.side_processes import side_processes

                side_processes.start()
                cores.gather()
            await self._app(scope, receive, send)
        finally:
            self._tabs -= 1
            if self._tabs == CROWD - 1:
                cores.disperse()
