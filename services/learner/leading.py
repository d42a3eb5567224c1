"""Which learner leads. The others stand by, and one takes over when the lease runs out."""

import logging
import threading
import uuid
from contextlib import suppress
from datetime import timedelta
from typing import Self

import sqlalchemy as sa
from sqlalchemy import Connection, Engine
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from common.store.tables import leaders

log = logging.getLogger(__name__)

_SERVICE = "learner"
_CLAIMS_PER_LEASE = 15


class Lease:
    """As a context manager, it keeps claiming from a thread, however long a step takes."""

    def __init__(self, engine: Engine, seconds: float) -> None:
        self._engine, self._seconds = engine, seconds
        self._name = uuid.uuid4().hex
        self._ours = (leaders.c.service == _SERVICE) & (leaders.c.holder == self._name)
        self._held: bool | None = None
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._keep_claiming, daemon=True)

    @property
    def held(self) -> bool:
        """As of the last claim. Whatever must be certain asks `confirm`."""
        return bool(self._held)

    def claim(self) -> bool:
        """Renews the lease if it is ours, and takes it if it is free or has run out."""
        until = sa.func.now() + timedelta(seconds=self._seconds)
        row = {"service": _SERVICE, "holder": self._name, "leased_until": until}
        open_to_us = self._ours | (leaders.c.leased_until < sa.func.now())
        upsert = insert(leaders).values(row)
        upsert = upsert.on_conflict_do_update(
            index_elements=["service"], set_=row, where=open_to_us
        )
        with self._engine.connect() as db:
            # In a transaction, a process that froze here would keep the row locked.
            db.execution_options(isolation_level="AUTOCOMMIT")
            held = db.execute(upsert.returning(leaders.c.holder)).first() is not None
        if held != self._held:
            log.info("This learner leads." if held else "Another learner leads; standing by.")
        self._held = held
        return held

    def confirm(self, db: Connection) -> bool:
        return bool(db.scalar(sa.select(sa.exists().where(self._ours))))

    def __enter__(self) -> Self:
        self.claim()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._thread.join()
        self._held = False
        with suppress(DBAPIError, PoolTimeout), self._engine.begin() as db:  # else it runs out
            db.execute(sa.delete(leaders).where(self._ours))

    def _keep_claiming(self) -> None:
        while not self._stopped.wait(self._seconds / _CLAIMS_PER_LEASE):
            # Postgres is away; `confirm` guards publishing meanwhile.
            with suppress(DBAPIError, PoolTimeout):
                self.claim()
