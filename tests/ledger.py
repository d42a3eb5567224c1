"""Asserts that the faults benchmark's ledger balances."""

from benchmarks.faulting.ledger import balance


def check_ledger(db, train_attempts):
    found = balance(db, train_attempts)
    assert (found.lost, found.doubled) == ({}, {})
    assert db.exec_driver_sql("SELECT sum(groups) FROM versions").scalar() > 0
