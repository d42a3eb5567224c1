"""Finds the stored rows that resemble new ones, from their signatures alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.example import in_context
from common.readers.near_duplicates import (
    Signatures,
    connected_to,
    pairs_among,
    signatures_of,
    signing_method,
)
from common.store.database import copy_rows, lock
from common.store.locks import IMPORT_LOCK
from common.store.sources import Condition, id_among
from common.store.tables import examples, signatures

_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True, slots=True)
class Resembling:
    """`signatures` has those of the rows with these `ids`, which ascend, then the new ones."""

    ids: list[int]
    signatures: Signatures


def resembling(db: Connection, among: Condition, new: Signatures) -> Resembling:
    """The rows `among` that a chain of near-duplicates joins to a new one."""
    sign_unsigned(db, among)
    starter = examples.c.origin == "starter"
    query = sa.select(examples.c.id, starter, signatures.c.signature).join(signatures).where(among)
    ids, starters, parts = list[int](), list[bool](), []
    streamed = query.order_by(examples.c.id).execution_options(yield_per=_ROWS_AT_ONCE)
    for rows in db.execute(streamed).partitions():
        own_ids, own_starters, packed = zip(*rows, strict=True)
        ids += own_ids
        starters += own_starters
        parts.append(np.frombuffer(b"".join(packed), new.dtype).reshape(-1, new.shape[1]))
    if not ids:
        return Resembling([], new)
    every = np.concatenate([*parts, new])
    parts.clear()
    is_new = np.arange(len(every)) >= len(ids)
    # Starter rows go last, where they cannot alter the pairs among a user's rows.
    order = np.argsort(np.append(starters, np.zeros(len(new), bool)), kind="stable")
    joined = np.flatnonzero(connected_to(is_new, pairs_among(every, order)))
    return Resembling([ids[at] for at in joined[joined < len(ids)]], every[joined])


def store_signatures(db: Connection, digests: Sequence[bytes], signed: Signatures) -> None:
    method = signing_method()
    rows = ((digest, method, own.tobytes()) for digest, own in zip(digests, signed, strict=True))
    copy_rows(db, signatures, "digest, method, signature", rows)


def sign_unsigned(db: Connection, among: Condition) -> None:
    """Fixes have no signature at first, nor have rows that another version of pasp stored."""
    lock(db, IMPORT_LOCK)
    db.execute(sa.delete(signatures).where(signatures.c.method != signing_method()))
    unsigned = ~sa.exists().where(signatures.c.digest == examples.c.digest)
    # All ids first: an open cursor would search the new signatures again for each row.
    ids = db.scalars(sa.select(examples.c.id).where(among, unsigned)).all()
    for first in range(0, len(ids), _ROWS_AT_ONCE):
        some = id_among(examples.c.id, ids[first : first + _ROWS_AT_ONCE])
        rows = db.execute(sa.select(*examples.c["digest", "text", "context"]).where(some)).all()
        texts = [in_context(row.text, row.context) for row in rows]
        store_signatures(db, [row.digest for row in rows], signatures_of(texts))
