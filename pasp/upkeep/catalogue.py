"""pasp's tables as the database has them now, which may be in an older schema than the code's."""

import sqlalchemy as sa
from sqlalchemy import Connection

from common.store.tables import metadata

# Their rows describe running processes, would sign people in, or are texts that must not last.
NOT_BACKED_UP = {
    *("leaders", "replicas", "endpoint_calls"),
    *("console_sessions", "sign_in_failures"),
    *("tries", "try_sides"),
}


def stored_tables(db: Connection) -> list[sa.Table]:
    """Each comes after those that it points at."""
    found = sa.MetaData()
    found.reflect(db, only=lambda name, _: name in metadata.tables)
    return found.sorted_tables


def lasting_tables(db: Connection) -> list[sa.Table]:
    return [table for table in stored_tables(db) if table.name not in NOT_BACKED_UP]


def sequence_values(db: Connection) -> dict[str, int]:
    """Of the sequences that have been used."""
    used = sa.text(
        "SELECT sequencename, last_value FROM pg_sequences "
        "WHERE schemaname = current_schema() AND last_value IS NOT NULL"
    )
    return dict(db.execute(used).all())


def copy_target(db: Connection, table: str, columns: list[str]) -> str:
    quote = db.dialect.identifier_preparer.quote
    return f"{quote(table)} ({', '.join(map(quote, columns))})"
