import pytest
import sqlalchemy as sa
from prometheus_client import REGISTRY
from sqlalchemy.exc import OperationalError

from common.domain.verdict import Item
from common.settings.review import ReviewConfig
from common.store.tables import reviews
from services.defender.api import capture, traffic
from services.defender.api.capture import Capture
from tests.moderation import keyword_moderator

KEEPING = {"keep_texts": True}


def kept(engine):
    with engine.connect() as db:
        return {row.text: row.seen for row in db.execute(sa.select(reviews))}


def dropped():
    return REGISTRY.get_sample_value("pasp_api_captures_total", {"outcome": "dropped"}) or 0


def moderate(client, *texts):
    reply = client.post("/v1/moderate", json={"items": [{"text": text} for text in texts]})
    return [result["action"] for result in reply.json()["results"]]


def observe(buffer, *texts):
    items = list(map(Item, texts))
    buffer.observe(items, keyword_moderator().moderate(items))


@pytest.fixture(autouse=True)
def _patient_stop(monkeypatch):
    monkeypatch.setattr(traffic, "LAST_WRITE_SECONDS", 60)


def test_no_text_is_kept_by_default(api_on, engine):
    with api_on(engine) as client:
        assert moderate(client, "快下注") == ["review"]
    assert kept(engine) == {}


def test_only_texts_sent_to_review_are_kept_and_repeats_are_counted(api_on, engine):
    for _ in range(2):
        with api_on(engine, review=KEEPING) as client:
            assert moderate(client, "你好", "快下注", "蠢货") == ["pass", "review", "block"]
            client.post("/v1/moderations", json={"input": ["快下注", "去下注"]})
    assert kept(engine) == {"快下注": 4, "去下注": 2}


def test_the_api_holds_the_queue_to_its_cap(api_on, engine):
    with api_on(engine, review=KEEPING | {"max_texts": 2}) as client:
        moderate(client, "下注一", "下注二", "下注二", "下注三", "下注三", "下注四")
    assert kept(engine) == {"下注二": 2, "下注三": 2}


def test_texts_outlast_an_outage_as_far_as_the_buffer_holds(engine, absent_postgres, monkeypatch):
    monkeypatch.setattr(capture, "MAX_HELD_TEXTS", 2)
    buffer, before = Capture(ReviewConfig(**KEEPING)), dropped()
    observe(buffer, "下注一", "下注二")
    with pytest.raises(OperationalError):
        buffer.store(absent_postgres)
    observe(buffer, "下注一", "下注三", "下注四")
    buffer.store(engine)
    assert kept(engine) == {"下注一": 2, "下注二": 1} and dropped() - before == 2


def test_long_texts_fill_the_buffer_sooner(engine, monkeypatch):
    monkeypatch.setattr(capture, "MAX_HELD_CHARS", 30)
    buffer = Capture(ReviewConfig(**KEEPING))
    observe(buffer, "下注" + "啊" * 30, "下注二")
    buffer.store(engine)
    assert len(kept(engine)) == 1


def test_verdicts_go_on_while_postgres_is_frozen(api_on, frozen_postgres, monkeypatch):
    monkeypatch.setattr(capture, "MAX_HELD_TEXTS", 5)
    monkeypatch.setattr(traffic, "LAST_WRITE_SECONDS", 0)
    before = dropped()
    with api_on(frozen_postgres, review=KEEPING) as client:
        assert all(moderate(client, f"下注{number}") == ["review"] for number in range(30))
        assert client.get("/readyz").status_code == 200
    assert dropped() - before >= 20
