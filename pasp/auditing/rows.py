"""The rows of an audit. Nothing is stored."""

from collections.abc import Sequence

from sqlalchemy import Connection

from common.domain.example import Role, Source
from common.errors import PaspError
from common.readers.minors import is_protected
from common.store import sources
from common.store.importing import Batch
from common.store.measured_rows import held_out_rows
from common.store.runs import lineage_by_id
from common.store.versions import champion


def stored_rows(db: Connection, most_per_label: int) -> list[Source]:
    """Those on which the champion's lineage is reported."""
    rows = []
    if serving := champion(db):
        usable = sources.rows_for(db, lineage_by_id(db, serving.lineage_id), Role.TEST)
        rows = sources.load_sources(db, usable, most_per_label)
    if not rows:
        raise PaspError("No test rows are stored here. Give labelled text with --eval.")
    return rows


def file_rows(db: Connection, batches: Sequence[Batch]) -> list[Source]:
    rows = [(row.entry.example, row.dataset) for row in held_out_rows(db, batches)]
    return [
        Source(at, row.text, row.label, row.context, protected=is_protected(row), dataset=dataset)
        for at, (row, dataset) in enumerate(rows, 1)
    ]
