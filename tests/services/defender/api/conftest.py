import socket

import pytest
from fastapi.testclient import TestClient

from common.config import Config
from common.store.database import open_database
from services.defender.api.app import create_app
from services.defender.api.batching import Batcher
from services.defender.api.feedback_desk import FeedbackDesk
from services.defender.api.traffic import LiveTraffic
from tests.moderation import keyword_moderator


@pytest.fixture
def api_on():
    """Makes a client of the whole API on an engine. Its threads run inside `with`."""

    def make(engine, moderator=None, keys=(), api=None, **sections):
        config = Config(api={"poll_seconds": 0.02, **(api or {})}, **sections)
        batcher = Batcher(config.api, moderator or keyword_moderator())
        parts = LiveTraffic(config, batcher, engine), FeedbackDesk(config, engine)
        return TestClient(create_app(batcher, keys, config.api.max_body_bytes, *parts))

    return make


@pytest.fixture
def absent_postgres():
    """An engine on a port that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield open_database(f"postgresql://pasp@127.0.0.1:{held.getsockname()[1]}/pasp")


@pytest.fixture
def frozen_postgres():
    """An engine on a port that takes connections and says nothing."""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        yield open_database(f"postgresql://pasp@127.0.0.1:{silent.getsockname()[1]}/pasp")
