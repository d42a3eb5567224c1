"""The metadata, and the kinds of column that many tables have."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData()


def required(name: str, *definition: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, *definition, nullable=False, **options)


def identity() -> sa.Column[int]:
    return sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True)


def created_at() -> sa.Column[datetime]:
    return required("created_at", sa.DateTime(timezone=True), server_default=sa.func.now())


def flag(name: str) -> sa.Column[bool]:
    return required(name, sa.Boolean, server_default=sa.false())
