"""Published versions, and which of them is the champion."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.decision import Decision, Reason, Ruling
from common.domain.lineage import Version
from common.store.database import all_as, one_as
from common.store.tables import decisions, gates, versions
from common.store.totals import count_trained

# Each gate that passes adds one, and whoever approves needs time to read.
KEPT_AWAITING = 3
KEPT_CHAMPIONS = 10

_USABLE = ~versions.c.rejected & ~versions.c.pruned
HAS_SERVED = versions.c.id.in_(sa.select(decisions.c.version_id).where(decisions.c.promoted))


def _first(db: Connection, query: sa.Select[Any]) -> Version | None:
    return one_as(Version, db, query.limit(1))


def version_by_id(db: Connection, version_id: int) -> Version | None:
    return _first(db, sa.select(versions).where(versions.c.id == version_id))


def head_of(db: Connection, lineage_id: int) -> Version | None:
    own = sa.select(versions).where(versions.c.lineage_id == lineage_id)
    return _first(db, own.order_by(versions.c.generation.desc()))


def sft_of(db: Connection, lineage_id: int) -> Version | None:
    own = sa.select(versions).where(versions.c.lineage_id == lineage_id)
    return _first(db, own.where(versions.c.generation == 0))


def champion(db: Connection) -> Version | None:
    promoted = sa.select(versions).join(decisions).where(decisions.c.promoted)
    return _first(db, promoted.order_by(decisions.c.id.desc()))


def add_version(db: Connection, **fields: Any) -> Version:
    added = one_as(Version, db, sa.insert(versions).values(fields).returning(versions))
    assert added is not None
    count_trained(db, added.lineage_id, added.groups)
    return added


def last_champion_of(db: Connection, lineage_id: int) -> Version | None:
    """Of those that have their files and were not rolled back from."""
    promoted = sa.select(versions).join(decisions).where(decisions.c.promoted, _usable(lineage_id))
    return _first(db, promoted.order_by(decisions.c.id.desc()))


def best_champion_of(db: Connection, lineage_id: int) -> Version | None:
    records = sa.select(versions).where(_usable(lineage_id), versions.c.record, HAS_SERVED)
    return _first(db, records.order_by(versions.c.id.desc())) or last_champion_of(db, lineage_id)


def _usable(lineage_id: int) -> sa.ColumnElement[bool]:
    return (versions.c.lineage_id == lineage_id) & _USABLE


def has_served(db: Connection, lineage_id: int) -> bool:
    return bool(
        db.scalar(sa.select(sa.exists().where(HAS_SERVED, versions.c.lineage_id == lineage_id)))
    )


def update_version(db: Connection, version_id: int, **changes: Any) -> None:
    db.execute(sa.update(versions).where(versions.c.id == version_id).values(changes))


def awaiting_approval(db: Connection) -> list[Decision]:
    """Newest first. They passed against the present champion, so any change of it ends them."""
    last = sa.select(sa.func.max(decisions.c.id)).where(decisions.c.promoted).correlate(None)
    since = decisions.c.id > sa.func.coalesce(last.scalar_subquery(), 0)
    waiting = sa.select(decisions).join(versions).where(since, _USABLE)
    waiting = waiting.where(decisions.c.ruling == Ruling.AWAITING).order_by(decisions.c.id.desc())
    return all_as(Decision, db, waiting.limit(KEPT_AWAITING))


def protected_versions(db: Connection, champions: int = KEPT_CHAMPIONS) -> set[int]:
    """Those whose files a gate, an approval, a restart or a rollback may need."""
    needed = set(db.scalars(sa.select(versions.c.id).where(versions.c.pinned)))
    served = sa.select(decisions.c.version_id).join(versions).where(decisions.c.promoted)
    served = served.group_by(decisions.c.version_id).order_by(sa.func.max(decisions.c.id).desc())
    # Rejected champions must not push out those that a rollback can go to.
    for recent in (served, served.where(~versions.c.rejected)):
        needed |= set(db.scalars(recent.limit(champions)))
    needed |= {decision.version_id for decision in awaiting_approval(db)}
    for gate in db.execute(sa.select(gates.c.head_id, gates.c.rivals)):
        needed |= {gate.head_id, *gate.rivals.values()}
    if lineage_id := db.scalar(sa.select(sa.func.max(versions.c.lineage_id))):
        found = best_champion_of(db, lineage_id), last_champion_of(db, lineage_id)
        needed |= {version.id for version in found if version}
    return needed


def record_decision(
    db: Connection,
    version_id: int,
    promoted: bool,
    reasons: Sequence[str],
    run_id: int | None,
    **details: Any,
) -> None:
    row = {"version_id": version_id, "promoted": promoted, "reasons": reasons, "run_id": run_id}
    ruling = Ruling.PROMOTED if promoted else Ruling.REFUSED
    db.execute(sa.insert(decisions).values(row | {"ruling": ruling} | details))


def record_ruling(
    db: Connection,
    version_id: int,
    ruling: Ruling,
    grounds: Sequence[Reason],
    *,
    actor: str = "gate",
    run_id: int | None = None,
    figures: Mapping[str, Any] | None = None,
) -> None:
    reasons = [ground.text() for ground in grounds]
    details = {"actor": actor, "grounds": msgspec.to_builtins(grounds), "figures": figures or {}}
    record_decision(db, version_id, ruling.serves, reasons, run_id, ruling=ruling, **details)
