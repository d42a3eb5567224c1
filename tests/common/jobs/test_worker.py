"""Leases, the worker and the sweeper, which keep their promises together."""

import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
import sqlalchemy as sa

from common.domain.attempt import Attempt, Episode, Outcome, Rewrite
from common.domain.example import Source
from common.jobs import worker
from common.jobs.broker import Broker
from common.jobs.leases import add_jobs, claim_job
from common.jobs.tasks import SEARCH, VERDICT, Goal, Postponed, Result, Search, Settled
from common.jobs.worker import Worker
from common.settings.jobs import JobsConfig
from common.store import tables
from common.store.model_files import DamagedVersion, StoreAway
from services.coordinator.sweeper import resend_overdue

ATTEMPT = Attempt(1, Rewrite("白家勒", ("A",)), outcome=Outcome.ESCAPED)
EPISODES = (Episode(1, Source(1, "百家乐", "gambling"), (ATTEMPT,)),)
CONFIG = JobsConfig(max_claims=2, lease_seconds=600, resend_seconds=600)
ONCE = {"attempts": 1, "wins": [1], "jobs": [VERDICT.name]}
NOT_YET = {"attempts": 0, "wins": [], "jobs": [SEARCH.name]}


def settle(search):
    return Result((VERDICT(search),), Settled(search, {("A",): (1, 0)}))


class Queue:
    """One job, whose message has not been sent."""

    def __init__(self, engine, broker_url):
        self.engine, self.broker = engine, Broker(broker_url)
        with engine.begin() as db:
            (self.ticket,) = add_jobs(db, [SEARCH(Search(Goal.TRAIN, 1, 0, EPISODES))])

    def deliver(self, handle=settle):
        Worker({SEARCH: handle}, self.engine, self.broker, CONFIG).run(self.ticket.job_id)

    def let_an_hour_pass(self):
        back = "sent_at = sent_at - interval '1h', leased_until = leased_until - interval '1h'"
        with self.engine.begin() as db:
            db.execute(sa.text(f"UPDATE jobs SET {back}"))

    def sweep(self):
        resend_overdue(self.engine, self.broker, CONFIG)
        return self.broker.queue_length("attacker")

    def claim(self):
        with self.engine.begin() as db:
            return claim_job(db, self.ticket.job_id, CONFIG)

    @property
    def job(self):
        with self.engine.connect() as db:
            return db.execute(sa.select(tables.jobs)).one()

    @property
    def stored(self):
        with self.engine.connect() as db:
            return {
                "attempts": len(db.execute(sa.select(tables.attempts)).all()),
                "wins": db.scalars(sa.select(tables.arms.c.wins)).all(),
                "jobs": db.scalars(sa.select(tables.jobs.c.task)).all(),
            }


@pytest.fixture
def queue(engine, broker_url):
    return Queue(engine, broker_url)


def test_a_message_delivered_many_times_at_once_counts_once(queue):
    calls = []
    with ThreadPoolExecutor(4) as workers:
        list(workers.map(queue.deliver, [lambda job: calls.append(job) or settle(job)] * 8))
    assert [search.episodes for search in calls] == [EPISODES]
    assert queue.stored == ONCE and queue.broker.queue_length("defender") == 1


def test_a_worker_that_lost_its_lease_discards_its_results(queue):
    def stall(search):
        queue.let_an_hour_pass()
        assert queue.claim().number == 2
        return settle(search)

    queue.deliver(stall)
    assert queue.stored == NOT_YET and queue.job.claims == 2
    assert queue.broker.queue_length("defender") == 0


def test_a_job_that_outlasts_its_lease_keeps_it_while_its_worker_lives(queue):
    def slow(search):
        time.sleep(2)
        assert queue.claim() is None
        return settle(search)

    worker = Worker({SEARCH: slow}, queue.engine, queue.broker, JobsConfig(lease_seconds=1))
    ended = threading.Event()
    with ThreadPoolExecutor(1) as aside:
        aside.submit(worker.keep_leases, ended)
        try:
            worker.run(queue.ticket.job_id)
        finally:
            ended.set()
    assert queue.stored == ONCE


def test_a_job_finished_by_another_worker_meanwhile_counts_once(queue):
    def stall(search):
        queue.let_an_hour_pass()
        with ThreadPoolExecutor(1) as another:
            another.submit(queue.deliver).result()
        return settle(search)

    queue.deliver(stall)
    assert queue.stored == ONCE


def test_results_that_cannot_all_be_stored_leave_nothing_and_the_job_runs_again(queue):
    queue.deliver(lambda search: Result((VERDICT(object()),), settle(search).settled))
    assert queue.stored == NOT_YET
    queue.let_an_hour_pass()
    queue.deliver()
    assert queue.stored == ONCE


def test_a_job_that_keeps_failing_is_parked_without_quoting_its_text(queue, caplog):
    for _ in range(CONFIG.max_claims):
        queue.deliver(lambda search: int(search.episodes[0].source.text))
        queue.let_an_hour_pass()
    assert queue.sweep() == 0 and queue.job.parked
    assert "ValueError" in queue.job.error and "百家乐" not in queue.job.error + caplog.text
    queue.deliver()
    assert queue.stored == NOT_YET


def test_a_job_that_kills_its_workers_is_parked_once_the_last_lease_ends(queue):
    assert queue.claim()
    queue.let_an_hour_pass()
    assert queue.claim() and queue.sweep() == 0 and not queue.job.parked
    queue.let_an_hour_pass()
    assert queue.sweep() == 0 and queue.job.parked


def test_a_postponed_job_waits_and_keeps_its_claims(queue):
    def postpone(_):
        raise Postponed("The endpoint is paused.", 600)

    queue.deliver(postpone)
    assert (queue.job.claims, queue.job.error, queue.claim()) == (
        0,
        "The endpoint is paused.",
        None,
    )
    queue.let_an_hour_pass()
    assert queue.sweep() == 1


def test_the_sweeper_sends_a_message_only_if_it_is_overdue_and_missing(queue, broker_url):
    assert queue.sweep() == 0
    for _ in range(3):
        queue.let_an_hour_pass()
        assert queue.sweep() == 1
    with redis.Redis.from_url(broker_url) as client:
        client.flushall()
    assert queue.sweep() == 1


def test_a_job_finishes_while_redis_is_away(queue):
    working = queue.broker
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        queue.broker = Broker(f"redis://127.0.0.1:{deaf.getsockname()[1]}/0")
        queue.deliver()
        assert queue.stored == ONCE and queue.sweep() is None
    queue.broker = working
    queue.let_an_hour_pass()
    queue.sweep()
    assert working.queue_length("defender") == 1


def test_an_idle_worker_counts_as_deaf_only_while_messages_wait(queue):
    worker = Worker({}, queue.engine, queue.broker, CONFIG)
    with ThreadPoolExecutor(1) as watcher:
        deaf = watcher.submit(worker.wait_until_deaf, "attacker", 0.04)
        with pytest.raises(TimeoutError):
            deaf.result(0.3)
        queue.broker.send([queue.ticket])
        deaf.result(30)


def end_own_session(db):
    db.execute(sa.text("SELECT pg_terminate_backend(pg_backend_pid())"))


def test_results_wait_for_a_postgres_that_goes_away_as_they_are_stored(queue, monkeypatch):
    troubles, credit_arms = [end_own_session], worker.credit_arms

    def credit(db, *credits):
        while troubles:
            troubles.pop()(db)
        credit_arms(db, *credits)

    monkeypatch.setattr(worker, "credit_arms", credit)
    queue.deliver()
    assert not troubles and queue.stored == ONCE


@pytest.mark.parametrize("error", [StoreAway("S3 is down."), DamagedVersion("v2 is bad."), None])
def test_a_job_keeps_its_claims_while_postgres_or_its_model_is_away(queue, error):
    def fail(_):
        if error:
            raise error
        with queue.engine.begin() as db:
            end_own_session(db)

    for _ in range(CONFIG.max_claims + 1):
        queue.deliver(fail)
        queue.let_an_hour_pass()
    assert (queue.job.claims, queue.job.error) == (0, str(error or "Postgres was away."))
    queue.deliver()
    assert queue.stored == ONCE


def test_a_version_that_nobody_restores_fails_its_job_in_the_end(queue):
    def fail(_):
        raise DamagedVersion("v2 is bad.")

    with queue.engine.begin() as db:
        db.execute(sa.text("UPDATE jobs SET created_at = now() - interval '1h'"))
    queue.deliver(fail)
    assert (queue.job.claims, queue.job.error) == (1, "v2 is bad.")


def test_a_job_of_a_task_that_this_worker_lacks_fails_and_says_so(queue):
    Worker({}, queue.engine, queue.broker, CONFIG).run(queue.ticket.job_id)
    assert queue.job.claims == 1 and "Upgrade" in queue.job.error


def test_a_claim_does_not_wait_for_a_row_that_a_frozen_worker_holds(queue):
    with queue.engine.connect() as frozen, ThreadPoolExecutor(1) as another:
        frozen.execute(sa.delete(tables.jobs))
        try:
            assert another.submit(queue.claim).result(60) is None
        finally:
            frozen.rollback()


def test_jobs_that_may_have_killed_their_workers_never_run_side_by_side(queue):
    with queue.engine.begin() as db:
        (other,) = add_jobs(db, [SEARCH(Search(Goal.TRAIN, 1, 0, EPISODES))])
        db.execute(sa.update(tables.jobs).values(claims=worker.SUSPECT_CLAIM - 1))
    calls = []

    def run_the_other_meanwhile(search):
        calls.append(search)
        with ThreadPoolExecutor(1) as beside:
            beside.submit(shared.run, other.job_id).result()
        return Result()

    shared = Worker({SEARCH: run_the_other_meanwhile}, queue.engine, queue.broker, JobsConfig())
    shared.run(queue.ticket.job_id)
    assert len(calls) == 1 and (queue.job.id, queue.job.claims) == (other.job_id, 2)


SLOW_WORKER = """
import sys
from common.jobs.broker import Broker
from common.jobs.tasks import SEARCH, VERDICT, Result
from common.jobs.worker import Worker
from common.settings.jobs import JobsConfig
from common.store.database import open_database

def slow(search):
    print("working", flush=True)
    sys.stdin.readline()
    return Result((VERDICT(search),))

_, database, broker, at_once = sys.argv
worker = Worker({SEARCH: slow}, open_database(database), Broker(broker), JobsConfig())
worker.serve("attacker", int(at_once))
"""


@pytest.mark.parametrize("at_once", ["1", "3"])
def test_sigterm_lets_the_job_in_hand_finish(queue, database_url, broker_url, at_once):
    queue.broker.send([queue.ticket])
    command = [sys.executable, "-c", SLOW_WORKER, database_url, broker_url, at_once]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"working\n"
            process.terminate()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.5)
            process.communicate(b"go on\n", timeout=60)
        finally:
            process.kill()
    assert (process.returncode, queue.job.task) == (0, VERDICT.name)
    assert queue.broker.queue_length("defender") == 1
