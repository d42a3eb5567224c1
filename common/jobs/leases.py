"""Jobs as rows. Whoever holds a job's latest claim is the only one who can finish it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec
import sqlalchemy as sa
from sqlalchemy import Connection

from common.jobs.tasks import Job
from common.settings.jobs import JobsConfig
from common.store.tables import jobs

_UNLEASED = sa.or_(jobs.c.leased_until.is_(None), jobs.c.leased_until < sa.func.now())
_WAITING = sa.and_(~jobs.c.parked, _UNLEASED)


@dataclass(frozen=True, slots=True)
class Ticket:
    """All that a message says."""

    job_id: int
    task: str


@dataclass(frozen=True, slots=True)
class Claim:
    job_id: int
    number: int
    task: str
    payload: bytes
    age: timedelta


def _after(seconds: float) -> sa.ColumnElement[datetime]:
    return sa.func.now() + timedelta(seconds=seconds)


def _held(claim: Claim) -> sa.ColumnElement[bool]:
    return sa.and_(jobs.c.id == claim.job_id, jobs.c.claims == claim.number)


def _unlocked(*conditions: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    """Leaves out the rows that a transaction holds, whose process may be frozen."""
    return jobs.c.id.in_(sa.select(jobs.c.id).where(*conditions).with_for_update(skip_locked=True))


def add_jobs(db: Connection, new: Iterable[Job]) -> list[Ticket]:
    """Send the tickets only after the commit, or a worker may look before the rows exist."""
    rows = [
        {
            "task": job.task.name,
            "payload": msgspec.json.encode(job.payload),
            "evaluation_id": getattr(job.payload, "evaluation_id", None),
        }
        for job in new
    ]
    if not rows:
        return []
    added = db.execute(sa.insert(jobs).returning(jobs.c.id, jobs.c.task), rows)
    return [Ticket(*row) for row in added]


def claim_job(db: Connection, job_id: int, config: JobsConfig) -> Claim | None:
    """Counts the claim first, so that a job which kills its worker still runs out of them."""
    free = _unlocked(jobs.c.id == job_id, _WAITING, jobs.c.claims < config.max_claims)
    row = db.execute(
        sa.update(jobs)
        .where(free)
        .values(claims=jobs.c.claims + 1, leased_until=_after(config.lease_seconds))
        .returning(*jobs.c["id", "claims", "task", "payload"], sa.func.now() - jobs.c.created_at)
    ).first()
    return None if row is None else Claim(*row)


def renew_leases(db: Connection, claims: Iterable[Claim], seconds: float) -> None:
    held = _unlocked(sa.or_(sa.false(), *map(_held, claims)))
    db.execute(sa.update(jobs).where(held).values(leased_until=_after(seconds), error=None))


def hold_job(db: Connection, claim: Claim, seconds: float, error: str) -> None:
    db.execute(
        sa.update(jobs).where(_held(claim)).values(leased_until=_after(seconds), error=error)
    )


def postpone_job(db: Connection, claim: Claim, seconds: float, reason: str) -> None:
    waiting = {"leased_until": _after(seconds), "claims": claim.number - 1, "error": reason}
    db.execute(sa.update(jobs).where(_held(claim)).values(waiting))


def finish_job(db: Connection, claim: Claim) -> bool:
    """False if the job has gone to another worker, whose results will count instead."""
    return db.execute(sa.delete(jobs).where(_held(claim))).rowcount == 1


def remove_jobs(db: Connection, which: sa.ColumnElement[bool]) -> None:
    """A job that ends while we wait for its row leaves a successor, which the next pass sees."""
    while db.scalar(sa.select(sa.select(jobs.c.id).where(which).exists())):
        db.execute(sa.delete(jobs).where(which))


def park_exhausted(db: Connection, config: JobsConfig) -> list[Ticket]:
    exhausted = sa.update(jobs).where(_unlocked(_WAITING, jobs.c.claims >= config.max_claims))
    parked = db.execute(exhausted.values(parked=True).returning(jobs.c.id, jobs.c.task))
    return [Ticket(*row) for row in parked]


def waiting_jobs(db: Connection, config: JobsConfig) -> list[tuple[Ticket, bool]]:
    """Every job that nobody holds, and whether its message is overdue."""
    overdue = jobs.c.sent_at < _after(-config.resend_seconds)
    rows = db.execute(sa.select(jobs.c.id, jobs.c.task, overdue).where(_WAITING).order_by("id"))
    return [(Ticket(job_id, task), late) for job_id, task, late in rows]


def mark_sent(db: Connection, tickets: Iterable[Ticket]) -> None:
    ids = [ticket.job_id for ticket in tickets]
    db.execute(sa.update(jobs).where(_unlocked(jobs.c.id.in_(ids))).values(sent_at=sa.func.now()))


def jobs_wait_for(db: Connection, folder: str) -> bool:
    """Whether a worker has found the version in this folder damaged."""
    return bool(db.scalar(sa.select(sa.exists().where(jobs.c.error.contains(folder)))))
