import signal
import subprocess
import sys

import pytest
import sqlalchemy as sa

from common.store.database import lock
from common.store.outages import is_outage, pulsing

HOLDER = """
import sys, time
from common.store.database import lock
from common.store.outages import pulsing
with pulsing(sys.argv[1], 600) as engine, engine.begin() as db:
    lock(db, "wanted")
    with db.connection.cursor().copy("COPY arms FROM STDIN") if sys.argv[2] == "copy" else db:
        print("holding", flush=True)
        time.sleep(600)
"""


@pytest.mark.parametrize("state", ["idle", "copy"])
def test_a_frozen_process_loses_the_lock_that_another_waits_for(database_url, state):
    command = [sys.executable, "-c", HOLDER, database_url, state]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as holder:
        try:
            assert holder.stdout.readline() == b"holding\n"
            holder.send_signal(signal.SIGSTOP)
            with pulsing(database_url, 0.3) as engine, engine.begin() as db:
                db.execute(sa.text("SET lock_timeout = '60s'"))
                lock(db, "wanted")
                assert holder.poll() is None
        finally:
            holder.kill()


def test_a_living_process_keeps_a_long_transaction_that_another_waits_for(database_url):
    with (
        pulsing(database_url, 2) as slow,
        pulsing(database_url, 2) as impatient,
        slow.begin() as holding,
    ):
        lock(holding, "wanted")
        with pytest.raises(sa.exc.OperationalError, match="timeout"), impatient.begin() as db:
            db.execute(sa.text("SET lock_timeout = '3s'"))
            lock(db, "wanted")
        assert holding.scalar(sa.text("SELECT 1")) == 1


@pytest.mark.parametrize(
    ("statement", "passing"),
    [("SELECT pg_terminate_backend(pg_backend_pid())", True), ("SELECT 1 / 0", False)],
)
def test_only_a_failure_of_the_server_is_an_outage(engine, statement, passing):
    with pytest.raises(sa.exc.DBAPIError) as failure, engine.begin() as db:
        db.execute(sa.text(statement))
    assert is_outage(failure.value) is is_outage(failure.value.orig) is passing
