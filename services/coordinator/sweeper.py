"""Sends lost messages again, parks hopeless jobs and deletes model files that nobody needs."""

import logging
from collections import Counter

import sqlalchemy as sa
from sqlalchemy import Connection, Engine

from common.jobs.broker import Broker
from common.jobs.leases import mark_sent, park_exhausted, waiting_jobs
from common.jobs.tasks import service_of
from common.settings.jobs import JobsConfig
from common.store.database import BACKUP_LOCK, lock, try_lock
from common.store.model_files import ModelFiles
from common.store.runs import COORDINATOR_LOCK
from common.store.shadows import shadowed_versions
from common.store.tables import evaluations, fix_rounds, jobs, runs, versions
from common.store.versions import KEPT_CHAMPIONS, PUBLISH_LOCK, protected_versions
from services.coordinator.evaluation import Stage

log = logging.getLogger(__name__)

KEPT_HEADS = 4
OF_A_VARIANT = versions.c.lineage_id.in_(sa.select(runs.c.lineage_id).where(runs.c.variant != ""))
_AFTER_SFT = versions.c.generation > 0


def resend_overdue(
    engine: Engine, broker: Broker, config: JobsConfig, only: sa.ColumnElement[bool] | None = None
) -> None:
    """`only` is a condition on the jobs that may be sent."""
    with engine.begin() as db:
        for ticket in park_exhausted(db, config):
            log.error("Parked job %d (%s): it failed too often", ticket.job_id, ticket.task)
        waiting = waiting_jobs(db, config)
        if only is not None:
            chosen = set(db.scalars(sa.select(jobs.c.id).where(only)))
            waiting = [(ticket, late) for ticket, late in waiting if ticket.job_id in chosen]
    # A queue as long as its waiting jobs has lost nothing, and more messages would only pile up.
    due = Counter(service_of(ticket.task) for ticket, _ in waiting)
    short = {s for s in due if (queued := broker.queue_length(s)) is not None and queued < due[s]}
    if lost := [ticket for ticket, late in waiting if late and service_of(ticket.task) in short]:
        with engine.begin() as db:
            mark_sent(db, lost)
        broker.send(lost)


def prune_versions(engine: Engine, files: ModelFiles, champions: int = KEPT_CHAMPIONS) -> None:
    """The rows are marked first. If the files then stay, they are removed later as orphans."""
    with engine.begin() as db:
        if not try_lock(db, BACKUP_LOCK) or not (spare := _spare_versions(db, champions)):
            return
        lock(db, COORDINATOR_LOCK)
        lock(db, PUBLISH_LOCK)
        held = sa.select(versions.c.id).where(versions.c.id.in_(spare))
        # Whoever took one of them up before these locks has committed, or holds its row.
        spare = set(db.scalars(held.with_for_update(skip_locked=True))) & _spare_versions(
            db, champions
        )
        marking = sa.update(versions).where(versions.c.id.in_(spare)).values(pruned=True)
        folders = set(db.scalars(marking.returning(versions.c.folder)))
        # A head that was reset shares the folder of the version that it went back to.
        folders -= set(db.scalars(sa.select(versions.c.folder).where(~versions.c.pruned)))
    for folder in folders:
        files.remove(folder)


def _spare_versions(db: Connection, champions: int) -> set[int]:
    heads = sa.select(versions.c.id).order_by(versions.c.id.desc()).limit(KEPT_HEADS)
    variants = sa.select(sa.func.max(versions.c.id)).where(OF_A_VARIANT).group_by("lineage_id")
    newest_run = sa.select(sa.func.max(runs.c.id)).scalar_subquery()
    asked_for = evaluations.c.run_id.is_(None) & (evaluations.c.stage != Stage.DONE)
    in_use = (evaluations.c.run_id == newest_run) | asked_for
    evaluated = sa.select(evaluations.c.version_id).where(in_use)
    fixing = map(sa.select, fix_rounds.c["before_id", "checked_id", "after_id"])
    needed = sa.union(heads, variants, evaluated, shadowed_versions(), *fixing)
    # First, so that a version which is published meanwhile is not among them.
    whole = set(db.scalars(sa.select(versions.c.id).where(~versions.c.pruned, _AFTER_SFT)))
    return whole - set(db.scalars(needed)) - protected_versions(db, champions)
