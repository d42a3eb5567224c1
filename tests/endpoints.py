"""Chats with a local HTTP server."""

import random
from contextlib import closing, contextmanager

import sqlalchemy as sa

from benchmarks.local_endpoint import Response, serving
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
