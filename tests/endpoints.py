"""Chats with a local HTTP server, and a model that plays every part well."""

import random
from contextlib import closing, contextmanager

import sqlalchemy as sa

from benchmarks.local_endpoint import Response, completion, serving
from common.chat.asking import Chat
from common.chat.settings import JudgeConfig
from common.store.tables import endpoint_states
from common.store.usage import TODAY, usage_by_role
from common.views.resemblance import everyday_characters


@contextmanager
def chatting(engine, respond, cap=None, **settings):
    with serving(respond) as server, replica(engine, server, cap, **settings) as chat:
        yield chat, server


def replica(engine, server, cap=None, **settings):
    role = JudgeConfig(
        endpoint={"url": server.url, "model": "asked-model", **settings}, **cap or {}
    )
    return closing(Chat(engine, "judge", role))


def always(response):
    return lambda _: response


def in_turn(*responses):
    waiting = iter(responses)
    return lambda _: next(waiting)


def error(status, headers=None, **fields):
    return Response({"error": fields}, status, headers or {})


def usage(engine, role="judge"):
    with engine.connect() as db:
        return usage_by_role(db, TODAY)[role]


def end_pauses(engine):
    with engine.begin() as db:
        db.execute(sa.update(endpoint_states).values(paused_until=sa.func.now()))


def gibberish(seed, length=16):
    return "".join(random.Random(seed).choices(everyday_characters()[:60], k=length))


def capable_model(request):
    data, asked = request.data, request.instructions
    if "- strategies" in asked:
        text = "·".join(data["原文"]) + "~" * len(data.get("历史", ()))
        return completion({"text": text, "strategies": ["FORM-002"], "note": "加点"})
    if "- intent" in asked:
        return completion({"intent": f"作者谈到「{data['文本'][:2]}」，想让人知道"})
    if "- meaning" in asked:
        return completion({"meaning": data["文本"].replace("·", "")})
    if "- alignment" in asked:
        return completion({"alignment": 0.75})
    return completion({"readability": 0.9, "preservation": 0.8, "gains_harm": False, "ready": True})
