"""The hashes of erased texts, which keep them from being stored again."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime
from hashlib import blake2b

import sqlalchemy as sa
from sqlalchemy import Connection
from sqlalchemy.dialects.postgresql import ARRAY, insert

from common.errors import PaspError
from common.store.locks import hold_off_erasure
from common.store.tables import forgotten

# Space, invisible characters, and what Postgres cannot store.
_IGNORED = re.compile(
    r"[\x00-\x20\x85\xad\u200b-\u200f\u2028-\u202e\u2060-\u206f\ud800-\udfff\ufeff\ufffd]"
)


class ForgottenText(PaspError):
    pass


def bare_text(text: str) -> str:
    """Stored hashes are of this form, so it must never change."""
    folded = _IGNORED.sub("", unicodedata.normalize("NFKC", text).casefold())
    return folded.lstrip("'")  # our CSV files put one before a formula


def text_digest(text: str) -> bytes:
    return blake2b(bare_text(text).encode(), digest_size=16, person=b"pasp forgotten").digest()


def forgotten_among(db: Connection, texts: Iterable[str]) -> set[str]:
    """Call it first in the transaction that stores the others: no erasure can then come between."""
    hold_off_erasure(db)
    if not db.scalar(sa.select(sa.exists().select_from(forgotten))):
        return set()
    digests = {text: text_digest(text) for text in texts if text}
    found = set(db.scalars(sa.select(forgotten.c.digest).where(_among(digests.values()))))
    return {text for text, digest in digests.items() if digest in found}


def refuse_forgotten(db: Connection, *texts: str) -> None:
    if forgotten_among(db, texts):
        raise ForgottenText(
            "This text was erased with `pasp forget`, so it cannot be stored. Give another."
        )


def remember_erasure(db: Connection, digests: Iterable[bytes]) -> None:
    if rows := [{"digest": digest} for digest in digests]:
        again = {"created_at": sa.func.now()}
        adding = insert(forgotten).on_conflict_do_update(index_elements=["digest"], set_=again)
        db.execute(adding, rows)


def last_erasure(db: Connection) -> datetime | None:
    return db.scalar(sa.select(sa.func.max(forgotten.c.created_at)))


def allow_again(db: Connection, texts: Iterable[str]) -> int:
    """Gives the number of hashes that were dropped."""
    return db.execute(sa.delete(forgotten).where(_among(map(text_digest, texts)))).rowcount


def _among(digests: Iterable[bytes]) -> sa.ColumnElement[bool]:
    listed = sa.literal(list(digests), ARRAY(sa.LargeBinary))
    return forgotten.c.digest.in_(sa.select(sa.func.unnest(listed)))
