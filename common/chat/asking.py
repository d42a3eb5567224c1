"""Asks one endpoint many questions at once. This is the only layer that retries."""

import hashlib
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import timedelta
from typing import Any

from sqlalchemy import Engine

from common.chat.client import Client, request_options
from common.chat.ledger import Ledger
from common.chat.questions import PROBE, CallOutcome, F, Question, Reply
from common.chat.settings import RoleSettings

BACKOFF_SECONDS = 1.0
OUTAGE_PAUSE_SECONDS = 30
BILLING_PAUSE_SECONDS = 300
SCORES_KEPT = timedelta(days=30)
# Samples and failures are kept only for a job that is run again, at the latest after a daily cap.
OTHERS_KEPT = timedelta(days=2)

# The model replied, and may do better next time.
_SLIPS = (CallOutcome.BLANK, CallOutcome.MALFORMED, CallOutcome.UNUSABLE)
# The model replied, and asking again would only cost more.
_FINAL = (CallOutcome.ANSWERED, CallOutcome.REFUSED, CallOutcome.TRUNCATED)


class Chat:
    """The endpoint called `name` among those of `role`."""

    def __init__(self, engine: Engine, name: str, role: RoleSettings) -> None:
        self.endpoint = role.by_name[name]
        self._client, self._ledger = Client(self.endpoint), Ledger(engine, name, role)
        self._callers = ThreadPoolExecutor(self.endpoint.calls_per_replica, name)

    def ask(self, questions: Sequence[Question[F]]) -> list[F | None]:
        """None where there is no usable answer.

        Raises Postponed if the endpoint is paused. Each answer is stored as it arrives, so the
        same questions can then be asked again at no cost for those already answered.
        """
        if not questions:
            return []
        keys = [self._key(question) for question in questions]
        distinct = dict(zip(keys, questions, strict=True))
        answers = {
            key: None if stored is None else distinct[key].form.model_validate_json(stored)
            for key, stored in self._ledger.recall(distinct).items()
        }
        calls = {
            key: self._callers.submit(self._answer, key, question)
            for key, question in distinct.items()
            if key not in answers
        }
        wait(calls.values())
        answers |= {key: call.result() for key, call in calls.items()}
        return [answers[key] for key in keys]

    def close(self) -> None:
        self._callers.shutdown(cancel_futures=True)
        self._client.close()

    def _key(self, question: Question[Any]) -> bytes:
        asked = (question.instructions, question.data, question.draw)
        whole = (self.endpoint.url, request_options(self.endpoint, question), asked)
        return hashlib.sha256(json.dumps(whole, sort_keys=True, default=str).encode()).digest()

    def _answer(self, key: bytes, question: Question[F]) -> F | None:
        for tried in range(self.endpoint.retries + 1):
            last = tried == self.endpoint.retries
            reply = self._call(question, key, last=last)
            if reply.outcome in _FINAL or (last and reply.outcome in _SLIPS):
                return reply.answer
            if last or reply.outcome is CallOutcome.REJECTED:
                break
            if reply.outcome in (CallOutcome.RATE_LIMITED, CallOutcome.UNAVAILABLE):
                self._ledger.back_off(reply.retry_seconds or BACKOFF_SECONDS * 2**tried)
        # Either this text or the endpoint is at fault. If it is the endpoint, no item may be
        # given up; if it is the text, the job must not wait for ever.
        check = reply if reply.outcome is CallOutcome.RATE_LIMITED else self._call(PROBE)
        if check.fault:
            raise self._ledger.pause(check.fault, check.retry_seconds or OUTAGE_PAUSE_SECONDS)
        return None

    def _call(
        self, question: Question[F], key: bytes | None = None, *, last: bool = False
    ) -> Reply[F]:
        call_id = self._ledger.admit(question)
        reply: Reply[F] = Reply(CallOutcome.UNAVAILABLE)
        try:
            reply = self._client.call(question)
        finally:
            concluded = reply.outcome in _FINAL or (last and reply.outcome in _SLIPS)
            kept = SCORES_KEPT if reply.answer and question.draw is None else OTHERS_KEPT
            self._ledger.settle(call_id, reply, (key, kept) if key and concluded else None)
        if reply.outcome is CallOutcome.BILLING:
            raise self._ledger.pause(reply.fault, BILLING_PAUSE_SECONDS)
        return reply
