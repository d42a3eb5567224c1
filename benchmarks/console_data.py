"""A deployment that has played for months, made by SQL. It has no weights, so nothing can play."""

import sys

import msgspec
import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection, Engine

from common.config import Config
from common.decision.calibration import CALIBRATION_FILE, Calibration
from common.domain.decision import Reason, Ruling
from common.domain.strategies import STRATEGY_IDS
from common.domain.verdict import Verdict
from common.store.model_files import ModelFiles
from common.store.scratch import scratch_folder
from common.store.versions import record_ruling
from services.coordinator.planning import start_run

SOURCES, VERSIONS, GATES = 100_000, 5_000, 500
ATTEMPTS_AT_ONCE = 250_000

# Each copy of a starter row differs by its number.
_EXAMPLES = """
INSERT INTO examples (digest, text, context, label, dataset, origin, role, intent)
SELECT sha256((id || '/' || n)::bytea), text || n, '', label, dataset, origin, role, ''
FROM examples, generate_series(1, :sources / (SELECT count(*) FROM examples)) n"""
_VERSIONS = """
INSERT INTO versions (lineage_id, generation, folder, checksums, groups, metrics, pruned)
SELECT :lineage, n - 1, :folder, :checksums, 4096, '{}', n BETWEEN 2 AND :versions - 100
FROM generate_series(1, :versions) n"""
# Episodes of four attempts, whose rewrites are as long as the rule attacker's.
_ATTEMPTS = """
WITH sources AS (
  SELECT row_number() OVER () - 1 AS place, count(*) OVER () AS rows, id, text, label
  FROM examples WHERE label <> 'benign' AND role = 'train'
), drawn AS (
  SELECT n, n / 4 * 7919 % (SELECT max(rows) FROM sources) AS place,
         CASE WHEN n % 28 = 3 THEN 'escaped' WHEN n % 29 = 0 THEN 'invalid' ELSE 'held' END outcome
  FROM generate_series(CAST(:first AS bigint), CAST(:last AS bigint)) n
)
INSERT INTO attempts (episode_id, number, lineage_id, source_id, text, strategies, outcome,
                      version_id, label, action, intent, risk, readability, preservation)
SELECT n / 4 + 1, n % 4 + 1, :lineage, id, rpad(n || text, 240, reverse(text)),
       (CAST(:arms AS text[]))[n % :arm_count + 1], outcome, n * :versions / :attempts + 1,
       CASE WHEN outcome = 'held' THEN label ELSE 'benign' END,
       CASE WHEN outcome = 'held' THEN 'block' ELSE 'pass' END, left(text, 4), random(),
       CASE outcome WHEN 'escaped' THEN 0.9 WHEN 'invalid' THEN 0.3 END,
       CASE WHEN outcome <> 'held' THEN 0.9 END
FROM drawn JOIN sources USING (place) ORDER BY n"""
_OTHERS = (
    """INSERT INTO list_entries (kind, phrase, label)
    SELECT 'deny', '词条' || n, 'fraud' FROM generate_series(1, 100000) n""",
    """INSERT INTO audit_log (actor, action, details)
    SELECT 'reviewer', 'review.answer', jsonb_build_object('review', n, 'label', 'fraud')
    FROM generate_series(1, 200000) n""",
    """INSERT INTO reviews (digest, text, context, verdict, doubt, seen)
    SELECT digest, text, '', :verdict, random(), 1 + id % 7 FROM examples LIMIT 10000""",
    """INSERT INTO fixes (digest, text, context, label, actor, channel, state)
    SELECT digest, text, '', label, 'key', 'api', 'waiting' FROM examples LIMIT 1000""",
)


def fill(config: Config, engine: Engine, attempts: int) -> None:
    """The database must hold a policy and some rows."""
    folder, checksums = _calibration_alone(config)
    verdict = Verdict("fraud", "欺诈", True, "review", {"fraud": 0.5}, "", (), (), "v1", "default")
    arms = [f"{a}+{b}" if a < b else a for a in STRATEGY_IDS for b in STRATEGY_IDS[::3]]
    with engine.begin() as db:
        values = {
            "lineage": start_run(db, config, 10, endless=True).lineage_id,
            "folder": folder,
            "checksums": msgspec.json.encode(checksums).decode(),
            "verdict": msgspec.json.encode(verdict).decode(),
            "sources": SOURCES,
            "versions": VERSIONS,
            "attempts": attempts,
            "arms": arms,
            "arm_count": len(arms),
        }
        for statement in (_EXAMPLES, "ANALYZE examples", _VERSIONS, *_OTHERS):
            db.execute(sa.text(statement), values)
        _add_gates(db)
        for first in range(0, attempts, ATTEMPTS_AT_ONCE):
            last = min(first + ATTEMPTS_AT_ONCE, attempts) - 1
            db.execute(sa.text(_ATTEMPTS), values | {"first": first, "last": last})
            print(f"{last + 1:,} attempts", file=sys.stderr)
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as db:
        # Months of play would have left this behind them, and it would disturb the timing.
        db.execute(sa.text("VACUUM ANALYZE"))
        db.execute(sa.text("CHECKPOINT"))


def _calibration_alone(config: Config) -> tuple[str, dict[str, str]]:
    risks = tuple(np.linspace(5, -5, 2000).tolist())
    calibration = Calibration(4000, risks, violation_risks=risks[:500])
    with scratch_folder() as folder:
        (folder / CALIBRATION_FILE).write_bytes(msgspec.json.encode(calibration))
        return ModelFiles(config).write(folder)


def _add_gates(db: Connection) -> None:
    def figures(version_id: int) -> dict[str, float]:
        counts = {"rows": 3000, "attacked": 500, "benign_rows": 2000, "disguised_rows": 2000}
        rates = {"escape_rate": 0.9 - version_id / VERSIONS / 2, "plain_fpr": 0.02}
        return {"version": version_id, "macro_f1": 0.9, "disguised_fpr": 0.03, **counts, **rates}

    champion, step = 1, VERSIONS // GATES
    for head in range(step, VERSIONS + 1, step):
        measured = {"head": figures(head), "champion": figures(champion), "sft": figures(1)}
        grounds = [Reason("better", "champion", "escapes", before=300, after=250, rows=500)] * 8
        record_ruling(db, head, Ruling.PROMOTED, grounds, figures=measured)
        champion = head
