"""Runs a service's handlers as a Celery worker: claim, work, then commit and hand on."""

import logging
import os
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import msgspec
from celery.exceptions import SecurityWarning
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from common.errors import describe
from common.jobs.broker import RUN_JOB, Broker
from common.jobs.leases import Claim, add_jobs, claim_job, finish_job, hold_job, postpone_job
from common.jobs.tasks import Handlers, Postponed, Result
from common.liveness import beat
from common.settings.jobs import JobsConfig
from common.store.arms import credit_arms
from common.store.attempts import add_attempts
from common.store.experience import add_experience
from common.store.sources import set_intents

log = logging.getLogger(__name__)

RETRY_SECONDS = 1.0
DEAF_SECONDS = 20.0


class Worker:
    def __init__(
        self, handlers: Handlers, engine: Engine, broker: Broker, config: JobsConfig
    ) -> None:
        self._handlers = {task.name: (task, handle) for task, handle in handlers.items()}
        self._engine, self._broker, self._config = engine, broker, config
        self._claims: dict[int, Claim] = {}  # by the thread that works on each
        self._messages = 0

    def serve(self, service: str, jobs_at_once: int = 1) -> None:
        """Until SIGTERM, which lets the jobs in hand finish."""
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

        threading.Thread(target=self._keep_leases, daemon=True).start()
        threading.Thread(target=self._exit_when_deaf, args=[service], daemon=True).start()
        logging.getLogger("celery").setLevel(logging.WARNING)
        # Celery warns root of messages that can run code; ours are a number in JSON.
        warnings.filterwarnings("ignore", category=SecurityWarning)
        self._broker.app.Worker(
            queues=[service],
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
                self._work(claim)
        except OperationalError:
            log.warning("Postgres is away; job %d will be sent again", job_id)
        finally:
            self._stop_renewing()

    def _work(self, claim: Claim) -> None:
        task, handle = self._handlers[claim.task]
        try:
            result = handle(msgspec.json.decode(claim.payload, type=task.payload_type))
            with self._engine.begin() as db:
                if not finish_job(db, claim):
                    return
                _store(db, result)
                tickets = add_jobs(db, result.jobs)
        except Postponed as wait:
            self._stop_renewing()
            with self._engine.begin() as db:
                postpone_job(db, claim, wait.seconds, str(wait))
        except Exception as error:
            self._stop_renewing()
            log.error("Job %d (%s) failed: %s", claim.job_id, claim.task, describe(error))
            with self._engine.begin() as db:
                hold_job(db, claim, RETRY_SECONDS, describe(error))
        else:
            self._broker.send(tickets)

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

    def _keep_leases(self) -> None:
        while True:
            beat()
            if self._claims:
                try:
                    with self._engine.begin() as db:
                        for claim in self._claims.copy().values():
                            hold_job(db, claim, self._config.lease_seconds)
                except (OperationalError, PoolTimeout):
                    log.warning("Could not renew the leases of the jobs in hand")
            time.sleep(self._config.lease_seconds / 4)


def _store(db: Connection, result: Result) -> None:
    if result.settled:
        search = result.settled.search
        add_attempts(db, search.lineage_id, search.evaluation_id, search.episodes)
        credit_arms(db, search.arm_scope, result.settled.credits)
    if result.experience:
        add_experience(db, result.experience.lineage_id, result.experience.groups)
    set_intents(db, result.intents)
