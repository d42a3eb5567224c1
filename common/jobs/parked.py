"""Jobs that failed too often, and what an operator can do with them."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from common.errors import PaspError
from common.jobs.leases import Ticket
from common.store.audit import record_change
from common.store.database import all_as
from common.store.tables import jobs


@dataclass(frozen=True, slots=True)
class ParkedJob:
    """Without its payload, which holds users' text. `error` is None if its worker died."""

    id: int
    task: str
    evaluation_id: int | None
    claims: int
    error: str | None
    created_at: datetime


def parked_jobs(db: Connection) -> list[ParkedJob]:
    return all_as(ParkedJob, db, _listed())


def retry_jobs(db: Connection, actor: str, ids: Collection[int] | None) -> list[Ticket]:
    """Gives them all their tries again; None means every one. Send the tickets after the commit."""
    chosen = _lock_chosen(db, ids)
    # A lease that has just ended, so that their wait in the queue counts from now.
    fresh = {"parked": False, "claims": 0, "error": None, "leased_until": sa.func.now()}
    if found := [job.id for job in chosen]:
        db.execute(sa.update(jobs).where(jobs.c.id.in_(found)).values(fresh))
        record_change(db, actor, "jobs.retry", jobs=found)
    return [Ticket(job.id, job.task) for job in chosen]


def drop_jobs(db: Connection, actor: str, ids: Collection[int] | None) -> list[int]:
    """None means every training job. An evaluation that lost a job would look better than it is."""
    chosen = _lock_chosen(db, ids)
    evaluating = [job.id for job in chosen if job.evaluation_id is not None]
    if evaluating and ids is not None:
        raise PaspError(
            f"Job {evaluating[0]} is part of an evaluation, whose figures would be wrong without "
            "it. Retry it, or leave it to be removed with its evaluation."
        )
    if found := [job.id for job in chosen if job.evaluation_id is None]:
        db.execute(sa.delete(jobs).where(jobs.c.id.in_(found)))
        record_change(db, actor, "jobs.drop", jobs=found)
    return found


def _listed() -> sa.Select[Any]:
    return sa.select(*jobs.c[ParkedJob.__slots__]).where(jobs.c.parked).order_by(jobs.c.id)


def _lock_chosen(db: Connection, ids: Collection[int] | None) -> list[ParkedJob]:
    parked = all_as(ParkedJob, db, _listed().with_for_update())
    if ids is None:
        return parked
    if unknown := set(ids) - {job.id for job in parked}:
        raise PaspError(f"Job {min(unknown)} is not parked. `pasp jobs list` shows those that are.")
    return [job for job in parked if job.id in ids]
