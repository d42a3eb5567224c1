"""Riding out a Postgres that is away, and clients that freeze while they hold its locks."""

import logging
import os
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

import psycopg
import sqlalchemy as sa
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from common.store.database import open_database

log = logging.getLogger(__name__)

# Of SQLSTATE: connection, deadlock or conflict, resources, and an operator's intervention.
_PASSING_CLASSES = ("08", "40", "53", "57")
# Whatever this process's own patience, since others may have less.
PULSE_SECONDS = 1.0

# A transaction that stops nobody is left for ten minutes, after which it hinders vacuuming.
_END_FROZEN = sa.text("""
WITH sessions AS (
  SELECT * FROM pg_stat_activity
  WHERE usename = current_user AND datname = current_database()
    AND application_name LIKE 'pasp pid %'
), silent AS (
  SELECT application_name, now() - max(query_start) AS silence FROM sessions
  GROUP BY 1 HAVING now() - max(query_start) > :patience
), frozen AS MATERIALIZED (
  SELECT pid, application_name FROM sessions JOIN silent USING (application_name)
  WHERE xact_start IS NOT NULL AND wait_event_type = 'Client' AND (
    silence > interval '10 minutes' OR pid IN (
      SELECT unnest(pg_blocking_pids(pid)) FROM pg_stat_activity WHERE wait_event_type = 'Lock'
    )
  )
) SELECT application_name FROM frozen WHERE pg_terminate_backend(pid)
""")


def is_outage(error: BaseException) -> bool:
    """Whether the same statements may succeed later. COPY raises the driver's own errors."""
    cause = error.orig if isinstance(error, DBAPIError) else error
    if isinstance(cause, psycopg.OperationalError):
        return cause.sqlstate is None or cause.sqlstate.startswith(_PASSING_CLASSES)
    return isinstance(error, PoolTimeout) or getattr(error, "connection_invalidated", False)


def end_frozen_transactions(db: Connection, patience_seconds: float) -> list[str]:
    """Those of processes that have had no pulse for so long. Gives the processes' names."""
    return list(db.scalars(_END_FROZEN, {"patience": timedelta(seconds=patience_seconds)}))


@contextmanager
def pulsing(url: str, patience_seconds: float) -> Iterator[Engine]:
    """An engine whose transactions last as long as they need, unless this process freezes.

    All its connections bear one name, under which a thread keeps ending the transactions of
    silent names; that query is the pulse. Postgres's own timeouts cannot tell a frozen client from
    a long import, and do not end one that stops in the middle of a COPY.
    """
    name = f"pasp pid {os.getpid()} {uuid.uuid4().hex[:8]}"
    # The pulse has a pool of its own, since the other may be used up by waiting for a lock.
    engine, own = _named(url, name), _named(url, name)
    stopped = threading.Event()

    def pulse() -> None:
        while not stopped.wait(min(PULSE_SECONDS, patience_seconds / 5)):
            with suppress(DBAPIError), own.connect() as db:
                db.execution_options(isolation_level="AUTOCOMMIT")
                for frozen in end_frozen_transactions(db, patience_seconds):
                    log.warning("Ended a transaction of a frozen process (%s).", frozen)
        own.dispose()

    threading.Thread(target=pulse, daemon=True).start()
    try:
        yield engine
    finally:
        stopped.set()
        engine.dispose()


def _named(url: str, name: str) -> Engine:
    engine = open_database(url)

    @sa.event.listens_for(engine, "do_connect")
    def give_name(_dialect: Any, _record: Any, _arguments: Any, options: dict[str, Any]) -> None:
        options["application_name"] = name

    return engine
