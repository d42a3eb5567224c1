"""Rows that one command measures on. No run trains on them, reports on them or notices them."""

import logging
from collections.abc import Iterable

import sqlalchemy as sa
from sqlalchemy import Connection
from sqlalchemy.dialects.postgresql import insert

from common.domain.example import Example, Role
from common.errors import PaspError
from common.readers.minors import is_protected
from common.readers.roles import Entry, plan_roles, signed
from common.store.database import lock
from common.store.forgotten import forgotten_among
from common.store.importing import Batch, ImportReport, Row, distinct_rows
from common.store.locks import IMPORT_LOCK, hold_off_erasure
from common.store.resembling import resembling
from common.store.sources import FIXED, IMPORTED, MEASURED, id_among
from common.store.tables import examples

log = logging.getLogger(__name__)


def held_out_rows(db: Connection, batches: Iterable[Batch]) -> list[Row]:
    """Without those that resemble training rows, in an order that is not the files' own."""
    rows = [row for _, row in sorted(distinct_rows(batches, ImportReport()).items())]
    rows = _without_forgotten(db, rows)
    # An excluded row may have been trained on before it was excluded.
    shaping = IMPORTED & (examples.c.origin != "eval") & (examples.c.role != Role.TEST)
    new = [row.entry for row in rows]
    near = resembling(db, shaping | examples.c.origin.in_(["starter", FIXED]), signed(new))
    seen = sa.select(*examples.c["text", "label", "context"]).where(
        id_among(examples.c.id, near.ids)
    )
    stored = [Entry(Example(*row), "train", Role.TRAIN) for row in db.execute(seen.order_by("id"))]
    roles = plan_roles([*stored, *new], near.signatures).roles[len(stored) :]
    kept = [row for row, role in zip(rows, roles, strict=True) if role is Role.TEST]
    if not kept:
        raise PaspError("Every --eval row resembles a training row. Give rows that are held out.")
    if len(kept) < len(rows):
        log.warning(
            "Left out %d rows that resemble training rows or have conflicting labels.",
            len(rows) - len(kept),
        )
    return kept


def _without_forgotten(db: Connection, rows: list[Row]) -> list[Row]:
    texts = [(row.entry.example.text, row.entry.example.context) for row in rows]
    erased = forgotten_among(db, (text for pair in texts for text in pair))
    kept = [row for row, pair in zip(rows, texts, strict=True) if erased.isdisjoint(pair)]
    if rows and not kept:
        raise PaspError("Every --eval row was erased with `pasp forget`. Give other rows.")
    if len(kept) < len(rows):
        log.warning("Left out %d rows that `pasp forget` has erased.", len(rows) - len(kept))
    return kept


def store_measured(db: Connection, batches: Iterable[Batch]) -> list[int]:
    """Gives their ids, which are the same each time, so that an evaluation can resume."""
    hold_off_erasure(db)
    lock(db, IMPORT_LOCK)
    values = [
        {
            # Apart from an imported copy's, and in the same order, so both give the same sample.
            "digest": row.digest + MEASURED.encode(),
            **{name: getattr(row.entry.example, name) for name in ("text", "context", "label")},
            "dataset": row.dataset,
            "origin": MEASURED,
            "role": Role.EXCLUDED,
            "protected": is_protected(row.entry.example),
        }
        for row in held_out_rows(db, batches)
    ]
    adding = insert(examples)
    # Retention counts from a row's last use.
    again = {"dataset": adding.excluded.dataset, "created_at": sa.func.now()}
    adding = adding.on_conflict_do_update(index_elements=["digest"], set_=again)
    return sorted(db.scalars(adding.returning(examples.c.id), values))
