"""Erases texts, with all that was derived from them, while the loop plays on."""

import logging
import re
import time
from collections.abc import Collection
from dataclasses import dataclass

import psycopg
import sqlalchemy as sa
from sqlalchemy import Connection, Engine

from common.domain.policy import BENIGN
from common.errors import PaspError
from common.jobs.tasks import evaluation_scope
from common.store import tables
from common.store.audit import record_change
from common.store.database import lock, try_lock
from common.store.forgotten import remember_erasure, text_digest
from common.store.locks import BACKUP_LOCK, ERASURE_LOCK, FIXES_LOCK, lock_releases
from common.store.sources import Condition, id_among
from common.store.tables import arms, attempts, evaluations, examples, fixes, jobs
from common.store.tries import erase_tries
from common.store.versions import champion
from pasp.upkeep.copies import Copies, Learner, Request, find_copies, learners_of
from services.coordinator.evaluation import Stage

log = logging.getLogger(__name__)

# The strategies that put sentences of benign rows around a rewrite, with no record of whose.
PADDING_STRATEGIES = ("NOISE-001", "NOISE-003", "CTX-004")
PATIENCE_SECONDS = 300

_PADDED = (attempts.c.text != "") & attempts.c.strategies.regexp_match("|".join(PADDING_STRATEGIES))
_SOURCE_IN_JSON = re.compile(rb'\{"id":(\d+),"text":')
# Whoever has read a source, or is storing what came of one, ends first; the others wait. The
# timeout is under Postgres's for deadlocks, so that it is the erasure that steps back.
_HOLD_STILL = (
    "SET LOCAL lock_timeout = '900ms'; "
    "LOCK examples IN ACCESS EXCLUSIVE MODE; "
    "LOCK jobs, experience, chat_answers IN EXCLUSIVE MODE; "
    "SET LOCAL lock_timeout = 0"
)


@dataclass(frozen=True)
class Erasure:
    """`deleted` counts rows by table. `quoting` has the ids of rows that stay, by table."""

    texts: int
    unknown_texts: int
    source_ids: list[int]
    deleted: dict[str, int]
    blanked_attempts: int
    restarted_evaluations: list[int]
    quoting: dict[str, list[int]]
    versions: list[Learner]
    champion_learnt: bool


def preview_erasure(db: Connection, request: Request) -> Erasure:
    copies = find_copies(db, request)
    blanked = _count(db, attempts, _PADDED) if _may_have_padded(db, copies) else 0
    return _erasure(db, copies, blanked, deleting=False)


def erase(engine: Engine, request: Request, actor: str) -> Erasure:
    deadline, blanked = time.monotonic() + PATIENCE_SECONDS, 0
    while time.monotonic() < deadline:
        try:
            with engine.begin() as db:
                if not try_lock(db, BACKUP_LOCK):
                    log.info("Waiting for a backup or another erasure to end.")
                    lock(db, BACKUP_LOCK)
                lock(db, ERASURE_LOCK)
                copies = find_copies(db, request)
                if padded := _may_have_padded(db, copies):
                    with engine.begin() as ahead:  # the long part, which holds nobody up
                        blanked += _blank_padded(ahead)
                lock_releases(db)
                lock(db, FIXES_LOCK)
                db.exec_driver_sql(_HOLD_STILL)
                late = _blank_padded(db) if padded else 0
                erasure = _erasure(db, copies, blanked + late, deleting=True)
                remember_erasure(db, map(text_digest, copies.texts))
                record_change(db, actor, "forget", texts=erasure.texts, deleted=erasure.deleted)
            return erasure
        except sa.exc.OperationalError as error:
            crowded = psycopg.errors.LockNotAvailable | psycopg.errors.DeadlockDetected
            if not isinstance(error.orig, crowded):
                raise
            time.sleep(0.5)
    raise PaspError("The tables stayed busy, so the text is still stored. Run the command again.")


def _erasure(db: Connection, copies: Copies, blanked: int, *, deleting: bool) -> Erasure:
    learners, serving = learners_of(db, copies.source_ids), champion(db)
    restarted = _evaluations_at_work_on(db, copies.source_ids)
    deleted = {}
    for table, rows in _derived(copies, restarted):
        if not deleting:
            count = _count(db, table, rows)
        elif table is tables.tries:
            count = erase_tries(db, rows)
        else:
            count = db.execute(sa.delete(table).where(rows)).rowcount
        if count:
            deleted[str(table.name)] = count
    if deleting:
        # With some of its jobs gone, an evaluation would pass for whole. So it starts again.
        again = sa.update(evaluations).where(id_among(evaluations.c.id, restarted))
        db.execute(again.values(stage=Stage.NEW))
    return Erasure(
        texts=len(copies.texts),
        unknown_texts=len(copies.texts - copies.stored),
        source_ids=copies.source_ids,
        deleted=deleted,
        blanked_attempts=blanked,
        restarted_evaluations=restarted,
        quoting=copies.quoting,
        versions=learners,
        champion_learnt=any(serving and one.id == serving.id for one in learners),
    )


def _derived(copies: Copies, restarted: list[int]) -> list[tuple[sa.Table, Condition]]:
    """The rows that go. Where nothing records which text a row came of, all of its kind do."""
    ids = copies.source_ids
    any_source = sa.true() if ids else sa.false()
    # A relabelled text has a new id, so its earlier attempts have lost their source.
    sourceless = ~sa.exists().where(examples.c.id == attempts.c.source_id)
    of_source = id_among(attempts.c.source_id, ids) | sourceless
    return [
        (tables.tries, sa.true()),
        (tables.chat_answers, sa.true()),
        (tables.reviews, copies.rows_of(tables.reviews)),
        (fixes, copies.rows_of(fixes) | id_among(fixes.c.source_id, ids)),
        (
            jobs,
            any_source
            & (jobs.c.evaluation_id.is_(None) | id_among(jobs.c.evaluation_id, restarted)),
        ),
        (tables.experience, any_source),
        (attempts, any_source & (of_source | id_among(attempts.c.evaluation_id, restarted))),
        (arms, arms.c.scope.in_(list(map(evaluation_scope, restarted)))),
        *(
            (t, id_among(t.c.source_id, ids))
            for t in (tables.doubts, tables.judge_marks, tables.gate_uses)
        ),
        (examples, copies.rows_of(examples)),
    ]


def _evaluations_at_work_on(db: Connection, source_ids: Collection[int]) -> list[int]:
    """An evaluation's jobs carry their sources whole, those for padding included."""
    wanted = set(source_ids)
    own = sa.select(jobs.c.evaluation_id, jobs.c.payload).where(jobs.c.evaluation_id.is_not(None))
    return sorted(
        {
            evaluation_id
            for evaluation_id, payload in db.execute(own, execution_options={"yield_per": 16})
            if not wanted.isdisjoint(map(int, _SOURCE_IN_JSON.findall(payload)))
        }
    )


def _may_have_padded(db: Connection, copies: Copies) -> bool:
    once_benign = (examples.c.label == BENIGN) | examples.c.relabelled
    return bool(db.scalar(sa.select(sa.exists().where(copies.rows_of(examples), once_benign))))


def _blank_padded(db: Connection) -> int:
    """Their outcomes stay, so that no figure changes."""
    return db.execute(sa.update(attempts).where(_PADDED).values(text="", intent=None)).rowcount


def _count(db: Connection, table: sa.Table, rows: Condition) -> int:
    return db.scalar(sa.select(sa.func.count()).select_from(table).where(rows)) or 0
