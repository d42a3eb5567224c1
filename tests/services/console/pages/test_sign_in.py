import re
from datetime import timedelta

import pytest
import sqlalchemy as sa
from argon2 import PasswordHasher, profiles
from fastapi.testclient import TestClient

from common.store.tables import console_sessions, sign_in_failures
from services.console import accounts
from services.console.roles import Role

PASSWORD = "a password for tests"


@pytest.fixture
def user(engine, monkeypatch):
    monkeypatch.setattr(accounts, "_hasher", PasswordHasher.from_parameters(profiles.CHEAPEST))
    with engine.begin() as db:
        accounts.add_user(db, "test", "owner", Role.ADMIN, PASSWORD)


def sign_in(client, name="owner", password=PASSWORD, **more):
    csrf = re.search(r'name="csrf" value="(\w+)"', client.get("/sign-in").text)[1]
    form = {"name": name, "password": password, "csrf": csrf, **more}
    return client.post("/sign-in", data=form, follow_redirects=False)


def is_signed_in(client):
    return client.get("/audit", follow_redirects=False).status_code == 200


def test_with_no_user_the_page_names_the_command_and_nobody_gets_in(stranger):
    assert "pasp users add" in stranger.get("/sign-in").text
    assert sign_in(stranger, "admin", "decoy").status_code == 401


def test_signing_in_gives_a_new_cookie_that_scripts_and_other_sites_cannot_use(user, console):
    client = TestClient(console, base_url="https://testserver")
    before = client.get("/sign-in").cookies["pasp_session"]
    reply = sign_in(client, " ＯＷＮＥＲ ")
    assert is_signed_in(client) and reply.cookies["pasp_session"] != before
    assert {"HttpOnly", "Secure", "SameSite=lax"} <= set(reply.headers["set-cookie"].split("; "))


def test_it_leads_on_only_to_the_consoles_own_pages(user, stranger):
    own = "/audit?action=pause"
    assert sign_in(stranger, next=own).headers["location"] == own
    for other in ("//example.test", "/\\example.test", "/\t/example.test", "https://example.test"):
        assert sign_in(stranger, next=other).headers["location"] == "/"
        switch = stranger.get("/language/en", params={"next": other}, follow_redirects=False)
        assert switch.headers["location"] == "/"


@pytest.mark.parametrize(
    "end",
    [
        lambda db: accounts.remove_user(db, "test", "owner"),
        lambda db: accounts.set_password(db, "test", "owner", "another long password"),
        lambda db: db.execute(sa.update(console_sessions).values(expires_at=sa.func.now())),
    ],
    ids=["removal", "new password", "expiry"],
)
def test_a_session_ends(user, stranger, engine, end):
    sign_in(stranger)
    assert is_signed_in(stranger)
    with engine.begin() as db:
        end(db)
    assert not is_signed_in(stranger)


def test_a_cookie_is_worthless_after_signing_out(viewer):
    token = viewer.cookies["pasp_session"]
    viewer.post("/sign-out")
    viewer.cookies.set("pasp_session", token, domain="testserver.local")
    assert not is_signed_in(viewer)


def test_a_new_role_holds_at_once(admin, engine):
    with engine.begin() as db:
        accounts.set_role(db, "test", "admin", Role.VIEWER)
    assert admin.post("/versions/play", data={"paused": True}).status_code == 403


def test_five_failures_stop_that_address_for_a_while_but_not_another(
    user, stranger, console, engine
):
    assert [sign_in(stranger, password="wrong").status_code for _ in range(5)] == [401] * 5
    assert sign_in(stranger).status_code == 429
    assert sign_in(TestClient(console, client=("elsewhere", 1))).status_code == 303
    with engine.begin() as db:
        earlier = sa.func.now() - timedelta(minutes=16)
        db.execute(sa.update(sign_in_failures).values(created_at=earlier))
    assert sign_in(stranger).status_code == 303
