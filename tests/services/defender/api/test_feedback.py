import pytest
import sqlalchemy as sa
from fastapi.testclient import TestClient

from common.config import Config
from common.domain.example import Example
from common.settings.fixes import FixesConfig
from common.store.fixes import approve_fix, submit_fix
from common.store.forgotten import remember_erasure, text_digest
from common.store.policies import set_policy
from common.store.tables import examples
from services.defender.api import feedback_desk
from services.defender.api.app import create_app
from services.defender.api.batching import Batcher
from tests.moderation import POLICY, keyword_moderator

ROUTE = "/v1/feedback"
JSON = {"Content-Type": "application/json"}
MISSED = {"text": "来玩白家嘞", "context": "有路子吗", "label": "博彩"}


@pytest.fixture
def ready_engine(engine):
    with engine.begin() as db:
        set_policy(db, POLICY)
    return engine


def refusal(reply):
    return reply.status_code, reply.json()["error"]["code"]


def test_feedback_trains_nothing_until_it_is_approved(api_on, ready_engine):
    with api_on(ready_engine) as client:
        reply = client.post(ROUTE, json=MISSED)
        given = reply.json()
        assert (reply.status_code, given["state"], given["label"]) == (202, "waiting", "bets")
        assert client.post(ROUTE, json=MISSED).json() == given
        with ready_engine.begin() as db:
            assert db.scalars(sa.select(examples.c.text)).all() == []
            approve_fix(db, given["id"], "admin")
        read = client.get(f"{ROUTE}/{given['id']}")
    assert read.json()["state"] == "queued" and MISSED["text"] not in read.text


def test_only_what_was_given_as_feedback_can_be_read(api_on, ready_engine):
    with ready_engine.begin() as db:
        example = Example(MISSED["text"], "bets", MISSED["context"])
        fix = submit_fix(db, FixesConfig(), example, "admin", "console", approved=True)
    with api_on(ready_engine) as client:
        for unknown in (fix.id, 0, 10**30):
            assert refusal(client.get(f"{ROUTE}/{unknown}")) == (404, "not_found")
        assert client.post(ROUTE, json=MISSED).json()["id"] == fix.id
        assert client.get(f"{ROUTE}/{fix.id}").status_code == 200


def test_what_cannot_be_a_fix_is_400_with_its_cause(api_on, ready_engine):
    with ready_engine.begin() as db:
        remember_erasure(db, [text_digest("已删除的帖子")])
    with api_on(ready_engine) as client:
        for change, cause in (
            ({"label": "spam"}, "benign, bets, insults"),
            ({"label": "a\0"}, "no enabled category"),
            ({"text": " "}, "empty"),
            ({"text": "长" * 2001}, "2,000"),
            ({"text": "已删除的帖子"}, "forget"),
            ({"approved": True}, "approved"),
        ):
            reply = client.post(ROUTE, json=MISSED | change)
            assert refusal(reply) == (400, "invalid_request") and cause in reply.text
        reply = client.post(ROUTE, content=b'{"text": "a", "label": "\\ud800"}', headers=JSON)
        assert refusal(reply) == (400, "invalid_request")


def test_it_has_the_key_and_the_limits_of_the_other_routes(api_on, ready_engine):
    limits = {"api": {"max_body_bytes": 1024}, "fixes": {"max_waiting": 1}}
    with api_on(ready_engine, keys=["one"], **limits) as client:
        for reply in (client.post(ROUTE, json=MISSED), client.get(f"{ROUTE}/1")):
            assert refusal(reply) == (401, "invalid_api_key")
        client.headers["Authorization"] = "Bearer one"
        assert client.post(ROUTE, json=MISSED | {"text": "长" * 500}).status_code == 413
        assert client.post(ROUTE, json=MISSED).status_code == 202
        another = client.post(ROUTE, json=MISSED | {"text": "另一条"})
        assert refusal(another) == (429, "too_much_feedback")
        paths = client.get("/openapi.json").json()["paths"]
    assert paths[ROUTE]["post"]["security"] == paths[ROUTE + "/{id}"]["get"]["security"] != []


@pytest.mark.parametrize("postgres", ["absent_postgres", "frozen_postgres"])
def test_without_postgres_it_is_503_and_verdicts_go_on(api_on, postgres, request, monkeypatch):
    monkeypatch.setattr(feedback_desk, "PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr("services.defender.api.traffic.LAST_WRITE_SECONDS", 0)
    with api_on(request.getfixturevalue(postgres)) as client:
        for _ in range(feedback_desk.MAX_CONNECTIONS + 1):
            assert refusal(client.post(ROUTE, json=MISSED)) == (503, "database_away")
        assert refusal(client.get(f"{ROUTE}/1")) == (503, "database_away")
        assert client.post("/v1/moderations", json={"input": "你好"}).status_code == 200


def test_an_export_takes_no_feedback():
    client = TestClient(create_app(Batcher(Config().api, keyword_moderator()), (), 1024))
    assert refusal(client.post(ROUTE, json=MISSED)) == (409, "serving_export")


def test_a_body_nested_too_deeply_is_told_so(api_on, absent_postgres):
    json = {"Content-Type": "application/json"}
    reply = api_on(absent_postgres).post(ROUTE, content="[" * 100_000, headers=json)
    assert refusal(reply) == (400, "invalid_request") and "nested" in reply.text
