"""Brings a copy of a trained home to the usual size, or to a multiple of it."""

import sqlalchemy as sa
from sqlalchemy import Connection, Engine

from common.errors import PaspError
from common.store.doubts import check_is_due, record_check
from common.store.resembling import sign_unsigned
from common.store.sources import has_user_rows
from common.store.tables import attempts, examples, list_entries
from common.store.versions import champion

TRAINING_ATTEMPTS = 30_000
LISTED_PHRASES = 1_000

_TRIM = """
DELETE FROM attempts WHERE evaluation_id IS NULL AND episode_id < (
  SELECT episode_id FROM attempts WHERE evaluation_id IS NULL
  ORDER BY episode_id DESC OFFSET :attempts LIMIT 1
)"""
# Halves of two rows, since copies would be near-duplicates, which take other paths.
_MORE_ROWS = """
INSERT INTO examples (digest, text, context, label, dataset, origin, role, protected, intent)
SELECT sha256((id || '/' || n)::bytea),
       left(text, length(text) / 2) || substr(other, length(other) / 2 + 1),
       context, label, dataset, origin, role, protected, intent
FROM (
  SELECT *, lead(text, n, text) OVER (PARTITION BY n, label, origin, role ORDER BY id) AS other
  FROM examples, generate_series(1, :scale - 1) n WHERE origin IN ('train', 'eval')
) pairs"""
_COPIED = ", ".join(column.name for column in attempts.c if column.name != "episode_id")
_MORE_ATTEMPTS = f"""
WITH own AS (SELECT * FROM attempts WHERE evaluation_id IS NULL), ids AS (
  SELECT max(episode_id) - min(episode_id) + 1 AS span, min(episode_id) AS least,
         nextval('episode_ids') AS free FROM own
)
INSERT INTO attempts (episode_id, {_COPIED})
SELECT free + episode_id - least + span * (n - 1), {_COPIED}
FROM own, ids, generate_series(1, :scale - 1) n ORDER BY 1"""
_SKIP_IDS = """
SELECT setval('episode_ids', greatest(max(episode_id), nextval('episode_ids'))) FROM attempts"""
_PHRASES = """
INSERT INTO list_entries (kind, phrase)
SELECT 'allow', '词条' || n FROM generate_series(1, :phrases * :scale) n ON CONFLICT DO NOTHING"""


def grow(engine: Engine, scale: int) -> dict[str, int]:
    """Gives the sizes that it reached."""
    values = {"scale": scale, "attempts": TRAINING_ATTEMPTS, "phrases": LISTED_PHRASES}
    with engine.begin() as db:
        if not (champion(db) and has_user_rows(db, "train")):
            raise PaspError("The home lacks a champion, or rows of yours. Use `pasp run --data`.")
        for statement in (_TRIM, _MORE_ROWS, _MORE_ATTEMPTS, _SKIP_IDS, _PHRASES):
            db.execute(sa.text(statement), values)
        sign_unsigned(db, sa.true())  # as an import would have
        if check_is_due(db):
            record_check(db, db.execute(sa.select(sa.func.max(examples.c.id))).scalar_one(), {})
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as db:
        # Or Postgres would do both in the middle of some timing.
        db.execute(sa.text("VACUUM ANALYZE"))
        db.execute(sa.text("CHECKPOINT"))
        return {table.name: _count(db, table) for table in (examples, attempts, list_entries)}


def _count(db: Connection, table: sa.Table) -> int:
    return db.execute(sa.select(sa.func.count()).select_from(table)).scalar_one()
