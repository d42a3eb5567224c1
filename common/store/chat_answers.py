"""Answers that were paid for, by a digest of the question and the model."""

from collections.abc import Iterable
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy import Connection

# A job that was in hand during an erasure may go on asking about the erased text for a while.
_KEEP = sa.text(
    "INSERT INTO chat_answers (key, answer, expires_at) SELECT :key, :answer, now() + :kept "
    "WHERE NOT EXISTS (SELECT FROM forgotten WHERE created_at > now() - interval '1 hour') "
    "ON CONFLICT (key) DO UPDATE SET answer = excluded.answer, expires_at = excluded.expires_at"
)
_FIND = sa.text(
    "SELECT key, answer FROM chat_answers WHERE key = ANY(:keys) AND expires_at > now()"
)


def stored_answers(db: Connection, keys: Iterable[bytes]) -> dict[bytes, str | None]:
    """None stands for a question that the model would not or could not answer."""
    return {row.key: row.answer for row in db.execute(_FIND, {"keys": list(keys)})}


def keep_answer(db: Connection, key: bytes, answer: str | None, kept: timedelta) -> None:
    db.execute(_KEEP, {"key": key, "answer": answer, "kept": kept})
