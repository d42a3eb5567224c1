"""Versions and the decisions about them, as operators see them."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.decision import Decision, Ruling
from common.domain.lineage import Version
from common.store.database import all_as
from common.store.tables import decisions, versions
from common.store.versions import awaiting_approval, champion

# Enough to count any streak that matters.
_RECENT = 1_000


class State(StrEnum):
    CHAMPION = "champion"
    AWAITING = "awaiting"
    REJECTED = "rejected"  # rolled back from
    PAST_CHAMPION = "past_champion"
    REFUSED = "refused"
    HELD = "held"  # it was gated, and neither refused nor served
    UNGATED = "ungated"


@dataclass(frozen=True, slots=True)
class Listed:
    version: Version
    state: State
    # Of the newest lineage that has a version.
    is_head: bool
    created_at: datetime
    # Oldest first.
    decisions: tuple[Decision, ...]


def list_versions(db: Connection, limit: int = 50, *, everything: bool = False) -> list[Listed]:
    """The newest that were gated, served or are SFT, and any that an operator can act on."""
    serving = champion(db)
    waiting = {decision.version_id for decision in awaiting_approval(db)}
    head_id = db.scalar(sa.select(sa.func.max(versions.c.id)))
    decided = sa.exists().where(decisions.c.version_id == versions.c.id)
    notable = sa.true() if everything else decided | (versions.c.generation == 0)
    newest = sa.select(versions.c.id).where(notable).order_by(versions.c.id.desc()).limit(limit)
    ids = {*db.scalars(newest), *waiting, head_id or 0, serving.id if serving else 0}
    served = sa.select(decisions.c.version_id).where(decisions.c.promoted)
    ids |= {
        *db.scalars(
            sa.select(versions.c.id).where(
                ~versions.c.pruned, versions.c.pinned | versions.c.id.in_(served)
            )
        )
    }
    chosen = versions.c.id.in_(ids)
    times = dict(db.execute(sa.select(versions.c.id, versions.c.created_at).where(chosen)).all())
    own: dict[int, list[Decision]] = defaultdict(list)
    about = sa.select(decisions).where(decisions.c.version_id.in_(ids)).order_by(decisions.c.id)
    for decision in all_as(Decision, db, about):
        own[decision.version_id].append(decision)

    def state(version: Version) -> State:
        rulings = [decision.ruling for decision in own[version.id]]
        applying = {
            State.CHAMPION: serving and version.id == serving.id,
            State.AWAITING: version.id in waiting,
            State.REJECTED: version.rejected,
            State.PAST_CHAMPION: any(ruling.serves for ruling in rulings),
            State.REFUSED: Ruling.REFUSED in rulings,
            State.HELD: set(rulings) - {Ruling.RESTARTED},
        }
        return next((name for name, applies in applying.items() if applies), State.UNGATED)

    found = all_as(Version, db, sa.select(versions).where(chosen).order_by(versions.c.id.desc()))
    return [Listed(v, state(v), v.id == head_id, times[v.id], tuple(own[v.id])) for v in found]


def measured_decisions(db: Connection, limit: int = 200) -> list[Decision]:
    """The newest that have figures, oldest first."""
    measured = sa.select(decisions).where(decisions.c.figures.has_key("head"))
    return all_as(Decision, db, measured.order_by(decisions.c.id.desc()).limit(limit))[::-1]


def streak(db: Connection, lineage_id: int, ruling: Ruling) -> int:
    """How many of the lineage's last gates in a row ended so. Invalid ones say nothing."""
    recent = sa.select(decisions.c.ruling, versions.c.lineage_id).join_from(decisions, versions)
    recent = recent.where(decisions.c.ruling != Ruling.INVALID).order_by(decisions.c.id.desc())
    rows = db.execute(recent.limit(_RECENT)).all()
    return next(
        (at for at, row in enumerate(rows) if tuple(row) != (ruling, lineage_id)), len(rows)
    )


def gates_since_promotion(db: Connection, ruling: Ruling) -> int:
    """Restarts do not clear this count, so it tells of a head that never gets through."""
    last = sa.select(sa.func.max(decisions.c.id)).where(decisions.c.promoted).correlate(None)
    since = decisions.c.id > sa.func.coalesce(last.scalar_subquery(), 0)
    return db.scalar(sa.select(sa.func.count()).where(since, decisions.c.ruling == ruling)) or 0
