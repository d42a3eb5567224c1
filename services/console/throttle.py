"""Slows the guessing of passwords, without letting a stranger lock a user out cheaply."""

from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy import Connection

from common.store.database import lock
from common.store.tables import sign_in_failures as failures
from services.console.sessions import digest

WINDOW_MINUTES = 15
MAX_PER_NAME_AND_ADDRESS = 5
MAX_PER_NAME_OR_ADDRESS = 50


def admit_try(db: Connection, name: str, address: str) -> bool:
    """Counts the try as a failure before it is checked, so that tries at once gain nothing."""
    lock(db, "sign-in")
    old = failures.c.created_at < sa.func.now() - timedelta(minutes=WINDOW_MINUTES)
    db.execute(sa.delete(failures).where(old))
    named, placed = failures.c.name_digest == digest(name), failures.c.address == address
    counts = (sa.func.count().filter(which) for which in (named & placed, named, placed))
    both, *either = db.execute(sa.select(*counts)).one()
    if both >= MAX_PER_NAME_AND_ADDRESS or max(either) >= MAX_PER_NAME_OR_ADDRESS:
        return False
    db.execute(sa.insert(failures).values(name_digest=digest(name), address=address))
    return True


def forgive(db: Connection, name: str, address: str) -> None:
    own = (failures.c.name_digest == digest(name)) & (failures.c.address == address)
    db.execute(sa.delete(failures).where(own))
