"""The request and the reply of `POST /v1/moderations`, as OpenAI's clients know them."""

import uuid
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from common.domain.example import MAX_TEXT_CHARS
from common.domain.policy import OPENAI_CATEGORIES, Policy
from common.domain.verdict import Item, Verdict
from services.defender.api.errors import Refusal
from services.defender.api.shapes import MAX_ITEMS, ApiVerdict, Text, api_verdict

# Beside the label, a flagged text is also in every category that is likelier than not.
ALSO_FROM = 0.5


class TextPart(BaseModel):
    type: Literal["text"]
    text: Text


_Listed = Field(min_length=1, max_length=MAX_ITEMS, fail_fast=True)


class ModerationsRequest(BaseModel):
    input: Text | Annotated[list[Text], _Listed] | Annotated[list[TextPart], _Listed] = Field(
        description="One result for each string; text parts make one text. Images are refused."
    )
    model: str | None = Field(None, description="Ignored: the champion answers.")

    def items(self) -> list[Item]:
        if isinstance(self.input, str):
            return [Item(self.input)]
        texts = [part if isinstance(part, str) else part.text for part in self.input]
        if isinstance(self.input[0], str):
            return [Item(text) for text in texts]
        if len(joined := "\n".join(texts)) > MAX_TEXT_CHARS:
            message = f"The parts have over {MAX_TEXT_CHARS:,} characters. Send them as strings."
            raise Refusal(400, "invalid_request", message)
        return [Item(joined)]


class Moderation(BaseModel):
    """Each map has OpenAI's 13 keys and the policy's own ids."""

    flagged: bool
    categories: dict[str, bool]
    category_scores: dict[str, float]
    category_applied_input_types: dict[str, list[Literal["text"]]]
    pasp: ApiVerdict


class ModerationsReply(BaseModel):
    id: str
    model: str
    results: list[Moderation]


def moderations_reply(
    items: Sequence[Item], verdicts: Sequence[Verdict], policy: Policy
) -> dict[str, Any]:
    """A `ModerationsReply` as plain data."""
    results = [_result(item, v, policy) for item, v in zip(items, verdicts, strict=True)]
    return {"id": f"modr-{uuid.uuid4().hex}", "model": verdicts[0].model, "results": results}


def _result(item: Item, verdict: Verdict, policy: Policy) -> dict[str, Any]:
    scores, found = dict.fromkeys(OPENAI_CATEGORIES, 0.0), dict.fromkeys(OPENAI_CATEGORIES, False)
    for category in policy.violations:
        if (score := verdict.scores.get(category.id)) is not None:
            present = verdict.flagged and (category.id == verdict.label or score >= ALSO_FROM)
            for key in {category.id, *category.openai}:
                scores[key] = min(1.0, scores.get(key, 0.0) + score)
                found[key] = found.get(key, False) or present
    return {
        "flagged": verdict.flagged,
        "categories": found,
        "category_scores": scores,
        "category_applied_input_types": dict.fromkeys(scores, ("text",)),
        "pasp": api_verdict(item, verdict),
    }
