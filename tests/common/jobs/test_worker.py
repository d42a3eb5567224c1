"""Leases, the worker and the sweeper, which keep their promises together."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
import sqlalchemy as sa

from common.domain.attempt import Attempt, Episode, Outcome, Rewrite
from common.domain.example import Source
from common.jobs.broker import Broker
from common.jobs.leases import add_jobs, claim_job
from common.jobs.tasks import SEARCH, VERDICT, Goal, Postponed, Result, Search, Settled
from common.jobs.worker import Worker
from common.settings.jobs import JobsConfig
from common.store import tables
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
