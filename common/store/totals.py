"""How many groups have been trained, without adding up months of versions."""

import sqlalchemy as sa
from sqlalchemy import Connection
from sqlalchemy.dialects.postgresql import insert

from common.store.tables import lineage_totals


def count_trained(db: Connection, lineage_id: int, groups: int) -> None:
    added = insert(lineage_totals).values(lineage_id=lineage_id, groups=groups)
    more = {"groups": lineage_totals.c.groups + groups}
    db.execute(added.on_conflict_do_update(index_elements=["lineage_id"], set_=more))


def groups_trained(db: Connection, lineage_id: int | None = None) -> int:
    """In one lineage, or in all."""
    total = sa.select(sa.func.sum(lineage_totals.c.groups))
    if lineage_id is not None:
        total = total.where(lineage_totals.c.lineage_id == lineage_id)
    return int(db.scalar(total) or 0)
