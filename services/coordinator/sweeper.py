"""Sends lost messages again, and parks hopeless jobs."""

import logging
from collections import Counter

import sqlalchemy as sa
from sqlalchemy import Engine

from common.jobs.broker import Broker
from common.jobs.leases import mark_sent, park_exhausted, waiting_jobs
from common.jobs.tasks import service_of
from common.settings.jobs import JobsConfig
from common.store.tables import jobs

log = logging.getLogger(__name__)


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
