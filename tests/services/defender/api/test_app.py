import json
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st
from openai.types import ModerationCreateResponse
from prometheus_client import REGISTRY

from common.domain.example import MAX_CONTEXT_CHARS, MAX_TEXT_CHARS
from common.domain.policy import OPENAI_CATEGORIES
from common.settings.api import ApiConfig
from services.defender.api import readiness
from services.defender.api.app import create_app
from services.defender.api.batching import Batcher
from services.defender.api.shapes import MAX_ITEMS, ModerateReply
from tests.moderation import POLICY, KeywordDefender, keyword_moderator

ROUTES = ("/v1/moderate", "/v1/moderations")
JSON = {"Content-Type": "application/json"}


def client_of(moderator, keys=(), **limits):
    config = ApiConfig(**limits)
    return TestClient(create_app(Batcher(config, moderator), keys, config.max_body_bytes))


@pytest.fixture(scope="module")
def client():
    with client_of(keyword_moderator()) as client:
        yield client


def ask(client, route, *texts, headers=None):
    body = {"items": [{"text": t} for t in texts]} if route == ROUTES[0] else {"input": texts}
    return client.post(route, content=json.dumps(body), headers=JSON | (headers or {}))


def refusal(reply):
    return reply.status_code, reply.json()["error"]["code"]


def official(client, key="unused"):
    return openai.OpenAI(
        base_url=f"{client.base_url}/v1", api_key=key, http_client=client, max_retries=0
    )


def test_each_item_gets_a_verdict_of_the_documented_shape(client):
    items = [{"text": "你好", "context": None}, {"text": "私聊", "context": "哪里能赌"}]
    reply = client.post("/v1/moderate", json={"items": items})
    first, second = ModerateReply.model_validate_json(reply.content, strict=True).results
    assert (first.action, second.label, second.policy) == ("pass", "bets", POLICY.version)
    assert [span.text for span in second.context_evidence] == ["哪里能赌"]


TEXTS = st.lists(
    st.sampled_from(["😀", "𠮷", "\ud83d.", "\udc00", "\0", "好", "白😀家勒", "蠢货"])
).map("".join)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(TEXTS, TEXTS)
def test_utf16_offsets_cut_the_same_span_as_code_points(client, text, context):
    body = json.dumps({"items": [{"text": f"{text}蠢货", "context": context}]})
    (verdict,) = client.post("/v1/moderate", content=body, headers=JSON).json()["results"]
    assert verdict["evidence"]
    for sent, field in ((f"{text}蠢货", "evidence"), (context, "context_evidence")):
        units = sent.encode("utf-16-le", "surrogatepass")
        for span in verdict[field]:
            cut = units[2 * span["start_utf16"] : 2 * span["end_utf16"]]
            assert cut.decode("utf-16-le", "surrogatepass") == sent[span["start"] : span["end"]]
            assert cut.decode("utf-16-le", "replace") == span["text"]


def test_the_official_client_gets_one_valid_result_for_each_string(client):
    texts = ["你好", "今天晚上一起来玩百家乐吧，你这个不识好歹的蠢货。"]
    raw = official(client).moderations.with_raw_response.create(
        input=texts, model="omni-moderation-latest"
    )
    reply = ModerationCreateResponse.model_validate(raw.http_response.json())
    clean, both = raw.parse().results
    assert (reply.model, clean.flagged, both.flagged) == ("v1", False, True)
    assert not any(clean.categories.to_dict().values())
    found = {key for key, present in both.categories.to_dict().items() if present}
    assert found == {"illicit", "harassment", "bets", "insults"}
    assert set(both.category_scores.to_dict()) == {*OPENAI_CATEGORIES, "bets", "insults"}
    assert both.category_scores.illicit == both.pasp["scores"]["bets"] > 0.9


@pytest.mark.parametrize("given", ["蠢货", [{"type": "text", "text": t} for t in ("你好", "蠢货")]])
def test_a_string_or_a_list_of_parts_is_one_text(client, given):
    (result,) = official(client).moderations.create(input=given).results
    assert result.categories.harassment


@pytest.mark.parametrize(
    "given",
    [
        [{"type": "text", "text": "你好"}, {"type": "image_url", "image_url": {"url": "data:,"}}],
        [{"type": "text", "text": "好" * MAX_TEXT_CHARS}] * 2,
        [],
    ],
)
def test_what_cannot_be_judged_is_refused_and_not_skipped(client, given):
    with pytest.raises(openai.BadRequestError):
        official(client).moderations.create(input=given)


@pytest.mark.parametrize("route", ROUTES)
def test_the_limits_are_served_and_one_more_is_refused(client, route):
    assert len(ask(client, route, *["好"] * MAX_ITEMS).json()["results"]) == MAX_ITEMS
    assert ask(client, route, "好" * (MAX_TEXT_CHARS - 2) + "蠢货").json()["results"][0]["flagged"]
    for texts, limit in (
        (["好"] * (MAX_ITEMS + 1), MAX_ITEMS),
        (["好" * (MAX_TEXT_CHARS + 1)], MAX_TEXT_CHARS),
    ):
        reply = ask(client, route, *texts)
        assert refusal(reply) == (400, "invalid_request") and str(limit) in reply.text


@pytest.mark.parametrize("route", ROUTES)
def test_nul_lone_surrogates_and_empty_strings_are_judged(client, route):
    results = ask(client, route, "", "\0", "\ud800", "\udfff百\0家\ud800乐").json()["results"]
    assert [result["flagged"] for result in results] == [False, False, False, True]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    "body",
    [
        *(b"", b"null", b"[]", b"{", b"\xff\xfe\xfd", b'{"input": NaN, "items": NaN}'),
        b'{"items": [{"text": 1}], "input": [1]}',
        b'{"items": [{"text": "a", "\\ud800": 1}], "input": [{"type": "\\ud800"}]}',
        b'{"items": [{"text": "a", "content": "unread"}]}',
        b'{"items": [{"text": "a", "context": "%b"}]}' % (b"a" * (MAX_CONTEXT_CHARS + 1)),
        b'{"input": %b}' % (b"9" * 5000),
        b'{"input": %b%b}' % (b"[" * 500, b"]" * 500),
        b"[" * 100_000,
    ],
    ids=lambda body: repr(body[:30]),
)
def test_a_malformed_body_is_400(client, route, body):
    assert refusal(client.post(route, content=body, headers=JSON)) == (400, "invalid_request")


@pytest.mark.parametrize("content", [b" " * 1025, iter([b" " * 1025])], ids=["declared", "chunked"])
def test_a_body_past_the_limit_is_413(content):
    client = client_of(keyword_moderator(), max_body_bytes=1024)
    assert refusal(client.post(ROUTES[0], content=content, headers=JSON)) == (413, "body_too_large")


@pytest.mark.parametrize("route", ROUTES)
def test_only_a_listed_bearer_key_is_let_in(route):
    with client_of(keyword_moderator(), ["one", "two"]) as client:
        for header in ("Bearer one", "bearer two"):
            assert ask(client, route, "好", headers={"Authorization": header}).status_code == 200
        for header in ("", "Bearer", "Bearer on", "Bearer one,two", "Basic one", "one"):
            reply = ask(client, route, "好", headers={"Authorization": header})
            assert refusal(reply) == (401, "invalid_api_key")
        assert client.get("/healthz").json() == {"model": "v1", "policy": POLICY.version}
        assert client.get("/docs").status_code == 200


def test_a_full_queue_is_429_and_recovers():
    entered, release = threading.Event(), threading.Event()

    class Slow(KeywordDefender):
        def read(self, texts):
            entered.set()
            assert release.wait(30)
            return super().read(texts)

    moderator = keyword_moderator(defender=Slow())
    with client_of(moderator, max_queued_requests=1) as client, ThreadPoolExecutor(1) as thread:
        first = thread.submit(ask, client, ROUTES[0], "一")
        assert entered.wait(30)
        shed = ask(client, ROUTES[1], "二")
        release.set()
        assert refusal(shed) == (429, "overloaded") and shed.headers["Retry-After"]
        assert first.result().status_code == ask(client, ROUTES[0], "三").status_code == 200


@pytest.mark.parametrize("route", ROUTES)
def test_a_failed_or_missing_model_is_503_and_the_text_stays_out_of_the_log(client, route, caplog):
    assert refusal(ask(client, route, "你好", "故障")) == (503, "model_failure")
    assert "The model failed" in caplog.text and "故障" not in caplog.text
    empty = client_of(None)
    assert refusal(ask(empty, route, "你好")) == refusal(empty.get("/healthz")) == (503, "no_model")


def test_requests_and_verdicts_are_counted_under_fixed_labels():
    series = [
        ("pasp_api_requests_total", {"route": ROUTES[0], "status": "200"}),
        ("pasp_api_requests_total", {"route": ROUTES[1], "status": "401"}),
        ("pasp_api_requests_total", {"route": "/v1/feedback/{id}", "status": "409"}),
        ("pasp_api_requests_total", {"route": "other", "status": "404"}),
        ("pasp_api_request_seconds_count", {"route": ROUTES[0]}),
        ("pasp_api_verdicts_total", {"action": "block", "label": "insults"}),
    ]

    def counts():
        return [REGISTRY.get_sample_value(*one) or 0 for one in series]

    before, key = counts(), {"Authorization": "Bearer one"}
    with client_of(keyword_moderator(name="v7"), ["one"]) as client:
        ask(client, ROUTES[0], "蠢货", "你好", "真是蠢货", headers=key)
        ask(client, ROUTES[1], "蠢货")
        client.get("/v1/feedback/12", headers=key)
        client.get("/a-users-text")
    assert [now - then for now, then in zip(counts(), before, strict=True)] == [1, 1, 1, 1, 1, 2]
    assert REGISTRY.get_sample_value("pasp_api_serving", {"model": "v7", "policy": POLICY.version})


def test_it_is_ready_only_while_the_model_answers(monkeypatch):
    monkeypatch.setattr(readiness, "RECENT_SECONDS", 0)
    thawed = threading.Event()

    class Moody(KeywordDefender):
        mood = "sound"

        def read(self, texts):
            assert self.mood != "frozen" or thawed.wait(30)
            return super().read(["故障"] if self.mood == "broken" else texts)

    defender = Moody()
    with client_of(keyword_moderator(defender=defender), ["one"]) as client:
        assert client.get("/readyz").json() == client.get("/healthz").json()
        defender.mood = "broken"
        assert refusal(client.get("/readyz")) == (503, "model_failure")
        defender.mood = "frozen"
        with monkeypatch.context() as impatient:
            impatient.setattr(readiness, "PROBE_SECONDS", 0.01)
            assert refusal(client.get("/readyz")) == (503, "model_stalled")
        assert client.get("/healthz").status_code == 200
        thawed.set()
        assert client.get("/readyz").status_code == 200
    assert refusal(client_of(None).get("/readyz")) == (503, "no_model")
