"""Error pages. They need no database, since it may be what failed."""

import logging
from urllib.parse import urlencode

import sqlalchemy as sa
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from common.errors import PaspError, describe
from services.console.guards import SignInNeeded
from services.console.visit import Refusal, Visit

log = logging.getLogger(__name__)


def _refusal_for(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case PaspError():
            return Refusal(400, "shell.refused", reason=str(error))
        case HTTPException(status_code=404 | 405):
            return Refusal(error.status_code, "shell.not_found")
        case RequestValidationError() if error.errors()[0]["loc"][0] == "path":
            return Refusal(404, "shell.not_found")
        case HTTPException(status_code=413):
            return Refusal(413, "shell.too_large")
        case HTTPException() | RequestValidationError() | sa.exc.DataError():
            return Refusal(400, "shell.bad_request")
    log.error("A page failed: %s", describe(error))
    if isinstance(error, sa.exc.OperationalError | sa.exc.TimeoutError):
        return Refusal(503, "shell.database_away")
    return Refusal(500, "shell.broken")


def _error_page(request: Request, error: Exception) -> Response:
    visit = Visit(request, getattr(request.state, "user", None))
    if isinstance(error, SignInNeeded):
        return RedirectResponse(f"/sign-in?{urlencode({'next': visit.here})}", 303)
    refusal = _refusal_for(error)
    message = visit.explain(refusal)
    return visit.render("error.html", refusal.status, code=refusal.status, message=message)


class _Catching:
    """A handler for Exception would raise it again, and the server would log its message."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._app(scope, receive, send)
        except Exception as error:
            await _error_page(Request(scope), error)(scope, receive, send)


def show_failures(app: FastAPI) -> None:
    for kind in (HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _error_page)
    app.add_middleware(_Catching)
