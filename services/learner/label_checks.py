"""Checks the labels of newly imported rows, a bounded number at a time."""

import logging

import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.example import in_context
from common.store import sources
from common.store.database import lock
from common.store.doubts import CHECKED_KIND, check_is_due, next_unchecked_ids, record_check
from common.store.tables import examples
from services.learner.label_noise import MAX_CHARS, find_doubts_apart

log = logging.getLogger(__name__)

NEW_ROWS = 50_000
# New rows are judged beside a sample of all rows, since a file may hold a single label.
SAMPLE_ROWS = 30_000

_SHORT = sa.func.length(examples.c.text) + sa.func.length(examples.c.context) <= MAX_CHARS


def check_next_rows(db: Connection) -> bool:
    """False if no row was waiting."""
    if not check_is_due(db):
        return False
    lock(db, "label check")
    if not (ids := next_unchecked_ids(db, NEW_ROWS)):
        return False  # another process had the lock, and did it
    usable = CHECKED_KIND & _SHORT
    rows = sources.load_sources(db, usable & examples.c.id.between(ids[0], ids[-1]), NEW_ROWS)
    if not rows:
        record_check(db, ids[-1], {})
        return True
    per_label = SAMPLE_ROWS // len(sources.count_by_label(db, CHECKED_KIND))
    rows = list({r.id: r for r in rows + sources.load_sources(db, usable, per_label)}.values())
    texts, labels = [in_context(r.text, r.context) for r in rows], [r.label for r in rows]
    found = find_doubts_apart(texts, labels)
    record_check(db, ids[-1], {row.id: found.get(at) for at, row in enumerate(rows)})
    log.info("Checked the labels of %d rows; %d are in doubt.", len(rows), len(found))
    return True
