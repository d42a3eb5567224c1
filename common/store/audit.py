"""The log of who changed what. An entry is committed with its change, or not at all."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from common.store.database import all_as
from common.store.tables import audit_log


@dataclass(frozen=True, slots=True)
class Change:
    id: int
    actor: str
    action: str
    details: dict[str, Any]
    created_at: datetime


def record_change(db: Connection, actor: str, action: str, **details: object) -> None:
    """`details` are ids and settings, never a user's post."""
    db.execute(sa.insert(audit_log).values(actor=actor, action=action, details=details))


def recent_changes(
    db: Connection, limit: int, before: int | None = None, action: str = ""
) -> list[Change]:
    """Newest first, from the one before the id `before`."""
    found = sa.select(audit_log).order_by(audit_log.c.id.desc()).limit(limit)
    if before is not None:
        found = found.where(audit_log.c.id < before)
    return all_as(Change, db, found.where(audit_log.c.action == action) if action else found)


def recorded_actions(db: Connection) -> list[str]:
    """Hops along the index, where DISTINCT would read the whole log."""
    first = sa.select(sa.func.min(audit_log.c.action).label("action"))
    hops = first.cte(recursive=True)
    following = first.where(audit_log.c.action > hops.c.action).scalar_subquery()
    hops = hops.union_all(sa.select(following).where(hops.c.action.is_not(None)).select_from(hops))
    return list(filter(None, db.scalars(sa.select(hops.c.action))))
