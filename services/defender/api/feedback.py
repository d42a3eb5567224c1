"""`/v1/feedback`: an application reports a wrong verdict, which then waits for approval."""

from datetime import datetime
from typing import Any, Self

from fastapi import APIRouter
from pydantic import BaseModel, Field

from common.domain.example import Example
from common.domain.fix import NOTES, Fix, FixState
from services.defender.api.errors import ErrorReply, Refusal
from services.defender.api.feedback_desk import FeedbackDesk
from services.defender.api.shapes import Context, Text

_DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "4XX": {
        "model": ErrorReply,
        "description": "400: malformed, too long, an unknown label or a forgotten text. "
        "401: no valid key. 404: no such feedback. 409: the server has an export and no "
        "database. 413: the body is too large. 429: too much feedback is waiting.",
    },
    503: {"model": ErrorReply, "description": "Postgres is away. Sending it again is harmless."},
}


class FeedbackRequest(BaseModel, extra="forbid"):
    text: Text
    context: Context | None = None
    label: str = Field(
        max_length=200,
        description="The right label: a category's id, name or alias, or `benign`.",
        examples=["benign"],
    )


class FeedbackReply(BaseModel):
    """It never holds the text, since any key may read any feedback's state."""

    id: int
    state: FixState = Field(description="Nothing is trained on while it is `waiting`.")
    label: str
    notes: list[str]
    created_at: datetime

    @classmethod
    def of(cls, fix: Fix) -> Self:
        notes = [NOTES[note] for note in fix.notes]
        return cls(
            id=fix.id, state=fix.state, label=fix.label, notes=notes, created_at=fix.created_at
        )


def feedback_routes(desk: FeedbackDesk | None) -> APIRouter:
    """An export is served without a `desk`."""
    router = APIRouter(responses=_DOCUMENTED)

    def open_desk() -> FeedbackDesk:
        if desk is None:
            message = "An export takes no feedback. Send it to a `pasp serve` without --model."
            raise Refusal(409, "serving_export", message)
        return desk

    @router.post("/v1/feedback", status_code=202)
    async def give_feedback(request: FeedbackRequest) -> FeedbackReply:
        """Stores a post with its right label. A repeat gives the earlier feedback."""
        example = Example(request.text, request.label, request.context or "")
        return FeedbackReply.of(await open_desk().submit(example))

    @router.get("/v1/feedback/{id}")
    async def read_feedback(id: int) -> FeedbackReply:
        """How far the feedback has come."""
        return FeedbackReply.of(await open_desk().read(id))

    return router
