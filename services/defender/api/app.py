"""The moderation API's routes."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from common.domain.verdict import Item
from services.defender.api.batching import Batcher
from services.defender.api.errors import DOCUMENTED, error_response
from services.defender.api.guard import GUARDED_PREFIX, Guard
from services.defender.api.openai_shape import (
    ModerationsReply,
    ModerationsRequest,
    moderations_reply,
)
from services.defender.api.shapes import ModerateReply, ModerateRequest, api_verdict


class Health(BaseModel):
    model: str
    policy: str


def create_app(batcher: Batcher, keys: Sequence[str], max_body_bytes: int) -> FastAPI:
    # The page's scripts are served from here, as an intranet reaches no CDN.
    app: FastAPI = FastAPIOffline(title="pasp", version=version("pasp"), redoc_url=None)
    app.add_middleware(Guard, keys=keys, max_body_bytes=max_body_bytes)
    for kind in (HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _refuse)

    @app.post("/v1/moderate", response_model=ModerateReply, responses=DOCUMENTED)
    async def moderate(request: ModerateRequest) -> Response:
        """One verdict for each item, in order."""
        items = [Item(item.text, item.context or "") for item in request.items]
        verdicts = await batcher.moderate(items, batcher.loaded().answering(request.intent_line))
        return _json({"results": list(map(api_verdict, items, verdicts))})

    @app.post("/v1/moderations", response_model=ModerationsReply, responses=DOCUMENTED)
    async def moderations(request: ModerationsRequest) -> Response:
        """The same verdicts in the shape of OpenAI's moderation endpoint."""
        items, moderator = request.items(), batcher.loaded()
        verdicts = await batcher.moderate(items, moderator)
        return _json(moderations_reply(items, verdicts, moderator.policy))

    @app.get("/healthz", responses={503: DOCUMENTED[503]})
    async def health() -> Health:
        """Needs no key."""
        moderator = batcher.loaded()
        return Health(model=moderator.model_name, policy=moderator.policy_name)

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
            operations["post"]["security"] = [{"key": []}]
