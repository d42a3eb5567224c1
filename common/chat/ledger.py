"""Lets calls through within an endpoint's limits and its role's cap, and records each."""

import logging
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, Engine

from common.chat.questions import CallOutcome, Question, Reply
from common.chat.settings import RoleSettings
from common.jobs.tasks import Postponed
from common.store import endpoint_limits as limits
from common.store.chat_answers import keep_answer, stored_answers
from common.store.usage import add_usage, role_of, spent_today

log = logging.getLogger(__name__)

POLL_SECONDS = 0.05
LEASE_MARGIN_SECONDS = 10
# Not until midnight, so that a raised cap takes effect.
CAP_PAUSE_SECONDS = 60
# Hundreds of calling threads must not take the connections that leases are renewed on.
_CONNECTIONS = threading.Semaphore(3)


class Ledger:
    def __init__(self, engine: Engine, name: str, role: RoleSettings) -> None:
        self._engine, self._name, self._role = engine, name, role
        self._endpoint = role.by_name[name]
        self._first_in_line = threading.Lock()

    def recall(self, keys: Collection[bytes]) -> dict[bytes, str | None]:
        with self._transaction() as db:
            if found := stored_answers(db, keys):
                add_usage(db, self._name, CallOutcome.CACHED, calls=len(found))
        return found

    def admit(self, question: Question[Any]) -> int:
        """Waits for a turn and returns the call's id. Raises Postponed during a pause."""
        endpoint, gap = self._endpoint, self._gap_seconds(question)
        lease = endpoint.timeout_seconds + LEASE_MARGIN_SECONDS
        with self._first_in_line:
            while True:
                with self._transaction() as db:
                    state = limits.lock_endpoint(db, self._name)
                    if state.pause_reason:
                        raise self._postponed(state.pause_reason, state.pause_seconds)
                    capped = self._cap_reached(db)
                    if not (capped or state.seconds_to_next_call) and (
                        call := limits.begin_call(db, self._name, endpoint.concurrency, lease, gap)
                    ):
                        return call
                if capped:
                    raise self.pause(capped, CAP_PAUSE_SECONDS)
                time.sleep(state.seconds_to_next_call or POLL_SECONDS)

    def settle(self, call_id: int, reply: Reply[Any], keep: tuple[bytes, timedelta] | None) -> None:
        """`keep` is the key to store the answer under, and for how long."""
        with self._transaction() as db:
            limits.end_call(db, call_id)
            if keep:
                keep_answer(db, keep[0], reply.answer and reply.answer.model_dump_json(), keep[1])
            add_usage(
                db,
                self._name,
                reply.outcome,
                model=reply.model,
                input_tokens=reply.input_tokens,
                output_tokens=reply.output_tokens,
                cost=self._endpoint.cost(reply.input_tokens, reply.output_tokens),
            )

    def back_off(self, seconds: float) -> None:
        with self._transaction() as db:
            limits.delay_calls(db, self._name, seconds)

    def pause(self, reason: str, seconds: float) -> Postponed:
        """Stops every replica's calls, and returns what to raise."""
        with self._transaction() as db:
            limits.pause_endpoint(db, self._name, seconds, reason)
        postponed = self._postponed(reason, seconds)
        log.warning("%s", postponed)
        return postponed

    def _postponed(self, reason: str, seconds: float) -> Postponed:
        return Postponed(f"{self._name} is paused. {reason}", seconds)

    def _cap_reached(self, db: Connection) -> str | None:
        if not (self._role.daily_tokens or self._role.daily_cost):
            return None
        role = role_of(self._name)
        for setting, spent in zip(
            ("daily_tokens", "daily_cost"), spent_today(db, role), strict=True
        ):
            if (cap := getattr(self._role, setting)) and spent >= cap:
                return f"The cap of {cap:,} is used up until 00:00 UTC. Raise {role}.{setting}."
        return None

    def _gap_seconds(self, question: Question[Any]) -> float:
        """The pause before the next call. Providers, too, count the most that a call may use."""
        endpoint = self._endpoint
        gap = 60 / endpoint.requests_per_minute if endpoint.requests_per_minute else 0
        if endpoint.tokens_per_minute:
            tokens = len(question.instructions + question.material)
            tokens += endpoint.output_tokens or question.output_tokens
            gap = max(gap, 60 * tokens / endpoint.tokens_per_minute)
        return gap

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        with _CONNECTIONS, self._engine.begin() as db:
            yield db
