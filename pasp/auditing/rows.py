"""The rows of an audit. Nothing is stored."""

import logging
from collections.abc import Sequence
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.example import Example, Role, Source
from common.domain.policy import Policy
from common.errors import PaspError
from common.readers.examples import read_examples
from common.readers.minors import is_protected
from common.readers.options import ReadOptions
from common.readers.roles import Entry, identity, plan_roles
from common.store import sources
from common.store.runs import lineage_by_id
from common.store.tables import examples
from common.store.versions import champion

log = logging.getLogger(__name__)


def stored_rows(db: Connection, most_per_label: int) -> list[Source]:
    """Those on which the champion's lineage is reported."""
    rows = []
    if serving := champion(db):
        usable = sources.rows_for(db, lineage_by_id(db, serving.lineage_id), Role.TEST)
        rows = sources.load_sources(db, usable, most_per_label)
    if not rows:
        raise PaspError("No test rows are stored here. Give labelled text with --eval.")
    return rows


def file_rows(
    db: Connection, files: Sequence[Path], policy: Policy, reading: ReadOptions
) -> list[Source]:
    """Without those that resemble training rows, in an order that is not the files' own."""
    given = {
        (identity(example), example.label): (example, path.name)
        for path in files
        for example in read_examples(path, policy, reading)
    }
    rows = [given[key] for key in sorted(given)]
    columns = examples.c["text", "label", "context"]
    shaping = examples.c.role.in_((Role.TRAIN, Role.CALIBRATION, Role.GATE))
    seen = db.execute(sa.select(*columns).where(shaping | (examples.c.origin == "starter")))
    entries = [Entry(Example(*row), "train", Role.TRAIN) for row in seen]
    roles = plan_roles([*entries, *(Entry(example, "eval") for example, _ in rows)]).roles
    kept = [row for row, role in zip(rows, roles[len(entries) :], strict=True) if role is Role.TEST]
    if not kept:
        raise PaspError("Every --eval row resembles a training row. Give rows that are held out.")
    if len(kept) < len(rows):
        log.warning(
            "Left out %d rows that resemble training rows or have conflicting labels.",
            len(rows) - len(kept),
        )
    return [
        Source(at, row.text, row.label, row.context, protected=is_protected(row), dataset=dataset)
        for at, (row, dataset) in enumerate(kept, 1)
    ]
