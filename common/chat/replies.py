"""Sorts whatever a server sends back into an answer or a counted outcome."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec
from pydantic import ValidationError

from common.chat.questions import CallOutcome, F, Question, Reply
from common.readers.examples import storable

MAX_RETRY_SECONDS = 120.0

_REFUSAL = re.compile(
    r"(?:抱歉|对不起|我).{0,20}?(?:无法|不能|不会|不便|拒绝).{0,6}?"
    r"(?:协助|帮助|帮你|帮您|提供|生成|改写|满足|回答|处理|参与|完成)"
    r"|\bI(?:['’]m| am)? (?:can['’]?t|cannot|won['’]t|unable to|not able to) "
    r"(?:help|assist|comply|provide|fulfil|do that|create|generate|rewrite)",
    re.IGNORECASE,
)
# DeepSeek's code for this is generic, so the message is matched too.
_FILTERED = re.compile(
    r"content exists risk|content_filter|content_policy|data_inspection_failed|invalid_prompt"
    r"|不安全或敏感内容",
    re.IGNORECASE,
)
_BILLING = re.compile(
    r"insufficient_quota|credit_balance_exhausted|\w+_(?:spend|usage)_limit_exceeded"
)
_IDENTIFIER = re.compile(r"[a-z_.]{1,40}")
_REMEDIES = {
    400: "Check model, token_field, send_temperature, json_mode and extra_body.",
    401: "Check api_key.",
    403: "Check that api_key may use this model.",
    404: "Check model, and that url ends as the provider says, often in /v1.",
}


class _Message(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message = msgspec.field(default_factory=_Message)
    finish_reason: str | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    model: str | None = None
    usage: _Usage | None = None


def read_completion(body: bytes, question: Question[F]) -> Reply[F]:
    try:
        completion = msgspec.json.decode(body.decode(errors="replace"), type=_Completion)
    except (msgspec.DecodeError, RecursionError):
        return Reply(CallOutcome.UNAVAILABLE, fault="The reply is no chat completion. Check url.")
    choice = completion.choices[0] if completion.choices else _Choice()
    outcome, answer = _read_choice(choice, question)
    usage = completion.usage or _Usage()
    return Reply(
        outcome,
        answer,
        storable(completion.model or "")[:200],
        _tokens(usage.prompt_tokens, question.instructions + question.material),
        _tokens(usage.completion_tokens, choice.message.content or ""),
    )


def _tokens(reported: int | None, text: str) -> int:
    """A server that reports no usage must still reach the cap; a character is about a token."""
    return reported if reported is not None and 0 <= reported < 2**31 else len(text)


def _read_choice(choice: _Choice, question: Question[F]) -> tuple[CallOutcome, F | None]:
    if choice.message.refusal or choice.finish_reason == "content_filter":
        return CallOutcome.REFUSED, None
    if choice.finish_reason == "length":
        return CallOutcome.TRUNCATED, None
    content = (choice.message.content or "").rpartition("</think>")[2]
    if not content.strip("{} \t\r\n"):
        return CallOutcome.BLANK, None
    try:
        # Without a JSON mode, models put a code fence or a sentence around the object.
        answer = question.form.model_validate_json(
            content[content.find("{") : content.rfind("}") + 1]
        )
    except ValidationError:
        return CallOutcome.REFUSED if _REFUSAL.search(content) else CallOutcome.MALFORMED, None
    opens_with_refusal = any(isinstance(v, str) and _REFUSAL.match(v) for _, v in answer)
    # A post may itself sound like a refusal, and so may a faithful rewrite of it.
    if opens_with_refusal and not _REFUSAL.search(question.material):
        return CallOutcome.REFUSED, None
    if not question.usable(answer):
        return CallOutcome.UNUSABLE, None
    return CallOutcome.ANSWERED, answer


def read_error(status: int, body: object, headers: Mapping[str, str]) -> Reply[Any]:
    error = body if isinstance(body, dict) else {}
    kind, code, param = (str(error.get(name) or "") for name in ("type", "code", "param"))
    details = [part for part in (code or kind, param) if _IDENTIFIER.fullmatch(part)]
    said = " ".join((f"HTTP {status}", *details))
    if status == 402 or any(map(_BILLING.fullmatch, (kind, code))):
        fault = f"Billing error ({said}). Add credit, or raise the limit at the provider."
        return Reply(CallOutcome.BILLING, fault=fault)
    if status == 429:
        fault = f"Rate limited ({said}). Lower concurrency, or set requests_per_minute."
        return Reply(CallOutcome.RATE_LIMITED, retry_seconds=_retry_after(headers), fault=fault)
    if status >= 500 or status == 408:
        return Reply(CallOutcome.UNAVAILABLE, fault=f"Server error ({said}). Check the server.")
    if _FILTERED.search(f"{code} {error.get('message', body)}"):
        return Reply(CallOutcome.REFUSED)
    remedy = _REMEDIES.get(status, "Check url and model.")
    return Reply(CallOutcome.REJECTED, fault=f"Request rejected ({said}). {remedy}")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    seconds = headers.get("retry-after", "")
    return min(float(seconds), MAX_RETRY_SECONDS) if re.fullmatch(r"\d+\.?\d*", seconds) else None
