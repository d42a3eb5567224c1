"""The coordinator's process. Replicas take turns through a lock, so each tick happens once."""

import logging
import time

from sqlalchemy import Connection, Engine

from common.config import Config
from common.domain.lineage import Phase, Run
from common.errors import PaspError
from common.jobs.broker import Broker
from common.jobs.leases import add_jobs
from common.jobs.polling import poll
from common.jobs.tasks import Job
from common.store.database import lock
from common.store.locks import COORDINATOR_LOCK
from common.store.runs import active_run, current_pause, newest_run, update_run
from services.coordinator.feeding import Feeder, reference_jobs
from services.coordinator.fix_rounds import advance_fixes
from services.coordinator.phases import RunStep
from services.coordinator.planning import inputs_stamp, start_run
from services.coordinator.retention import retaining
from services.coordinator.sweeper import resend_overdue

log = logging.getLogger(__name__)

TICK_SECONDS = 0.2
SWEEP_SECONDS = 1.0
# The least time between the starts of two endless runs, in case they keep failing.
RESTART_SECONDS = 5.0


class Coordinator:
    def __init__(self, config: Config, engine: Engine, broker: Broker) -> None:
        self._config, self._engine, self._broker = config, engine, broker
        self._feeder = Feeder(config)
        self._next_sweep = self._next_start = 0.0
        self._checked_config = False

    def tick(self) -> bool:
        with self._engine.begin() as db:
            lock(db, COORDINATOR_LOCK)
            inputs = inputs_stamp(db)
            run = self._current_run(db, inputs)
            fixing = advance_fixes(db, self._config)
            tickets = add_jobs(db, fixing + (self._advance(db, run, inputs) if run else []))
        self._broker.send(tickets)
        if time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + SWEEP_SECONDS
            resend_overdue(self._engine, self._broker, self._config.jobs)
        return False

    def _current_run(self, db: Connection, inputs: str) -> Run | None:
        run, settings = active_run(db), self._config.coordinator
        # New rows, a new policy or a new configuration may each call for a new lineage.
        outdated = run and run.endless and (run.inputs != inputs or not self._checked_config)
        if settings.endless and (run is None or outdated) and time.monotonic() >= self._next_start:
            self._next_start, self._checked_config = time.monotonic() + RESTART_SECONDS, True
            try:
                return start_run(db, self._config, settings.gate_minutes, endless=True)
            except PaspError as error:
                log.error("%s", error)
                if run is None and (last := newest_run(db)):
                    update_run(db, last.id, note=str(error))  # for `pasp status`
        return run

    def _advance(self, db: Connection, run: Run, inputs: str) -> list[Job]:
        try:
            step = RunStep(db, self._config, run)
            references = [] if current_pause(db) else reference_jobs(db, self._config)
            return references + step.take(self._feeder, inputs)
        except PaspError as error:
            log.error("Run %d failed: %s", run.id, error)
            update_run(db, run.id, phase=Phase.FAILED, note=str(error))
            return []


def serve(config: Config, engine: Engine, broker: Broker) -> None:
    with retaining(config, engine):
        poll(Coordinator(config, engine, broker).tick, TICK_SECONDS)
