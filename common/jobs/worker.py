"""Runs a service's handlers as a Celery worker: claim, work, then commit and hand on."""

import logging
import os
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import msgspec
from celery.exceptions import SecurityWarning
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import SQLAlchemyError

from common import metrics
from common.errors import PaspError, describe
from common.jobs.broker import RUN_JOB, Broker
from common.jobs.consumer import EagerConsumer
from common.jobs.leases import (
    Claim,
    Ticket,
    add_jobs,
    claim_job,
    finish_job,
    hold_job,
    postpone_job,
    renew_leases,
)
from common.jobs.tasks import Handlers, Postponed, Result
from common.liveness import PULSE, beat
from common.settings.jobs import JobsConfig
from common.store.arms import credit_arms
from common.store.attempts import add_attempts
from common.store.experience import add_experience
from common.store.model_files import DamagedVersion, StoreAway
from common.store.outages import is_outage
from common.store.sources import set_intents
from common.store.tries import store_reply, store_tried_attempts

log = logging.getLogger(__name__)

T = TypeVar("T")

RETRY_SECONDS = 1.0
STORE_RETRY_SECONDS = 3.0
# How long results are held for a Postgres that is away.
OUTAGE_SECONDS = 600.0
DEAF_SECONDS = 20.0
# One lost claim may be any crash; after two, the job itself may be the cause.
SUSPECT_CLAIM = 3


class Worker:
    def __init__(
        self, handlers: Handlers, engine: Engine, broker: Broker, config: JobsConfig
    ) -> None:
        self._handlers = {task.name: (task, handle) for task, handle in handlers.items()}
        self._engine, self._broker, self._config = engine, broker, config
        self._claims: dict[int, Claim] = {}  # by the thread that works on each
        self._messages = 0
        self._suspect = threading.Lock()

    def serve(self, service: str, jobs_at_once: int = 1) -> None:
        """Until SIGTERM, which lets the jobs in hand finish."""
        PULSE.slots = jobs_at_once
        if jobs_at_once == 1:
            return self._consume(service, self.run)
        # Not Celery's thread pool, which notices a free thread only when its loop next wakes.
        room = threading.Semaphore(jobs_at_once)

        def run_aside(job_id: int) -> None:
            try:
                self.run(job_id)
            except Exception as error:
                log.error("Job %d will be sent again: %s", job_id, describe(error))
            finally:
                room.release()

        def start(job_id: int) -> None:
            room.acquire()
            threads.submit(run_aside, job_id)

        with ThreadPoolExecutor(jobs_at_once, "job") as threads:
            self._consume(service, start)

    def _consume(self, service: str, start: Callable[[int], None]) -> None:
        @self._broker.app.task(name=RUN_JOB, shared=False)
        def run_job(job_id: int) -> None:
            self._messages += 1
            start(job_id)

        threading.Thread(target=self.keep_leases, args=[threading.Event()], daemon=True).start()
        threading.Thread(target=self._exit_when_deaf, args=[service], daemon=True).start()
        logging.getLogger("celery").setLevel(logging.WARNING)
        # Celery warns root of messages that can run code; ours are a number in JSON.
        warnings.filterwarnings("ignore", category=SecurityWarning)
        beat()
        self._broker.app.Worker(
            queues=[service],
            consumer_cls=EagerConsumer,
            pool_cls="solo",
            concurrency=1,
            use_eventloop=False,  # the event loop can stop listening after Redis restarts
            quiet=True,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        ).start()

    def run(self, job_id: int) -> None:
        try:
            with self._engine.begin() as db:
                claim = claim_job(db, job_id, self._config)
            if claim is not None:
                self._claims[threading.get_ident()] = claim
                with metrics.watching_job(claim.task) as job:
                    self._work(claim, job)
        except Exception as error:
            if not is_outage(error):
                raise
            log.warning("Postgres is away; job %d will be sent again", job_id)
        finally:
            self._stop_renewing()

    def _work(self, claim: Claim, job: metrics.JobWatch) -> None:
        try:
            if claim.task not in self._handlers:
                raise PaspError(f"This worker does not know the task {claim.task}. Upgrade it.")
            task, handle = self._handlers[claim.task]
            with self._apart_from_other_suspects(claim):
                result = handle(msgspec.json.decode(claim.payload, type=task.payload_type))
            tickets = self._commit(_finish, claim, result)
        except Exception as error:
            self._stop_renewing()
            if wait := self._excuse(claim, error):
                self._commit(postpone_job, claim, wait.seconds, str(wait))
                job.outcome = "postponed"
            else:
                log.error("Job %d (%s) failed: %s", claim.job_id, claim.task, describe(error))
                self._commit(hold_job, claim, RETRY_SECONDS, describe(error))
        else:
            job.outcome = "superseded" if tickets is None else "done"
            self._broker.send(tickets or ())

    def _excuse(self, claim: Claim, error: Exception) -> Postponed | None:
        """The wait, if the error is no fault of the job's."""
        if isinstance(error, Postponed):
            return error
        if is_outage(error):
            return Postponed("Postgres was away.", RETRY_SECONDS)
        may_be_restored = claim.age.total_seconds() < self._config.damage_seconds
        if isinstance(error, StoreAway) or (isinstance(error, DamagedVersion) and may_be_restored):
            log.warning("Job %d (%s) waits: %s", claim.job_id, claim.task, error)
            return Postponed(str(error), STORE_RETRY_SECONDS)
        return None

    @contextmanager
    def _apart_from_other_suspects(self, claim: Claim) -> Iterator[None]:
        """Or a job that kills its worker would use up the claims of all that run beside it."""
        if claim.number < SUSPECT_CLAIM:
            yield
            return
        if not self._suspect.acquire(blocking=False):
            raise Postponed("It has been cut short before, and waits its turn.", RETRY_SECONDS)
        try:
            yield
        finally:
            self._suspect.release()

    def _commit(self, write: Callable[..., T], *arguments: object) -> T:
        """Waits for Postgres to return. Writing twice is safe, since each write names its claim."""
        deadline = time.monotonic() + OUTAGE_SECONDS
        while True:
            try:
                with self._engine.begin() as db:
                    return write(db, *arguments)
            except Exception as error:
                if not is_outage(error) or time.monotonic() > deadline:
                    raise
            time.sleep(RETRY_SECONDS)

    def _stop_renewing(self) -> None:
        self._claims.pop(threading.get_ident(), None)

    def wait_until_deaf(self, service: str, seconds: float) -> None:
        """Returns once messages have waited this long while the worker was idle."""
        ignored_since = None
        while True:
            time.sleep(seconds / 4)
            ignoring = not self._claims and self._broker.queue_length(service)
            if not ignoring or ignored_since is None or ignored_since[0] != self._messages:
                ignored_since = (self._messages, time.monotonic()) if ignoring else None
            elif time.monotonic() - ignored_since[1] >= seconds:
                return

    def _exit_when_deaf(self, service: str) -> None:
        # Celery workers are known to stay alive without consuming. A restart mends that.
        self.wait_until_deaf(service, DEAF_SECONDS)
        log.error("Stopping, to be restarted: messages are waiting but none arrives.")
        os._exit(1)

    def keep_leases(self, stopped: threading.Event) -> None:
        while not stopped.wait(self._config.lease_seconds / 4):
            if claims := self._claims.copy():
                try:
                    with self._engine.begin() as db:
                        renew_leases(db, claims.values(), self._config.lease_seconds)
                except SQLAlchemyError:
                    log.warning("Could not renew the leases of the jobs in hand")


def _finish(db: Connection, claim: Claim, result: Result) -> list[Ticket] | None:
    """The jobs that follow; None if another worker has taken this one over."""
    if not finish_job(db, claim):
        return None
    if result.settled:
        search = result.settled.search
        if search.tried:
            store_tried_attempts(db, search)
        else:
            add_attempts(db, search.lineage_id, search.evaluation_id, search.episodes)
        credit_arms(db, search.arm_scope, result.settled.credits)
    if result.experience:
        add_experience(db, result.experience.lineage_id, result.experience.groups)
    if result.reply:
        store_reply(db, result.reply)
    set_intents(db, result.intents)
    return add_jobs(db, result.jobs)
