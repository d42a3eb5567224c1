"""Rows whose label is confidently contradicted, and how far the labels have been checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.example import Doubt, Role
from common.store.database import all_as, copy_rows
from common.store.sources import IMPORTED, Condition, id_among
from common.store.tables import doubts, examples, label_checks

# Starter rows are never doubted, and held-out rows must not be chosen by what a model says.
CHECKED_KIND = (examples.c.origin == "train") & (examples.c.role == Role.TRAIN)

# Imports take turns, so no row with a smaller id can appear later.
_LAST_CHECKED = sa.select(sa.func.coalesce(sa.func.max(label_checks.c.last_source_id), 0))
_UNCHECKED = examples.c.id > _LAST_CHECKED.scalar_subquery()
_DOUBTED = sa.exists().where(doubts.c.source_id == examples.c.id)

TRUSTED: Condition = ~(CHECKED_KIND & _UNCHECKED) & ~_DOUBTED


@dataclass(frozen=True, slots=True)
class DoubtedRow:
    text: str
    context: str
    label: str
    predicted: str
    confidence: float
    file: str


def check_is_due(db: Connection) -> bool:
    return bool(next_unchecked_ids(db, 1))


def next_unchecked_ids(db: Connection, limit: int) -> Sequence[int]:
    return db.scalars(
        sa.select(examples.c.id).where(_UNCHECKED, IMPORTED).order_by("id").limit(limit)
    ).all()


def record_check(db: Connection, last_source_id: int, found: Mapping[int, Doubt | None]) -> None:
    """`found` replaces whatever was thought of its rows before."""
    db.execute(sa.delete(doubts).where(id_among(doubts.c.source_id, found)))
    rows = ((key, doubt.predicted, doubt.confidence) for key, doubt in found.items() if doubt)
    copy_rows(db, doubts, "source_id, predicted, confidence", rows)
    db.execute(sa.insert(label_checks).values(last_source_id=last_source_id))


def doubted_rows(db: Connection) -> list[DoubtedRow]:
    """The surest first."""
    rows = sa.select(
        *examples.c["text", "context", "label"],
        *doubts.c["predicted", "confidence"],
        examples.c.dataset.label("file"),
    ).join_from(doubts, examples, doubts.c.source_id == examples.c.id)
    surest_first = doubts.c.confidence.desc(), examples.c.id
    return all_as(DoubtedRow, db, rows.where(CHECKED_KIND).order_by(*surest_first))
