"""Sends lost messages again, parks hopeless jobs and deletes model files that nobody needs."""

import logging
from collections import Counter

import sqlalchemy as sa
from sqlalchemy import Engine

from common.jobs.broker import Broker
from common.jobs.leases import mark_sent, park_exhausted, waiting_jobs
from common.jobs.tasks import service_of
from common.settings.jobs import JobsConfig
from common.store.model_files import ModelFiles
from common.store.tables import decisions, evaluations, jobs, runs, versions
from services.coordinator.evaluation import Stage

log = logging.getLogger(__name__)

KEPT_HEADS = 4
KEPT_CHAMPIONS = 10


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


def prune_versions(engine: Engine, files: ModelFiles) -> None:
    """Keeps SFT versions, recent heads and champions, variants, and what is being evaluated."""
    heads = sa.select(versions.c.id).order_by(versions.c.id.desc()).limit(KEPT_HEADS)
    promoted = sa.select(decisions.c.version_id).where(decisions.c.promoted)
    champions = promoted.order_by(decisions.c.id.desc()).limit(KEPT_CHAMPIONS)
    newest_run = sa.select(sa.func.max(runs.c.id)).scalar_subquery()
    asked_for = evaluations.c.run_id.is_(None) & (evaluations.c.stage != Stage.DONE)
    in_use = (evaluations.c.run_id == newest_run) | asked_for
    evaluated = sa.select(evaluations.c.version_id).where(in_use)
    of_variants = versions.c.lineage_id.in_(
        sa.select(runs.c.lineage_id).where(runs.c.variant != "")
    )
    variants = sa.select(sa.func.max(versions.c.id)).where(of_variants).group_by("lineage_id")
    unneeded = [versions.c.id.not_in(kept) for kept in (heads, champions, evaluated, variants)]
    prune = sa.update(versions).where(~versions.c.pruned, versions.c.generation > 0, *unneeded)
    with engine.begin() as db:
        for folder in db.scalars(prune.values(pruned=True).returning(versions.c.folder)):
            files.remove(folder)
