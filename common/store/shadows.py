"""Shadow mode: which candidate the API runs beside the champion, and how their verdicts differ."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection
from sqlalchemy.dialects.postgresql import insert

from common.domain.lineage import Version
from common.errors import PaspError
from common.store.audit import record_change
from common.store.database import lock
from common.store.locks import PUBLISH_LOCK
from common.store.tables import shadow_counts, shadows
from common.store.version_names import kept_version
from common.store.versions import champion, version_by_id

_UNDER_WAY = shadows.c.stopped_at.is_(None)


class Pair(NamedTuple):
    """What was served for a text, and what the candidate would have said."""

    served_model: str
    served_action: str
    served_label: str
    action: str
    label: str


@dataclass(frozen=True, slots=True)
class Shadow:
    id: int
    candidate: Version


@dataclass(frozen=True, slots=True)
class Change:
    served: str
    candidate: str
    texts: int


@dataclass(frozen=True, slots=True)
class ShadowFigures:
    """Two verdicts agree if both action and label do. Changes come commonest first."""

    version_id: int
    candidate: str
    against: tuple[str, ...]
    running: bool
    started_at: datetime
    stopped_at: datetime | None
    compared: int
    agreed: int
    agreement: float | None
    shed: int
    fault: str
    action_changes: tuple[Change, ...]
    label_changes: tuple[Change, ...]


def start_shadow(db: Connection, version_id: int, actor: str) -> Shadow:
    """Ends any other comparison. One of this same version goes on, with its counts."""
    lock(db, PUBLISH_LOCK)  # or its files could be pruned meanwhile
    version = kept_version(db, version_id)
    if (serving := champion(db)) and serving.id == version.id:
        raise PaspError(f"Version {version.id} is the champion. Choose another to compare with it.")
    if (running := running_shadow(db)) and running.candidate.id == version.id:
        return running
    stop_shadow(db, actor)
    started = db.execute(sa.insert(shadows).values(version_id=version.id).returning(shadows.c.id))
    shadow = Shadow(started.scalar_one(), version)
    record_change(db, actor, "shadow.start", version=version.id)
    return shadow


def stop_shadow(db: Connection, actor: str) -> bool:
    """Whether there was a comparison to stop."""
    return _stop(db, actor)


def stop_if_promoted(db: Connection, actor: str) -> bool:
    """A candidate that has become the champion has nothing left to be compared with."""
    if (serving := champion(db)) is None:
        return False
    return _stop(db, actor, shadows.c.version_id == serving.id)


def _stop(db: Connection, actor: str, *conditions: sa.ColumnElement[bool]) -> bool:
    stopping = sa.update(shadows).where(_UNDER_WAY, *conditions).values(stopped_at=sa.func.now())
    stopped = db.scalars(stopping.returning(shadows.c.version_id)).all()
    for version_id in stopped:
        record_change(db, actor, "shadow.stop", version=version_id)
    return bool(stopped)


def running_shadow(db: Connection) -> Shadow | None:
    row = db.execute(sa.select(shadows.c.id, shadows.c.version_id).where(_UNDER_WAY)).first()
    version = row and version_by_id(db, row.version_id)
    return Shadow(row.id, version) if row and version else None


def shadowed_versions() -> sa.Select[int]:
    """The ids of the versions whose files a comparison still needs."""
    return sa.select(shadows.c.version_id).where(_UNDER_WAY)


def add_comparisons(
    db: Connection, shadow_id: int, counts: Mapping[Pair, int], shed: int, fault: str
) -> None:
    """Adds one replica's counts. A `fault` stands until some replica compares a text again."""
    # First, as its lock on the shadow's row also makes replicas take turns at the counts.
    noting = sa.update(shadows).where(shadows.c.id == shadow_id)
    noted = {"fault": fault} if fault or counts else {}
    known = db.execute(noting.values(shed=shadows.c.shed + shed, **noted)).rowcount
    if known and counts:
        adding = insert(shadow_counts)
        db.execute(
            adding.on_conflict_do_update(
                index_elements=list(shadow_counts.primary_key),
                set_={"texts": shadow_counts.c.texts + adding.excluded.texts},
            ),
            [{"shadow_id": shadow_id, "texts": n, **pair._asdict()} for pair, n in counts.items()],
        )


def shadow_figures(db: Connection) -> ShadowFigures | None:
    """Of the newest comparison, running or stopped."""
    shadow = db.execute(sa.select(shadows).order_by(shadows.c.id.desc()).limit(1)).first()
    candidate = shadow and version_by_id(db, shadow.version_id)
    if not shadow or not candidate:
        return None
    rows = db.execute(sa.select(shadow_counts).where(shadow_counts.c.shadow_id == shadow.id)).all()
    actions, labels = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for row in rows:
        actions[row.served_action, row.action] += row.texts
        labels[row.served_label, row.label] += row.texts
    compared = actions.total()
    agreed = sum(r.texts for r in rows if (r.served_action, r.served_label) == (r.action, r.label))
    return ShadowFigures(
        version_id=candidate.id,
        candidate=candidate.name,
        against=tuple(sorted({row.served_model for row in rows})),
        running=shadow.stopped_at is None,
        started_at=shadow.created_at,
        stopped_at=shadow.stopped_at,
        compared=compared,
        agreed=agreed,
        agreement=agreed / compared if compared else None,
        shed=shadow.shed,
        fault=shadow.fault,
        action_changes=_changes(actions),
        label_changes=_changes(labels),
    )


def _changes(pairs: Counter[tuple[str, str]]) -> tuple[Change, ...]:
    return tuple(Change(old, new, texts) for (old, new), texts in pairs.most_common() if old != new)
