"""The request and the reply of `POST /v1/moderate`."""

from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from pydantic import BaseModel, BeforeValidator, Field

from common.domain.example import MAX_CONTEXT_CHARS, MAX_TEXT_CHARS
from common.domain.verdict import Evidence, Item, Verdict
from common.readers.decoding import without_surrogates

MAX_ITEMS = 1024


def _encodable(value: Any) -> Any:
    # One unit for another, so that offsets hold in both code points and UTF-16.
    return without_surrogates(value) if isinstance(value, str) else value


Text = Annotated[str, Field(max_length=MAX_TEXT_CHARS), BeforeValidator(_encodable)]
Context = Annotated[str, Field(max_length=MAX_CONTEXT_CHARS), BeforeValidator(_encodable)]


class RequestItem(BaseModel, extra="forbid"):
    text: Text
    context: Context | None = Field(
        None, description="A listing's title or earlier turns, judged together with the text."
    )


class ModerateRequest(BaseModel, extra="forbid"):
    items: list[RequestItem] = Field(max_length=MAX_ITEMS, fail_fast=True)
    intent_line: bool | None = Field(
        None,
        strict=True,
        description="False is faster with a vision-language defender, which then gives its "
        "verdict without first writing the intent. Unset, the server's setting applies.",
    )


@dataclass(frozen=True, slots=True)
class ApiEvidence(Evidence):
    """`start` and `end` count code points; the UTF-16 pair suits Java and JavaScript."""

    start_utf16: int
    end_utf16: int


@dataclass(frozen=True, slots=True)
class ApiVerdict(Verdict):
    """`scores` has one calibrated probability for each enabled violation."""

    evidence: tuple[ApiEvidence, ...]
    context_evidence: tuple[ApiEvidence, ...]


class ModerateReply(BaseModel):
    results: list[ApiVerdict]


def api_verdict(item: Item, verdict: Verdict) -> dict[str, Any]:
    """An `ApiVerdict` as plain data."""
    fields: dict[str, Any] = msgspec.to_builtins(verdict)
    for text, spans in ((item.text, "evidence"), (item.context, "context_evidence")):
        for span in fields[spans]:
            for edge in ("start", "end"):
                span[f"{edge}_utf16"] = len(text[: span[edge]].encode("utf-16-le")) // 2
    return fields
