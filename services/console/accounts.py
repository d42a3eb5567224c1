"""Users and their passwords. Every change is written to the audit log."""

import re
import threading
import unicodedata
from functools import cache

import sqlalchemy as sa
from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import Connection
from sqlalchemy.dialects.postgresql import insert

from common.errors import PaspError
from common.store.audit import record_change
from common.store.database import all_as
from common.store.tables import console_sessions, console_users
from services.console.roles import Role, User

MIN_PASSWORD_CHARS = 10
MAX_PASSWORD_CHARS = 256
_NAME = re.compile(r"\w[\w.@-]{0,63}")
# Decisions name the gate as they name a user.
_GATE_ACTOR = "gate"

_hasher = PasswordHasher()
# A hash takes 64 MiB, so a crowd at the sign-in page waits its turn.
_hashing = threading.Semaphore(2)


def name_key(name: str) -> str:
    """Full-width letters and capitals name the same user."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def all_users(db: Connection) -> list[User]:
    return all_as(User, db, sa.select(console_users).order_by(console_users.c.name))


def has_users(db: Connection) -> bool:
    return bool(db.scalar(sa.select(sa.exists().select_from(console_users))))


def add_user(db: Connection, actor: str, name: str, role: Role, password: str) -> None:
    if not _NAME.fullmatch(name := name_key(name)) or name == _GATE_ACTOR:
        raise PaspError(f"A name is up to 64 letters, digits or `_.@-`, and not {_GATE_ACTOR}.")
    row = {"name": name, "role": role, "password_hash": _hash(password)}
    adding = insert(console_users).values(row).on_conflict_do_nothing()
    if not db.scalar(adding.returning(console_users.c.name)):
        raise PaspError(f"{name} exists. Use `pasp users password` or `pasp users role`.")
    record_change(db, actor, "user.add", user=name, role=role)


def remove_user(db: Connection, actor: str, name: str) -> None:
    name = _change(db, name, sa.delete(console_users))
    record_change(db, actor, "user.remove", user=name)


def set_role(db: Connection, actor: str, name: str, role: Role) -> None:
    name = _change(db, name, sa.update(console_users).values(role=role))
    record_change(db, actor, "user.role", user=name, role=role)


def set_password(db: Connection, actor: str, name: str, password: str) -> None:
    name = _change(db, name, sa.update(console_users).values(password_hash=_hash(password)))
    db.execute(sa.delete(console_sessions).where(console_sessions.c.user_name == name))
    record_change(db, actor, "user.password", user=name)


def password_matches(db: Connection, name: str, password: str) -> bool:
    """Locks the user's row, so that a new password also ends a session that is being opened."""
    stored = None
    if _NAME.fullmatch(name):
        own = sa.select(console_users.c.password_hash).where(console_users.c.name == name)
        stored = db.scalar(own.with_for_update(read=True))
    try:
        with _hashing:
            _hasher.verify(stored or _decoy_hash(), _encoded(password))
    except VerificationError:
        return False
    return stored is not None


def _change(db: Connection, name: str, statement: sa.Update | sa.Delete) -> str:
    name = name_key(name)
    own = statement.where(console_users.c.name == name)
    if not (_NAME.fullmatch(name) and db.execute(own).rowcount):
        raise PaspError(f"There is no user {name!r}. See `pasp users list`.")
    return name


def _hash(password: str) -> str:
    if not MIN_PASSWORD_CHARS <= len(password) <= MAX_PASSWORD_CHARS:
        raise PaspError(
            f"A password has {MIN_PASSWORD_CHARS} to {MAX_PASSWORD_CHARS} characters. "
            "Choose another."
        )
    return _hasher.hash(_encoded(password))


def _encoded(password: str) -> bytes:
    return unicodedata.normalize("NFKC", password).encode(errors="surrogatepass")


@cache
def _decoy_hash() -> str:
    """Checked for an unknown name, which then takes as long as a known one."""
    return _hasher.hash("decoy")
