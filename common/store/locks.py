"""The locks that several parts share. Whoever needs more than one takes them in this order."""

import sqlalchemy as sa
from sqlalchemy import Connection

from common.store.database import lock

# No model file is deleted, and no text erased, while a backup holds it.
BACKUP_LOCK = "backup"
# An erasure holds it alone. Whoever is about to store a user's text shares it.
ERASURE_LOCK = "erasure"
IMPORT_LOCK = "import"
# Held through each tick of the coordinator, and by whoever must not overlap with one.
COORDINATOR_LOCK = "coordinator"
# Under the coordinator's lock, these two may come in either order: nobody else takes both.
# Held by whoever adds a head, changes the champion or prunes.
PUBLISH_LOCK = "publish"
FIXES_LOCK = "fixes"


def hold_off_erasure(db: Connection) -> None:
    """Until the transaction ends. Call it before any row is locked."""
    db.execute(sa.select(sa.func.pg_advisory_xact_lock_shared(sa.func.hashtext(ERASURE_LOCK))))


def lock_releases(db: Connection) -> None:
    """Until the transaction ends, no gate decides and no version is published or pruned."""
    lock(db, COORDINATOR_LOCK)
    lock(db, PUBLISH_LOCK)
