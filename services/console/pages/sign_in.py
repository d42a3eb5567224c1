"""Signing in and out, and choosing a language."""

import re
from typing import Literal

from fastapi import APIRouter, Response

from services.console import accounts, sessions, throttle
from services.console.fields import Typed
from services.console.guards import Anyone, Viewer
from services.console.visit import Visit
from services.console.wording import LANGUAGE_COOKIE

router = APIRouter()

YEAR_HOURS = 24 * 365


def _own_path(address: str) -> str:
    """Browsers read `//host`, `/\\host` and either with a tab inside as another site."""
    return address if re.fullmatch(r"/(?!/)[^\\\x00-\x20\x7f]*", address) else "/"


def _form(visit: Visit, next_: str, status: int = 200, name: str = "", error: str = "") -> Response:
    with visit.engine.connect() as db:
        has_users = accounts.has_users(db)
    page = visit.render(
        "sign_in.html", status, next=_own_path(next_), name=name, error=error, has_users=has_users
    )
    if sessions.SESSION_COOKIE not in visit.request.cookies:
        visit.set_cookie(page, sessions.SESSION_COOKIE, visit.token, YEAR_HOURS)
    return page


@router.get("/sign-in")
def ask(visit: Anyone, next: str = "/") -> Response:
    return _form(visit, next)


@router.post("/sign-in")
def sign_in(visit: Anyone, name: Typed = "", password: Typed = "", next: Typed = "/") -> Response:
    key, hours = accounts.name_key(name), visit.config.console.session_hours
    address = visit.request.client.host if visit.request.client else ""
    with visit.engine.begin() as db:
        admitted = throttle.admit_try(db, key, address)
    if not admitted:
        wait = visit.say("shell.throttled", minutes=throttle.WINDOW_MINUTES)
        return _form(visit, next, 429, name, wait)
    token = None
    with visit.engine.begin() as db:
        if accounts.password_matches(db, key, password):
            throttle.forgive(db, key, address)
            sessions.close_session(db, visit.token)
            token = sessions.open_session(db, key, hours)
    if token is None:
        return _form(visit, next, 401, name, visit.say("shell.wrong_password"))
    response = visit.redirect(_own_path(next))
    visit.set_cookie(response, sessions.SESSION_COOKIE, token, hours)
    return response


@router.post("/sign-out")
def sign_out(visit: Viewer) -> Response:
    with visit.engine.begin() as db:
        sessions.close_session(db, visit.token)
    response = visit.redirect("/sign-in")
    response.delete_cookie(sessions.SESSION_COOKIE)
    return response


@router.get("/language/{language}")
def switch_language(visit: Anyone, language: Literal["zh", "en"], next: str = "/") -> Response:
    response = visit.redirect(_own_path(next))
    visit.set_cookie(response, LANGUAGE_COOKIE, language, YEAR_HOURS)
    return response


@router.get("/healthz")
def answer_probe(visit: Anyone) -> dict[str, str]:
    return {"status": "ok"}
