"""Published versions, and which of them is the champion."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.lineage import Version
from common.store.database import one_as
from common.store.tables import decisions, versions


def _first(db: Connection, query: sa.Select[Any]) -> Version | None:
    return one_as(Version, db, query.limit(1))


def version_by_id(db: Connection, version_id: int) -> Version | None:
    return _first(db, sa.select(versions).where(versions.c.id == version_id))


def head_of(db: Connection, lineage_id: int) -> Version | None:
    own = sa.select(versions).where(versions.c.lineage_id == lineage_id)
    return _first(db, own.order_by(versions.c.generation.desc()))


def sft_of(db: Connection, lineage_id: int) -> Version | None:
    own = sa.select(versions).where(versions.c.lineage_id == lineage_id)
    return _first(db, own.where(versions.c.generation == 0))


def champion(db: Connection) -> Version | None:
    promoted = sa.select(versions).join(decisions).where(decisions.c.promoted)
    return _first(db, promoted.order_by(decisions.c.id.desc()))


def add_version(db: Connection, **fields: Any) -> Version:
    added = one_as(Version, db, sa.insert(versions).values(fields).returning(versions))
    assert added is not None
    return added


def record_decision(
    db: Connection, version_id: int, promoted: bool, reasons: Sequence[str], run_id: int | None
) -> None:
    row = {"version_id": version_id, "promoted": promoted, "reasons": reasons, "run_id": run_id}
    db.execute(sa.insert(decisions).values(row))
