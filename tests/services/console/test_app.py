"""What holds for every route, whichever page it belongs to."""

import logging
import re

import pytest
from fastapi import APIRouter

from common.store.database import open_database
from services.console.app import PAGES
from services.console.guards import check_guarded

OPEN = ("/sign-in", "/language/", "/healthz")
REVIEWERS = ("/try", "/attacks", "/review", "/fix")
ROUTES = [
    (method, re.sub(r"{\w+}", "1", route.path))
    for page in PAGES
    for route in page.router.routes
    for method in route.methods
]
UNSAFE = [path for method, path in ROUTES if method != "GET"]


def test_a_stranger_is_sent_to_sign_in_from_every_route(stranger):
    for method, path in ROUTES:
        if not path.startswith(OPEN):
            reply = stranger.request(method, path, follow_redirects=False)
            assert reply.headers.get("location", "").startswith("/sign-in?"), path


def test_a_viewer_changes_nothing_and_a_reviewer_manages_nothing(viewer, reviewer):
    for path in set(UNSAFE) - {"/sign-in", "/sign-out"}:
        assert viewer.post(path).status_code == 403, path
        if not path.startswith(REVIEWERS):
            assert "needs the admin role" in reviewer.post(path).text, path


def test_every_unsafe_route_wants_this_sessions_token_from_this_site(admin, viewer):
    forgeries = [
        {"X-CSRF-Token": ""},
        {"X-CSRF-Token": viewer.headers["X-CSRF-Token"]},
        {"Sec-Fetch-Site": "same-site"},
    ]
    for path in UNSAFE:
        for headers in forgeries:
            reply = admin.post(path, headers=headers)
            assert reply.status_code == 403 and "another site" in reply.text, path


def test_a_route_without_a_guard_is_refused():
    router = APIRouter()
    router.get("/forgotten")(lambda: None)
    with pytest.raises(TypeError, match="no guard"):
        check_guarded(router)


@pytest.mark.parametrize("language", ["zh", "en"])
def test_every_page_of_an_empty_deployment_shows_without_inline_code(admin, language):
    admin.get(f"/language/{language}")
    for path in (path for method, path in ROUTES if method == "GET" and "1" not in path):
        reply = admin.get(path)
        assert reply.status_code == 200, path
        assert not re.search(r"<style|\s(style|on\w+)=|<script(?! src=\"/static/)", reply.text)
        assert "script-src 'self';" in reply.headers["content-security-policy"]
        assert reply.headers["cache-control"] == "no-store"


def test_a_large_form_is_refused_even_without_a_declared_size(stranger):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    for content in (b"a" * 2**21, iter([b"name=", b"a" * 2**21])):
        assert stranger.post("/sign-in", content=content, headers=form).status_code == 413


@pytest.mark.parametrize("query", ["before=x", f"before={10**30}", "action=%00"])
def test_a_malformed_address_gets_a_plain_refusal(viewer, query):
    reply = viewer.get(f"/audit?{query}")
    assert reply.status_code == 400 and "malformed" in reply.text


def test_a_page_says_so_when_postgres_is_away(console, engine, viewer):
    gone = engine.url.set(database="gone").render_as_string(hide_password=False)
    console.state.engine = open_database(gone)
    reply = viewer.get("/")
    assert reply.status_code == 503 and "The database is not answering" in reply.text
    assert viewer.get("/healthz").is_success


def test_a_crash_keeps_its_message_from_the_page_and_the_log(viewer, monkeypatch, caplog):
    monkeypatch.setattr("services.console.pages.audit.recent_changes", lambda *_: int("a post"))
    with caplog.at_level(logging.ERROR):
        reply = viewer.get("/audit")
    assert reply.status_code == 500 and "ValueError at" in caplog.text
    assert "a post" not in reply.text + caplog.text
