"""Sessions, which live in Postgres so that any replica knows them and any of them can be ended."""

import hashlib
import secrets
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy import Connection

from common.store.database import one_as
from common.store.tables import console_sessions as sessions
from common.store.tables import console_users
from services.console.roles import User

SESSION_COOKIE = "pasp_session"


def new_token() -> str:
    return secrets.token_urlsafe(32)


def digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()


def csrf_token(token: str) -> str:
    """Only a page that was served to the cookie's holder knows it."""
    return digest(f"csrf:{token}").hex()


def open_session(db: Connection, name: str, hours: float) -> str:
    db.execute(sa.delete(sessions).where(sessions.c.expires_at < sa.func.now()))
    token, ends = new_token(), sa.func.now() + timedelta(hours=hours)
    db.execute(sa.insert(sessions).values(digest=digest(token), user_name=name, expires_at=ends))
    return token


def close_session(db: Connection, token: str) -> None:
    db.execute(sa.delete(sessions).where(sessions.c.digest == digest(token)))


def user_of(db: Connection, token: str) -> User | None:
    live = (sessions.c.digest == digest(token)) & (sessions.c.expires_at > sa.func.now())
    holder = sa.select(console_users.c.name, console_users.c.role).join(sessions).where(live)
    return one_as(User, db, holder)


def leave_notice(db: Connection, token: str, notice: dict[str, str] | None) -> None:
    db.execute(sa.update(sessions).where(sessions.c.digest == digest(token)).values(notice=notice))


def take_notice(db: Connection, token: str) -> dict[str, str] | None:
    notice = db.scalar(sa.select(sessions.c.notice).where(sessions.c.digest == digest(token)))
    if notice:
        leave_notice(db, token, None)
    return notice
