"""Each service's queue and replicas. Read from Postgres, so it is right with no replica too."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.services import PLAYERS, SERVICES
from common.store.replicas import Replica
from common.store.tables import experience, jobs


@dataclass(frozen=True, slots=True)
class Queue:
    service: str
    # Those that are ready, and the share of their time that they have lately been working.
    replicas: int
    busy: float
    # Jobs that a replica could take now. For the learner, groups that are not yet published.
    waiting: int = 0
    oldest_seconds: float = 0.0
    running: int = 0
    # Jobs that wait for a paused endpoint or for their next try. More replicas would not help.
    delayed: int = 0
    delay_reason: str | None = None
    parked: int = 0


def read_queues(db: Connection, replicas: Sequence[Replica]) -> dict[str, Queue]:
    counts = _count_jobs(db)
    counts["learner"] = {"waiting": db.scalar(sa.select(sa.func.count()).select_from(experience))}
    queues = {}
    for service in SERVICES:
        shares = [r.busy for r in replicas if r.service == service and r.ready]
        # Of the others only one works at a time, and the rest stand by.
        busy = (fmean if service in PLAYERS else max)(shares or [0.0])
        queues[service] = Queue(service, len(shares), round(busy, 3), **counts.get(service, {}))
    return queues


def _count_jobs(db: Connection) -> dict[str, dict[str, Any]]:
    # A job that was held back is only as old as the time since it came free.
    free_since = sa.func.coalesce(jobs.c.leased_until, jobs.c.created_at)
    held = ~jobs.c.parked & sa.func.coalesce(jobs.c.leased_until > sa.func.now(), False)
    waiting, count = ~jobs.c.parked & ~held, sa.func.count()
    delayed = held & jobs.c.error.is_not(None)
    age = sa.extract("epoch", sa.func.now() - sa.func.min(free_since).filter(waiting))
    query = sa.select(
        sa.func.split_part(jobs.c.task, ".", 1).label("service"),
        count.filter(waiting).label("waiting"),
        sa.cast(sa.func.round(sa.func.greatest(age, 0), 1), sa.Float).label("oldest_seconds"),
        count.filter(held & jobs.c.error.is_(None)).label("running"),
        count.filter(delayed).label("delayed"),
        sa.func.max(jobs.c.error).filter(delayed).label("delay_reason"),
        count.filter(jobs.c.parked).label("parked"),
    )
    rows = map(dict, db.execute(query.group_by("service")).mappings())
    return {row.pop("service"): row for row in rows}
