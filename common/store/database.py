"""Connecting to Postgres and bringing its schema up to date."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import sqlalchemy as sa
from sqlalchemy import Connection, Engine

from common.errors import PaspError

T = TypeVar("T")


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


def migrate(db: Connection) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    lock(db, "migrate")
    config = Config(attributes={"connection": db})
    scripts = str(Path(__file__).with_name("migrations"))
    config.set_main_option("script_location", scripts.replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        raise PaspError(
            f"The database was written by a newer pasp ({error}). Upgrade pasp."
        ) from error


def copy_rows(db: Connection, table: sa.Table, columns: str, rows: Iterable[Sequence[Any]]) -> None:
    """Inserts through COPY, which costs a tenth of an INSERT for each row."""
    cursor: Any = db.connection.cursor()
    with cursor, cursor.copy(f"COPY {table.name} ({columns}) FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


def all_as(kind: type[T], db: Connection, statement: sa.Executable) -> list[T]:
    """Rows as dataclasses; columns that the class lacks are dropped."""
    result = db.execute(statement)
    names = list(map(str, result.keys()))  # msgspec refuses SQLAlchemy's subclass of str
    return [msgspec.convert(dict(zip(names, row, strict=True)), kind) for row in result]


def one_as(kind: type[T], db: Connection, statement: sa.Executable) -> T | None:
    return next(iter(all_as(kind, db, statement)), None)
