"""The allow and deny lists."""

from collections.abc import Collection
from typing import Literal

import sqlalchemy as sa
from sqlalchemy import Connection
from sqlalchemy.dialects.postgresql import insert

from common.domain.word_lists import WordLists
from common.store.tables import list_entries as entries

Kind = Literal["allow", "deny"]


def load_lists(db: Connection) -> WordLists:
    rows = db.execute(sa.select(entries).order_by(entries.c.phrase)).all()
    return WordLists(
        allow=tuple(row.phrase for row in rows if row.kind == "allow"),
        deny={row.phrase: row.label for row in rows if row.kind == "deny"},
    )


def lists_stamp(db: Connection) -> tuple[object, ...]:
    """Changes whenever an entry is added, changed or removed."""
    stamp = sa.select(sa.func.count(), sa.func.sum(sa.extract("epoch", entries.c.created_at)))
    return tuple(db.execute(stamp).one())


def add_phrases(db: Connection, kind: Kind, phrases: Collection[str], label: str | None) -> None:
    upsert = insert(entries).on_conflict_do_update(
        index_elements=["kind", "phrase"], set_={"label": label, "created_at": sa.func.now()}
    )
    db.execute(upsert, [{"kind": kind, "phrase": phrase, "label": label} for phrase in phrases])


def remove_phrases(db: Connection, phrases: Collection[str]) -> int:
    listed = sa.literal(list(phrases), sa.ARRAY(sa.Text))
    return db.execute(sa.delete(entries).where(entries.c.phrase == sa.any_(listed))).rowcount
