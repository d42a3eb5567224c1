"""The console in this process, with a signed-in HTTP client for each role."""

import pytest
import sqlalchemy as sa
from fastapi.testclient import TestClient

from common.config import load_config
from common.jobs.broker import Broker
from common.store.audit import recent_changes
from common.store.tables import console_users
from services.console import sessions
from services.console.app import create_app


@pytest.fixture
def console(engine, configured, broker_url):
    """Set any PASP_* variables in a fixture that comes before this one."""
    return create_app(load_config(), engine, Broker(broker_url))


@pytest.fixture
def client_as(console, engine):
    """Makes a client that reads English, follows redirects and sends its CSRF token."""

    def sign_in(role, name=None):
        with engine.begin() as db:
            user = {"name": name or role, "role": role, "password_hash": ""}
            db.execute(sa.insert(console_users).values(user))
            token = sessions.open_session(db, user["name"], hours=1)
        client = TestClient(console, headers={"X-CSRF-Token": sessions.csrf_token(token)})
        for cookie, value in {sessions.SESSION_COOKIE: token, "pasp_language": "en"}.items():
            client.cookies.set(cookie, value, domain="testserver.local")
        return client

    return sign_in


@pytest.fixture
def viewer(client_as):
    return client_as("viewer")


@pytest.fixture
def reviewer(client_as):
    return client_as("reviewer")


@pytest.fixture
def admin(client_as):
    return client_as("admin")


@pytest.fixture
def stranger(console):
    client = TestClient(console)
    client.cookies.set("pasp_language", "en", domain="testserver.local")
    return client


@pytest.fixture
def changes(engine):
    """Gives the audit log as (actor, action) pairs, oldest first."""

    def read():
        with engine.connect() as db:
            return [(change.actor, change.action) for change in recent_changes(db, 100)][::-1]

    return read
