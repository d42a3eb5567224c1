"""The allow and deny lists."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import sqlalchemy as sa
from sqlalchemy import Connection
from sqlalchemy.dialects.postgresql import insert

from common.domain.word_lists import WordLists
from common.store.audit import record_change
from common.store.database import all_as
from common.store.tables import list_entries as entries

Kind = Literal["allow", "deny"]


@dataclass(frozen=True, slots=True)
class Entry:
    phrase: str
    label: str | None
    created_at: datetime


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


def remove_phrases(db: Connection, phrases: Collection[str], kind: Kind | None = None) -> int:
    """From both lists, unless one is named."""
    removing = sa.delete(entries).where(_among(phrases))
    return db.execute(removing.where(entries.c.kind == kind) if kind else removing).rowcount


def list_phrases(db: Connection, actor: str, phrases: Collection[str], label: str | None) -> None:
    """Denies them as `label`, or allows them if there is none."""
    kind: Kind = "deny" if label else "allow"
    add_phrases(db, kind, phrases, label)
    details = {"label": label} if label else {}
    record_change(db, actor, f"lists.{kind}", phrases=len(phrases), **details)


def unlist_phrases(
    db: Connection, actor: str, phrases: Collection[str], kind: Kind | None = None
) -> int:
    if removed := remove_phrases(db, phrases, kind):
        record_change(db, actor, "lists.remove", phrases=removed)
    return removed


def count_entries(db: Connection, phrases: Collection[str] | None = None) -> Counter[str]:
    """By kind: of all entries, or of those among `phrases`."""
    counts = sa.select(entries.c.kind, sa.func.count()).group_by(entries.c.kind)
    return Counter(
        dict(db.execute(counts if phrases is None else counts.where(_among(phrases))).all())
    )


def find_entries(db: Connection, kind: Kind, holding: str, after: str, limit: int) -> list[Entry]:
    """In the order of their phrases, from the one after `after`."""
    holds = entries.c.phrase.icontains(holding, autoescape=True)
    found = sa.select(entries).where(entries.c.kind == kind, entries.c.phrase > after, holds)
    return all_as(Entry, db, found.order_by(entries.c.phrase).limit(limit))


def _among(phrases: Collection[str]) -> sa.ColumnElement[bool]:
    listed = sa.func.unnest(sa.literal(list(phrases), sa.ARRAY(sa.Text)))
    return entries.c.phrase.in_(sa.select(listed))
