"""The moderation API's routes."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from common import metrics
from common.decision.moderator import Moderator
from common.domain.verdict import Item, Verdict
from services.defender.api.batching import Batcher
from services.defender.api.errors import DOCUMENTED, error_response
from services.defender.api.feedback import feedback_routes
from services.defender.api.feedback_desk import FeedbackDesk
from services.defender.api.guard import GUARDED_PREFIX, Guard
from services.defender.api.metering import Metering
from services.defender.api.openai_shape import (
    ModerationsReply,
    ModerationsRequest,
    moderations_reply,
)
from services.defender.api.readiness import Readiness
from services.defender.api.shapes import ModerateReply, ModerateRequest, api_verdict
from services.defender.api.traffic import LiveTraffic


class Health(BaseModel):
    model: str
    policy: str


def create_app(
    batcher: Batcher,
    keys: Sequence[str],
    max_body_bytes: int,
    traffic: LiveTraffic | None = None,
    desk: FeedbackDesk | None = None,
) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        if traffic:
            traffic.start()
        yield
        if traffic:
            traffic.stop()

    # The page's scripts are served from here, as an intranet reaches no CDN.
    app: FastAPI = FastAPIOffline(
        title="pasp", version=version("pasp"), redoc_url=None, lifespan=lifespan
    )
    readiness = Readiness(batcher)
    for kind in (HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _refuse)

    async def judge(
        items: list[Item], moderator: Moderator, intent_line: bool | None = None
    ) -> list[Verdict]:
        verdicts = await batcher.moderate(items, moderator.answering(intent_line))
        metrics.count_verdicts((verdict.action, verdict.label) for verdict in verdicts)
        if traffic:
            traffic.observe(items, verdicts, intent_line)
        return verdicts

    @app.post("/v1/moderate", response_model=ModerateReply, responses=DOCUMENTED)
    async def moderate(request: ModerateRequest) -> Response:
        """One verdict for each item, in order."""
        items = [Item(item.text, item.context or "") for item in request.items]
        verdicts = await judge(items, batcher.loaded(), request.intent_line)
        return _json({"results": list(map(api_verdict, items, verdicts))})

    @app.post("/v1/moderations", response_model=ModerationsReply, responses=DOCUMENTED)
    async def moderations(request: ModerationsRequest) -> Response:
        """The same verdicts in the shape of OpenAI's moderation endpoint."""
        items, moderator = request.items(), batcher.loaded()
        verdicts = await judge(items, moderator)
        return _json(moderations_reply(items, verdicts, moderator.policy))

    @app.get("/healthz", responses={503: DOCUMENTED[503]})
    async def health() -> Health:
        """Needs no key."""
        moderator = batcher.loaded()
        return Health(model=moderator.model_name, policy=moderator.policy_name)

    @app.get("/readyz", responses={503: DOCUMENTED[503]})
    async def ready() -> Health:
        """Needs no key. Unless a verdict was just given, it tries the model on a text."""
        await readiness.check()
        return await health()

    app.include_router(feedback_routes(desk))
    app.add_middleware(Guard, keys=keys, max_body_bytes=max_body_bytes)
    app.add_middleware(Metering, routes=frozenset(app.openapi()["paths"]))
    if keys:
        _document_keys(app.openapi())
    return app


async def _refuse(_: Request, error: Exception) -> Response:
    return error_response(error)


def _json(content: Any) -> Response:
    # Skips FastAPI's second validation of replies, which costs as much as the model.
    return Response(msgspec.json.encode(content), media_type="application/json")


def _document_keys(schema: dict[str, Any]) -> None:
    schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in schema["paths"].items():
        if path.startswith(GUARDED_PREFIX):
            for operation in operations.values():
                operation["security"] = [{"key": []}]
