"""Texts typed on the Try page, and the workers' replies. None is kept for long."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import msgspec
import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.attempt import Attempt
from common.domain.reading import Reading
from common.domain.verdict import Item
from common.jobs.leases import remove_jobs
from common.jobs.tasks import Reply, Search, evaluation_scope
from common.store.tables import arms, evaluations, jobs, tries, try_sides

KEPT_MINUTES = 60
KEPT_FOR_EACH_USER = 50

_NAME = "try "
_SINCE = sa.func.now() - timedelta(minutes=KEPT_MINUTES)
_KEPT = tries.c.created_at > _SINCE
# The evaluations that only carry a try's jobs, and measure nothing.
OF_A_TRY = evaluations.c.run_id.is_(None) & evaluations.c.name.startswith(_NAME)


@dataclass(frozen=True, slots=True)
class OpenJob:
    task: str
    parked: bool
    error: str | None


@dataclass(frozen=True, slots=True)
class Side:
    """What one version has made of the text so far. `job` is the step that it waits for."""

    evaluation_id: int
    version_id: int
    reading: Reading | None
    attempts: tuple[Attempt, ...]
    job: OpenJob | None

    @property
    def waiting(self) -> bool:
        return self.job is not None and not self.job.parked


@dataclass(frozen=True, slots=True)
class Try:
    """`label` is the violation as which it was attacked, if it was."""

    id: int
    item: Item
    label: str | None
    sides: tuple[Side, ...]

    @property
    def waiting(self) -> bool:
        return any(side.waiting for side in self.sides)


def add_try(db: Connection, owner: str, item: Item, version_ids: Sequence[int]) -> Try:
    own = sa.select(tries.c.id).where(tries.c.owner == owner).order_by(tries.c.id.desc())
    if oldest := list(db.scalars(own.offset(KEPT_FOR_EACH_USER - 1))):
        erase_tries(db, tries.c.id.in_(oldest))
    row = {"owner": owner, "text": item.text, "context": item.context}
    try_id = db.execute(sa.insert(tries).values(row).returning(tries.c.id)).scalar_one()
    sides = []
    for version_id in version_ids:
        carrier = {"name": f"{_NAME}{try_id} {version_id}", "version_id": version_id}
        adding = sa.insert(evaluations).values(stage="new", **carrier).returning(evaluations.c.id)
        evaluation_id = db.execute(adding).scalar_one()
        db.execute(sa.insert(try_sides).values(evaluation_id=evaluation_id, try_id=try_id))
        sides.append(Side(evaluation_id, version_id, None, (), None))
    return Try(try_id, item, None, tuple(sides))


def find_try(db: Connection, owner: str, try_id: int) -> Try | None:
    own = sa.select(tries).where(tries.c.id == try_id, tries.c.owner == owner, _KEPT)
    if (found := db.execute(own).first()) is None:
        return None
    # One statement, so that a job and the reply that ends it are never both missed.
    rows = db.execute(
        sa.select(
            *try_sides.c["evaluation_id", "reading", "attempts"],
            evaluations.c.version_id,
            *jobs.c["task", "parked", "error"],
        )
        .join_from(try_sides, evaluations)
        .outerjoin(jobs, jobs.c.evaluation_id == evaluations.c.id)
        .where(try_sides.c.try_id == try_id)
        .order_by(evaluations.c.id)
    )
    sides = tuple(
        Side(
            row.evaluation_id,
            row.version_id,
            msgspec.msgpack.decode(row.reading, type=Reading) if row.reading else None,
            msgspec.msgpack.decode(row.attempts, type=tuple[Attempt, ...]) if row.attempts else (),
            OpenJob(row.task, row.parked, row.error) if row.task else None,
        )
        for row in rows
    )
    return Try(found.id, Item(found.text, found.context), found.label, sides)


def count_waiting(db: Connection, owner: str) -> int:
    """The owner's tries for which a worker still has something to do."""
    waiting = (
        sa.select(sa.func.count(tries.c.id.distinct()))
        .join_from(tries, try_sides)
        .join(jobs, jobs.c.evaluation_id == try_sides.c.evaluation_id)
        .where(tries.c.owner == owner, ~jobs.c.parked, _KEPT)
    )
    return db.scalar(waiting) or 0


def hold_versions(db: Connection, owner: str, try_id: int) -> None:
    """An unfinished evaluation keeps its version's files. The owner's idle tries let theirs go."""
    held = (tries.c.id == try_id) | sa.exists().where(jobs.c.evaluation_id == evaluations.c.id)
    own = try_sides.c.evaluation_id == evaluations.c.id, try_sides.c.try_id == tries.c.id
    stage = sa.case((held, "new"), else_="done")
    db.execute(sa.update(evaluations).where(*own, tries.c.owner == owner).values(stage=stage))


def mark_attacked(db: Connection, try_id: int, label: str) -> None:
    db.execute(sa.update(tries).where(tries.c.id == try_id).values(label=label))


def store_reply(db: Connection, reply: Reply) -> None:
    own = sa.update(try_sides).where(try_sides.c.evaluation_id == reply.evaluation_id)
    db.execute(own.values(reading=msgspec.msgpack.encode(reply.reading)))


def store_tried_attempts(db: Connection, search: Search) -> None:
    (episode,) = search.episodes
    own = sa.update(try_sides).where(try_sides.c.evaluation_id == search.evaluation_id)
    db.execute(own.values(attempts=msgspec.msgpack.encode(episode.attempts)))


def erase_tries(db: Connection, which: sa.ColumnElement[bool]) -> int:
    """`which` is a condition on `tries`. Their replies, attempts, arms and open jobs go too."""
    carriers = sa.select(try_sides.c.evaluation_id).join_from(try_sides, tries).where(which)
    _erase_evaluations(db, list(db.scalars(carriers)))
    return db.execute(sa.delete(tries).where(which)).rowcount


def expire_tries(db: Connection) -> int:
    old = sa.select(evaluations.c.id).where(OF_A_TRY, evaluations.c.created_at <= _SINCE)
    _erase_evaluations(db, list(db.scalars(old)))  # a backup has these without their tries
    return erase_tries(db, ~_KEPT)


def _erase_evaluations(db: Connection, ids: list[int]) -> None:
    if not ids:
        return
    remove_jobs(db, jobs.c.evaluation_id.in_(ids))
    db.execute(sa.delete(arms).where(arms.c.scope.in_(list(map(evaluation_scope, ids)))))
    db.execute(sa.delete(evaluations).where(evaluations.c.id.in_(ids)))
