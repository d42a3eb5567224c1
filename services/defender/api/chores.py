"""Work that needs Postgres. It runs in threads of its own, for which no verdict ever waits."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from common.errors import describe

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 5
_TIME_LIMITS = sa.select(
    *(
        sa.func.set_config(limit, f"{PATIENCE_SECONDS}s", True)
        for limit in ("statement_timeout", "idle_in_transaction_session_timeout")
    )
)


@contextmanager
def brief_transaction(engine: Engine) -> Iterator[Connection]:
    """Postgres ends it if it stalls, so that a frozen replica keeps no lock from the others."""
    with engine.begin() as db:
        db.execute(_TIME_LIMITS)
        yield db


class Chore:
    """Repeats a step, whatever it raises. Each new fault is logged once."""

    def __init__(self, purpose: str, step: Callable[[], object], pause_seconds: float) -> None:
        self._purpose, self._step, self._pause_seconds = purpose, step, pause_seconds
        self._fault: str | None = None
        self._stopped = threading.Event()
        self._last_step: Callable[[], object] = lambda: None
        # A daemon, since a frozen server may hold it for ever.
        self._thread = threading.Thread(target=self._repeat, name=purpose, daemon=True)
        self.tried = threading.Event()

    def start(self) -> None:
        self._thread.start()

    def stop(self, last_step: Callable[[], object] = lambda: None, wait_seconds: float = 0) -> None:
        self._last_step = last_step
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join(wait_seconds)

    def attempt(self, step: Callable[[], object]) -> None:
        fault = None
        try:
            step()
        except DBAPIError:
            fault = "Postgres is away or not set up"
        except Exception as error:
            fault = describe(error)
        if fault and fault != self._fault:
            log.warning("Cannot %s: %s", self._purpose, fault)
        self._fault = fault

    def _repeat(self) -> None:
        while not self._stopped.is_set():
            self.attempt(self._step)
            self.tried.set()
            self._stopped.wait(self._pause_seconds)
        self.attempt(self._last_step)
