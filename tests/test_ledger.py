import pytest
import sqlalchemy as sa

from tests.ledger import check_ledger, open_ledger

FAULTS = (
    "DELETE FROM attempts WHERE evaluation_id IS NULL AND number = 2",
    "UPDATE arms SET wins = wins + 1",
    "UPDATE versions SET groups = groups + 1",
    "INSERT INTO ledger SELECT * FROM ledger WHERE task = 'group' LIMIT 1",
    "DELETE FROM ledger WHERE task = 'judge.screen'",
)


def test_the_ledger_balances_only_if_nothing_is_lost_or_doubled(deployment):
    deployment.call(open_ledger)
    deployment.add_usual_rows()
    deployment.begin_play()
    deployment.finish()
    deployment.call(check_ledger, 6)
    for fault in FAULTS:
        with deployment.engine.connect() as db, pytest.raises(AssertionError):
            db.execute(sa.text(fault))
            check_ledger(db, 6)
