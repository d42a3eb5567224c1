import subprocess
import sys
import time

from services.learner.leading import Lease

LEADER = """
import sys, time
from common.store.database import open_database
from services.learner.leading import Lease
with Lease(open_database(sys.stdin.readline().strip()), 2) as lease:
    print(lease.claim(), flush=True)
    time.sleep(120)
"""


def test_only_one_learner_holds_the_lease(engine):
    first, second = Lease(engine, 60), Lease(engine, 60)
    assert [first.claim(), second.claim(), first.claim()] == [True, False, True]
    with engine.connect() as db:
        assert first.confirm(db) and not second.confirm(db)


def test_a_leader_that_stalled_finds_that_it_was_replaced(engine):
    stalled, standby = Lease(engine, 0), Lease(engine, 60)
    assert stalled.claim() and standby.claim()
    with engine.connect() as db:
        assert not stalled.confirm(db)
    assert not stalled.claim() and not stalled.held


def test_a_leader_that_stops_hands_over_at_once(engine):
    with Lease(engine, 600) as leader:
        assert leader.claim()
    assert Lease(engine, 600).claim()


def test_the_standby_takes_over_from_a_killed_leader(engine, database_url):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", LEADER], **pipes) as leader:
        try:
            print(database_url, file=leader.stdin, flush=True)
            assert leader.stdout.readline() == "True\n"
            assert not Lease(engine, 2).claim()
        finally:
            leader.kill()
    with Lease(engine, 2) as standby:
        deadline = time.monotonic() + 60
        while not standby.held and time.monotonic() < deadline:
            time.sleep(0.05)
        assert standby.held
