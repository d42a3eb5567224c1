"""The log of who changed what. An entry is committed with its change, or not at all."""

import sqlalchemy as sa
from sqlalchemy import Connection

from common.store.tables import audit_log


def record_change(db: Connection, actor: str, action: str, **details: object) -> None:
    """`details` are ids and settings, never a user's post."""
    db.execute(sa.insert(audit_log).values(actor=actor, action=action, details=details))
