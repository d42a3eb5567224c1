import redis
import sqlalchemy as sa

from common.store.tables import policies
from pasp.local import connected


def test_configured_urls_replace_the_embedded_servers(home, monkeypatch, database_url, broker_url):
    monkeypatch.setenv("PASP_DATABASE_URL", database_url)
    monkeypatch.setenv("PASP_BROKER_URL", broker_url)
    with connected() as (config, engine), engine.connect() as db:
        assert db.scalar(sa.select(sa.func.count()).select_from(policies)) == 0
        assert redis.Redis.from_url(config.broker_url.get_secret_value()).ping()
    assert list(home.iterdir()) == []
