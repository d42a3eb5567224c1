"""Reaching the database and the broker, embedded or configured."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from pydantic import SecretStr
from sqlalchemy import Engine

from common.config import Config, load_config
from common.store.database import migrate
from common.store.outages import pulsing
from pasp.local import processes
from pasp.local.servers import SERVERS, Server, ensure_running
from pasp.local.signals import interruptible, uninterrupted


@contextmanager
def connected(*, migrating: bool = True) -> Iterator[tuple[Config, Engine]]:
    """The configuration with both URLs filled in, and an engine on a migrated database."""
    config = load_config()
    with ExitStack() as stack:
        if embedded := [server for server in SERVERS if not getattr(config, server.setting)]:
            urls = stack.enter_context(embedded_urls(embedded))
            config = config.model_copy(update=urls)
        assert config.database_url is not None
        url = config.database_url.get_secret_value()
        engine = stack.enter_context(pulsing(url, config.jobs.lease_seconds))
        if migrating:
            with engine.begin() as db:
                migrate(db)
        yield config, engine


@contextmanager
def embedded_urls(servers: Sequence[Server]) -> Iterator[dict[str, SecretStr]]:
    with interruptible():
        try:
            with processes.registered("client"):
                with processes.control_lock():
                    ensure_running(servers)
                    urls = {server.setting: SecretStr(server.url()) for server in servers}
                yield urls
        finally:
            with uninterrupted(), processes.control_lock():
                if not processes.running("client-*"):
                    for server in SERVERS:
                        server.stop()
