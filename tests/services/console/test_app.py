"""What holds for every route, whichever page it belongs to."""

import logging
import re
from urllib.parse import quote

import pytest
from fastapi import APIRouter

from common.store.database import open_database
from services.console.app import PAGES
from services.console.guards import check_guarded
from services.console.visit import BACKGROUND_HEADER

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


def test_each_route_admits_its_role_and_none_below(viewer, reviewer):
    for method, path in ROUTES:
        needed = None
        if method != "GET" and not path.startswith("/sign-"):
            needed = "reviewer" if path.startswith(REVIEWERS) and path != "/fix/1/undo" else "admin"
        elif path == "/try/1":
            needed = "reviewer"
        for client, own in ((viewer, None), (reviewer, "reviewer")):
            if path != "/sign-out":
                refused = re.findall(
                    r"This needs the (\w+) role", client.request(method, path).text
                )
                assert refused == ([] if needed in (None, own) else [needed]), (path, own)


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


def fields_of(schema, operation):
    """Where each of a route's values goes, its name, and a value that it takes."""
    found = [(one["in"], one["name"], one["schema"]) for one in operation.get("parameters", [])]
    for body in operation.get("requestBody", {}).get("content", {}).values():
        form = schema["components"]["schemas"][body["schema"]["$ref"].split("/")[-1]]
        found += [("form", name, kind) for name, kind in form["properties"].items()]
    return [(at, name, kind.get("default", kind.get("enum", [1])[0])) for at, name, kind in found]


@pytest.mark.parametrize("bad", ["\0", "-1", "9" * 30, "\"'><x-y>\u202e"], ids=ascii)
def test_no_value_in_any_field_breaks_a_page_or_becomes_markup(console, admin, bad):
    schema, tried = console.openapi(), set()
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            fields = fields_of(schema, operation)
            for _, spoilt, _ in fields:
                sent = {"path": {}, "query": {}, "form": {}}
                for at, name, usual in fields:
                    sent[at][name] = bad if name == spoilt else usual
                url = path.format(**{name: quote(str(v)) for name, v in sent["path"].items()})
                reply = admin.request(method, url, params=sent["query"], data=sent["form"])
                assert reply.status_code < 500 and "<x-y>" not in reply.text, (path, spoilt)
                tried.add(spoilt)
    assert {"text", "fix_id", "review", "next"} <= tried


def test_half_a_character_in_a_form_is_shown_as_a_replacement(reviewer):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    reply = reviewer.post("/fix", content="text=half%ED%A0%80%00", headers=form)
    assert reply.status_code == 400 and re.search("half\ufffd+</textarea>", reply.text)


@pytest.mark.parametrize("path", ["/attacks/{}", "/try/{}", "/fix/{}"])
def test_an_id_that_no_row_can_have_is_not_found(reviewer, path):
    assert {reviewer.get(path.format(id_)).status_code for id_ in (-1, 2**63, "x")} == {404}


def test_a_scripts_request_leaves_the_notice_to_the_next_page(admin):
    admin.post("/versions/stop-shadow", follow_redirects=False)
    assert 'id="notice"' not in admin.get("/fix", headers={BACKGROUND_HEADER: "1"}).text
    assert 'id="notice"' in admin.get("/versions").text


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
