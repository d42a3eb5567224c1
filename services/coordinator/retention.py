"""Keeps the database and the model files bounded, beside the coordinator's ticks."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import sqlalchemy as sa
from sqlalchemy import Engine

from common.config import Config
from common.errors import describe
from common.store.database import try_lock
from common.store.locks import ERASURE_LOCK
from common.store.model_files import ModelFiles
from common.store.outages import is_outage
from services.coordinator.expiry import BATCH_ROWS, Rule, rules
from services.coordinator.orphans import remove_orphans
from services.coordinator.pruning import prune_versions

log = logging.getLogger(__name__)

# After this long at one table, the others get their turn.
TURN_SECONDS = 5
ORPHAN_SWEEP_SECONDS = 300


class Retention:
    def __init__(self, config: Config, engine: Engine) -> None:
        self._config, self._engine, self._rules = config, engine, rules(config)
        self._next_orphan_sweep = 0.0

    def sweep(self) -> bool:
        """False if a step failed. The others are still taken, unless Postgres is away."""
        steps: list[tuple[str, Callable[[], object]]] = [("model files", self._prune_files)]
        steps += [(rule.table.name, partial(self._apply, rule)) for rule in self._rules]
        whole = True
        for name, step in steps:
            try:
                step()
            except Exception as error:
                log.warning("Retention could not delete old %s: %s", name, describe(error))
                if is_outage(error):
                    return False
                whole = False
        return whole

    def _prune_files(self) -> None:
        files = ModelFiles(self._config)
        prune_versions(self._engine, files, self._config.retention.champions)
        if time.monotonic() >= self._next_orphan_sweep:
            self._next_orphan_sweep = time.monotonic() + ORPHAN_SWEEP_SECONDS
            remove_orphans(self._engine, files, self._config.retention.orphan_minutes)

    def _apply(self, rule: Rule) -> None:
        deadline = time.monotonic() + TURN_SECONDS
        while time.monotonic() < deadline:
            with self._engine.begin() as db:
                if not (try_lock(db, "retention") and try_lock(db, ERASURE_LOCK, shared=True)):
                    return
                # A batch that is lost in a crash is only deleted again.
                db.execute(sa.text("SET LOCAL synchronous_commit = off"))
                if rule.delete(db) < BATCH_ROWS:
                    return


@contextmanager
def retaining(config: Config, engine: Engine) -> Iterator[None]:
    """Sweeps in a thread, so that neither a backlog nor a slow store holds a tick up."""
    retention, stopped = Retention(config, engine), threading.Event()

    def sweep_until_stopped() -> None:
        while not stopped.wait(config.retention.sweep_seconds):
            retention.sweep()

    if config.retention.enabled:
        threading.Thread(target=sweep_until_stopped, name="retention", daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
