"""Asks each configured endpoint one harmless question. Needs no database."""

from contextlib import closing

from common.chat.questions import PROBE, CallOutcome
from common.chat.settings import Endpoint
from common.config import Config
from common.errors import PaspError

MAX_WAIT_SECONDS = 30.0

_REMEDIES = {
    CallOutcome.TRUNCATED: "Raise output_tokens, or turn thinking off in extra_body.",
    CallOutcome.REFUSED: "Choose another model.",
}


def check_endpoints(config: Config) -> list[tuple[str, bool, str]]:
    """(name, ok, message) for each endpoint; empty if there is none."""
    endpoints = {**config.attacker.by_name, **config.judge.by_name}
    return [(name, *_check(endpoint)) for name, endpoint in endpoints.items()]


def _check(endpoint: Endpoint) -> tuple[bool, str]:
    try:
        from common.chat.client import Client
    except PaspError as error:
        return False, str(error)
    wait = min(endpoint.timeout_seconds, MAX_WAIT_SECONDS)
    with closing(Client(endpoint.model_copy(update={"timeout_seconds": wait}))) as client:
        reply = client.call(PROBE)
    if reply.outcome is CallOutcome.ANSWERED:
        return True, f"{endpoint.url} answers as {reply.model or endpoint.model}."
    remedy = _REMEDIES.get(reply.outcome, 'Try json_mode = "schema", or a larger model.')
    return False, reply.fault or f"The reply to a test question was {reply.outcome}. {remedy}"
