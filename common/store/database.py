"""Connecting to Postgres and bringing its schema up to date."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import psycopg
import sqlalchemy as sa
from sqlalchemy import Connection, Engine

from common.errors import PaspError

T = TypeVar("T")

_MIGRATIONS = Path(__file__).with_name("migrations")


class NewerSchema(PaspError):
    pass


def open_database(url: str) -> Engine:
    try:
        parsed = sa.make_url(url).set(drivername="postgresql+psycopg")
    except (sa.exc.ArgumentError, ValueError) as error:
        raise PaspError(
            "The database URL is malformed. Write it as postgresql://user:password@host/name."
        ) from error
    return sa.create_engine(
        parsed,
        hide_parameters=True,  # they hold users' text
        pool_pre_ping=True,
        connect_args={"connect_timeout": 5, "tcp_user_timeout": 30_000},
    )


def lock(db: Connection, name: str) -> None:
    """Waits until no other transaction holds `name`, and holds it until this one ends."""
    db.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(name))))


def try_lock(db: Connection, name: str, *, shared: bool = False) -> bool:
    """As `lock`, but gives False instead of waiting."""
    taking = (
        sa.func.pg_try_advisory_xact_lock_shared if shared else sa.func.pg_try_advisory_xact_lock
    )
    return bool(db.scalar(sa.select(taking(sa.func.hashtext(name)))))


@cache
def known_revisions() -> tuple[str, ...]:
    """The schemas that this code can open, oldest first. Each file is named after its own."""
    return tuple(sorted(p.name.partition("_")[0] for p in _MIGRATIONS.glob("versions/[0-9]*.py")))


def schema_revision(db: Connection) -> str | None:
    """None for a database that has never been set up. Raises NewerSchema for an unknown one."""
    if db.scalar(sa.select(sa.func.to_regclass("alembic_version"))) is None:
        return None
    found: str | None = db.scalar(sa.text("SELECT version_num FROM alembic_version"))
    if found is not None and found not in known_revisions():
        raise NewerSchema(
            f"The database was written by a newer pasp (its schema is {found}, and this one "
            f"knows up to {known_revisions()[-1]}). Upgrade pasp, or restore an older backup."
        )
    return found


def migrate(db: Connection, revision: str | None = None) -> None:
    """To the newest schema, unless another is named."""
    revision = revision or known_revisions()[-1]
    if schema_revision(db) == revision:
        return
    from alembic import command
    from alembic.config import Config

    lock(db, "migrate")
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, revision)


@contextmanager
def driver_cursor(db: Connection) -> Iterator[Any]:
    """For COPY, which SQLAlchemy lacks. Its callers would not know the driver's own errors."""
    cursor: Any = db.connection.cursor()
    try:
        with cursor:
            yield cursor
    except psycopg.OperationalError as error:
        raise sa.exc.OperationalError("COPY", None, error) from error


def copy_rows(db: Connection, table: sa.Table, columns: str, rows: Iterable[Sequence[Any]]) -> None:
    """Inserts through COPY, which costs a tenth of an INSERT for each row."""
    statement = f"COPY {table.name} ({columns}) FROM STDIN"
    with driver_cursor(db) as cursor, cursor.copy(statement) as copy:
        for row in rows:
            copy.write_row(row)


def all_as(kind: type[T], db: Connection, statement: sa.Executable) -> list[T]:
    """Rows as dataclasses; columns that the class lacks are dropped."""
    result = db.execute(statement)
    names = list(map(str, result.keys()))  # msgspec refuses SQLAlchemy's subclass of str
    return [msgspec.convert(dict(zip(names, row, strict=True)), kind) for row in result]


def one_as(kind: type[T], db: Connection, statement: sa.Executable) -> T | None:
    return next(iter(all_as(kind, db, statement)), None)
