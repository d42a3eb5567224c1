"""Who may call a route. Each route takes one of these, or the console refuses to start."""

import hmac
from typing import Annotated

from fastapi import APIRouter, Depends, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute

from services.console import sessions
from services.console.protection import MAX_FORM_BYTES, allow_body
from services.console.roles import Role, User
from services.console.visit import Refusal, Visit

SAFE_METHODS = ("GET", "HEAD")


class SignInNeeded(Exception):
    pass


class _Guard:
    def __init__(self, role: Role | None, uploads: bool = False) -> None:
        self._role, self._uploads = role, uploads

    async def __call__(self, request: Request) -> Visit:
        visit = Visit(request)
        if self._role:
            visit.signed_in = request.state.user = await run_in_threadpool(_user_of, visit)
            if not visit.user.may(self._role):
                raise Refusal(403, "shell.needs_role", role=visit.say(f"shell.{self._role}"))
        if self._uploads:
            allow_body(request, visit.config.console.max_upload_bytes + MAX_FORM_BYTES)
        if request.method not in SAFE_METHODS:
            await _check_origin(visit)
        return visit


def _user_of(visit: Visit) -> User:
    with visit.engine.connect() as db:
        if user := sessions.user_of(db, visit.token):
            return user
    raise SignInNeeded


async def _check_origin(visit: Visit) -> None:
    request = visit.request
    sent = request.headers.get("x-csrf-token") or (await request.form()).get("csrf")
    is_ours = request.headers.get("sec-fetch-site", "same-origin") in ("same-origin", "none")
    matches = hmac.compare_digest(sessions.digest(str(sent)), sessions.digest(visit.csrf_token))
    if not (is_ours and matches):
        raise Refusal(403, "shell.stale_form")


Anyone = Annotated[Visit, Depends(_Guard(None))]
Viewer = Annotated[Visit, Depends(_Guard(Role.VIEWER))]
Reviewer = Annotated[Visit, Depends(_Guard(Role.REVIEWER))]
Admin = Annotated[Visit, Depends(_Guard(Role.ADMIN))]
# Its route declares no form fields, for FastAPI would read the body before asking who sent it.
UploadingAdmin = Annotated[Visit, Depends(_Guard(Role.ADMIN, uploads=True))]


def check_guarded(router: APIRouter) -> None:
    for route in router.routes:
        needs = route.dependant.dependencies if isinstance(route, APIRoute) else []
        if not any(isinstance(need.call, _Guard) for need in needs):
            raise TypeError(f"{route} has no guard. Give it a Viewer, Reviewer or Admin.")
