"""Groups that wait for the learner."""

from collections.abc import Collection, Iterable

import msgspec
import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.response import Group
from common.store.database import copy_rows
from common.store.tables import experience

_decode = msgspec.json.Decoder(Group).decode


def add_experience(db: Connection, lineage_id: int, groups: Iterable[Group]) -> None:
    rows = ((lineage_id, g.lesson.source_id, msgspec.json.encode(g)) for g in groups)
    copy_rows(db, experience, "lineage_id, source_id, payload", rows)


def count_experience(db: Connection, lineage_id: int) -> int:
    return db.scalar(sa.select(sa.func.count()).where(experience.c.lineage_id == lineage_id)) or 0


def oldest_experience(
    db: Connection, lineage_id: int, limit: int, skipping: Collection[int]
) -> dict[int, Group]:
    """Ids can commit out of order, so the caller names those that it already has."""
    rows = db.execute(
        sa.select(experience.c.id, experience.c.payload)
        .where(experience.c.lineage_id == lineage_id, experience.c.id.not_in(_listed(skipping)))
        .order_by(experience.c.id)
        .limit(limit)
    )
    return {row_id: _decode(payload) for row_id, payload in rows}


def remove_experience(db: Connection, ids: Collection[int]) -> int:
    return db.execute(sa.delete(experience).where(experience.c.id.in_(_listed(ids)))).rowcount


def _listed(ids: Collection[int]) -> sa.Select[int]:
    # One string binds far faster than thousands of integers.
    literal = sa.literal("{" + ",".join(map(str, ids)) + "}")
    return sa.select(sa.func.unnest(sa.cast(literal, sa.ARRAY(sa.BigInteger))))
