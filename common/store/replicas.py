"""The processes that have lately reported in."""

from dataclasses import asdict, dataclass
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy import Connection
from sqlalchemy.dialects.postgresql import insert

from common.store.database import all_as
from common.store.tables import replicas

REPORT_SECONDS = 3.0
ABSENT_SECONDS = 15.0
_PRESENT = replicas.c.seen_at > sa.func.now() - timedelta(seconds=ABSENT_SECONDS)


@dataclass(frozen=True, slots=True)
class Replica:
    id: str
    service: str
    host: str
    pid: int
    # Of its metrics and probes.
    address: str
    # How many jobs it takes at once, and the share of them that it has lately been using.
    slots: int
    busy: float
    ready: bool


def report_replica(db: Connection, replica: Replica) -> None:
    row = asdict(replica) | {"seen_at": sa.func.now()}
    db.execute(insert(replicas).values(row).on_conflict_do_update(index_elements=["id"], set_=row))


def remove_replica(db: Connection, replica_id: str) -> None:
    db.execute(sa.delete(replicas).where(replicas.c.id == replica_id))


def remove_absent_replicas(db: Connection) -> None:
    db.execute(sa.delete(replicas).where(~_PRESENT))


def present_replicas(db: Connection) -> list[Replica]:
    present = sa.select(replicas).where(_PRESENT).order_by("service", "host", "pid")
    return all_as(Replica, db, present)
