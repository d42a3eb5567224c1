"""Counts and times every request, the refused ones too."""

import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from common import metrics


class Metering:
    def __init__(self, app: ASGIApp, routes: frozenset[str]) -> None:
        self._app, self._routes = app, routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 500

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self._app(scope, receive, send_noting_status)
        finally:
            # A request that the guard refused has reached no route.
            path = getattr(scope.get("route"), "path", scope["path"])
            route = path if path in self._routes else "other"
            metrics.count_request(route, status, time.perf_counter() - started)
