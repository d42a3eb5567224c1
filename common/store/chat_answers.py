"""Answers that were paid for, by a digest of the question and the model."""

from collections.abc import Iterable
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy import Connection

from common.store.tables import chat_answers

_KEEP = sa.text(
    "INSERT INTO chat_answers (key, answer, expires_at) VALUES (:key, :answer, now() + :kept) "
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


def drop_expired_answers(db: Connection) -> None:
    db.execute(sa.delete(chat_answers).where(chat_answers.c.expires_at < sa.func.now()))
