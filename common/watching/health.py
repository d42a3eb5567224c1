"""Whether this replica is alive and ready. It reports that to Postgres, and exits when stuck."""

import logging
import os
import socket
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from sqlalchemy import Engine
from sqlalchemy.exc import SQLAlchemyError

from common.liveness import Pulse, touch_alive_file
from common.store.replicas import (
    ABSENT_SECONDS,
    REPORT_SECONDS,
    Replica,
    remove_absent_replicas,
    remove_replica,
    report_replica,
)

log = logging.getLogger(__name__)

# The busy share is over this many reports: long enough to span a version, short enough to follow.
BUSY_REPORTS = 10
# Between failing its probe and exiting, so that whoever watches sees why.
EXIT_SECONDS = 30


class Health:
    def __init__(
        self,
        service: str,
        pulse: Pulse,
        stuck_seconds: float,
        engine: Engine | None,
        hears_broker: Callable[[], bool] = lambda: True,
    ) -> None:
        self.service, self._pulse, self._stuck_seconds = service, pulse, stuck_seconds
        self._engine, self._hears_broker = engine, hears_broker
        # The API answers from the release in hand, whatever becomes of Postgres.
        self._needs_postgres = service != "api"
        self._id = uuid.uuid4().hex
        self._worked = deque([(time.monotonic(), pulse.worked_seconds())], BUSY_REPORTS + 1)
        self._broker_answered = False
        # The first and the last report of the current unbroken series.
        self._reported: tuple[float, float] | None = None

    def why_dead(self) -> str | None:
        silent = self._silent_seconds()
        return f"No progress for {silent:.0f} s." if silent > self._stuck_seconds else None

    def why_unready(self) -> str | None:
        if self._needs_postgres and not self._reporting_seconds():
            return "Postgres is away."
        return self._why_not_working()

    def report(self, address: str) -> None:
        self._broker_answered = self._hears_broker()
        if self._engine is None:
            return
        place = (self._id, self.service, socket.gethostname(), os.getpid(), address)
        replica = Replica(*place, self._pulse.slots, self._busy(), not self._why_not_working())
        began = time.monotonic()
        try:
            with self._engine.connect() as db:
                # In a transaction, a process that froze here would keep rows locked.
                db.execution_options(isolation_level="AUTOCOMMIT")
                report_replica(db, replica)
                remove_absent_replicas(db)
        except SQLAlchemyError:
            self._reported = None
        else:
            unbroken = self._reported if self._reporting_seconds() else None
            self._reported = (unbroken[0] if unbroken else began, time.monotonic())

    def keep_reporting(self, address: str, stopped: threading.Event) -> None:
        while not stopped.is_set():
            self.report(address)
            # Soon at first, since the loop counts a replica only once it is ready.
            stopped.wait(REPORT_SECONDS if self._pulse.started else REPORT_SECONDS / 10)
        if self._engine and self._reported:
            with suppress(SQLAlchemyError), self._engine.begin() as db:  # else it runs out
                remove_replica(db, self._id)

    def keep_guard(self, stopped: threading.Event) -> None:
        """A stuck process holds its job or its lead for ever, and Docker would only mark it."""
        while not stopped.wait(REPORT_SECONDS):
            if self._silent_seconds() > self._stuck_seconds + EXIT_SECONDS:
                log.critical("Stopping, to be restarted. %s", self.why_dead())
                os._exit(1)
            if self._pulse.started and not self.why_dead():
                touch_alive_file()

    def _why_not_working(self) -> str | None:
        if not self._pulse.started:
            return "Starting."
        return self.why_dead() or (None if self._broker_answered else "Redis is away.")

    def _silent_seconds(self) -> float:
        """Time spent waiting for Postgres does not count: a restart would not end that."""
        silent = self._pulse.silent_seconds()
        return min(silent, self._reporting_seconds()) if self._needs_postgres else silent

    def _reporting_seconds(self) -> float:
        """For how long Postgres has been answering; 0 if it is not."""
        reported, now = self._reported, time.monotonic()
        return now - reported[0] if reported and now - reported[1] < ABSENT_SECONDS else 0.0

    def _busy(self) -> float:
        self._worked.append((time.monotonic(), self._pulse.worked_seconds()))
        (began, before), (now, after) = self._worked[0], self._worked[-1]
        share = (after - before) / (max(now - began, REPORT_SECONDS) * self._pulse.slots)
        return round(min(1.0, max(0.0, share)), 3)
