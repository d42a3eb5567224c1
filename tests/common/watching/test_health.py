import subprocess
import sys

import pytest
import sqlalchemy as sa

from common import liveness
from common.liveness import Pulse
from common.store.replicas import present_replicas
from common.watching import health as health_module
from common.watching.health import Health

STUCK_SECONDS = 60


class Watched:
    """A replica whose clock, Postgres and Redis are in the test's hands."""

    def __init__(self, engine, service):
        self.now, self.postgres, self.redis, self.pulse = 1.0, True, True, Pulse()
        sa.event.listen(engine, "before_cursor_execute", self._fail_while_away)
        self.engine, self.service = engine, service

    def start(self):
        self.health = Health(
            self.service, self.pulse, STUCK_SECONDS, self.engine, lambda: self.redis
        )

    def monotonic(self):
        return self.now

    def after(self, seconds):
        for _ in range(seconds // 5):
            self.health.report("127.0.0.1:9")
            self.now += 5
        return self.health.why_dead(), self.health.why_unready()

    def _fail_while_away(self, *_):
        if not self.postgres:
            raise sa.exc.OperationalError("", None, OSError())


@pytest.fixture
def replica(engine, monkeypatch, request):
    watched = Watched(engine, getattr(request, "param", "judge"))
    for module in (liveness, health_module):
        monkeypatch.setattr(module, "time", watched)
    watched.start()
    return watched


def test_a_replica_is_ready_once_it_can_work_and_may_then_idle_for_ever(replica):
    assert replica.after(5) == (None, "Starting.")
    replica.pulse.beat()
    assert replica.after(3 * STUCK_SECONDS) == (None, None)


def test_a_stuck_job_makes_it_dead_and_no_longer_counted(replica, engine):
    replica.pulse.beat()
    with replica.pulse.working():
        assert replica.after(STUCK_SECONDS - 5) == (None, None)
        assert all(reason.startswith("No progress") for reason in replica.after(15))
        with engine.connect() as db:
            assert [row.ready for row in present_replicas(db)] == [False]


def test_an_outage_makes_it_unready_and_never_dead(replica):
    replica.pulse.beat()
    with replica.pulse.working():
        replica.postgres = False
        assert replica.after(3 * STUCK_SECONDS) == (None, "Postgres is away.")
        replica.postgres = True
        assert replica.after(5) == (None, None)
    replica.redis = False
    assert replica.after(5) == (None, "Redis is away.")


def test_a_postgres_that_hangs_is_an_outage_too(replica):
    replica.pulse.beat()
    with replica.pulse.working():
        replica.after(5)
        replica.now += 3 * STUCK_SECONDS
        assert replica.after(0) == (None, "Postgres is away.")
        assert replica.after(5) == (None, None)


@pytest.mark.parametrize("replica", ["api"], indirect=True)
def test_the_api_is_ready_without_postgres_but_not_with_a_hung_model(replica):
    replica.pulse.beat()
    replica.postgres = False
    assert replica.after(5) == (None, None)
    with replica.pulse.working():
        assert all(replica.after(STUCK_SECONDS + 5))


def test_the_busy_share_is_of_all_slots_and_of_recent_time(replica, engine):
    replica.pulse.slots = 4
    replica.after(100)
    with replica.pulse.working():
        replica.after(55)
    with engine.connect() as db:
        assert [row.busy for row in present_replicas(db)] == [0.25]


def test_a_stuck_process_exits_to_be_restarted():
    program = """
import threading
from common.liveness import PULSE
from common.watching import health
health.EXIT_SECONDS, health.REPORT_SECONDS = 0, 0.01
guard = health.Health("api", PULSE, 0.05, None).keep_guard
threading.Thread(target=guard, args=[threading.Event()], daemon=True).start()
with PULSE.working():
    threading.Event().wait()
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert ended.returncode == 1
    assert b"to be restarted" in ended.stderr
