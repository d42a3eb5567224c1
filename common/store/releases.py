"""What an operator does to versions. Each step is audited, and refuses with a PaspError."""

import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.decision import Reason, Ruling
from common.domain.lineage import Version
from common.errors import PaspError
from common.store.audit import record_change
from common.store.database import one_as
from common.store.heads import reset_head
from common.store.locks import lock_releases
from common.store.model_files import ModelFiles
from common.store.runs import newest_lineage
from common.store.tables import decisions, versions
from common.store.version_names import kept_version
from common.store.versions import (
    HAS_SERVED,
    awaiting_approval,
    champion,
    last_champion_of,
    record_ruling,
    sft_of,
    update_version,
    version_by_id,
)


def promote(
    db: Connection,
    files: ModelFiles,
    actor: str,
    version_id: int | None = None,
    *,
    force: bool = False,
) -> Version:
    """Approves a version that awaits it, the newest unless named. `force` skips the gate."""
    lock_releases(db)
    waiting = [decision.version_id for decision in awaiting_approval(db)]
    if version_id is None and not waiting:
        raise PaspError("No version awaits approval. See `pasp versions`.")
    version = _kept(db, waiting[0] if version_id is None else version_id)
    if version == champion(db):
        raise PaspError(f"Version {version.id} is the champion already. See `pasp versions`.")
    if version.id not in waiting and not force:
        raise PaspError(
            f"Version {version.id} does not await approval. See `pasp versions`, or add --force "
            "to serve it without the gate."
        )
    _serve(db, files, actor, version, Ruling.APPROVED if version.id in waiting else Ruling.FORCED)
    return version


def previous_champion(db: Connection) -> Version | None:
    """Where a rollback goes unless told otherwise. Each further one goes further back."""
    serving = champion(db)
    earlier = sa.select(versions).join(decisions).where(decisions.c.promoted, ~versions.c.rejected)
    earlier = earlier.where(versions.c.id != (serving.id if serving else 0))
    return one_as(Version, db, earlier.order_by(decisions.c.id.desc()).limit(1))


def roll_back(
    db: Connection, files: ModelFiles, actor: str, version_id: int | None = None
) -> Version:
    """Serves a past champion, rejects those that followed it, and takes training back too.

    Naming the champion itself only takes training back.
    """
    lock_releases(db)
    if version_id is None:
        if (previous := previous_champion(db)) is None:
            raise PaspError("There is no earlier champion to roll back to. See `pasp versions`.")
        version_id = previous.id
    target = _kept(db, version_id)
    served = db.scalar(sa.select(HAS_SERVED).where(versions.c.id == target.id))
    if target.generation and not served:
        raise PaspError(
            f"Version {target.id} has never been the champion. Name one that has (see "
            f"`pasp versions`), or run `pasp promote {target.id} --force`."
        )
    if target.rejected:
        raise PaspError(
            f"Version {target.id} was rolled back from. To serve it again, run "
            f"`pasp promote {target.id} --force`."
        )
    rejected = _champions_since(db, target)
    _serve(db, files, actor, target, Ruling.ROLLED_BACK)
    db.execute(sa.update(versions).where(versions.c.id.in_(rejected)).values(rejected=True))
    lineage = newest_lineage(db)
    assert lineage is not None, "a version has one"
    # That is the target, unless it is of an older lineage, whose weights this one cannot take.
    if base := last_champion_of(db, lineage.id) or sft_of(db, lineage.id):
        reset_head(db, base)
    return target


def set_pinned(db: Connection, actor: str, version_id: int, pinned: bool = True) -> Version:
    """Retention keeps a pinned version's files."""
    lock_releases(db)
    version = _kept(db, version_id)
    if version.pinned != pinned:
        update_version(db, version.id, pinned=pinned)
        record_change(db, actor, "pin" if pinned else "unpin", version=version.id)
    return _kept(db, version.id)


def _kept(db: Connection, version_id: int) -> Version:
    """A restored head stands for the version whose files it shares."""
    version = kept_version(db, version_id)
    if version.restored_from:
        origin = version_by_id(db, version.restored_from)
        version = origin if origin and not origin.pruned else version
    return version


def _champions_since(db: Connection, version: Version) -> set[int]:
    promoted = sa.select(decisions.c.id, decisions.c.version_id).where(decisions.c.promoted)
    later: set[int] = set()
    for _, version_id in db.execute(promoted.order_by(decisions.c.id.desc())):
        if version_id == version.id:
            return later
        later.add(version_id)
    # An SFT version that never served comes before its own lineage's champions, and later ones.
    serving = champion(db)
    return {key for key in later if key > version.id or (serving and key == serving.id)}


def _serve(db: Connection, files: ModelFiles, actor: str, version: Version, ruling: Ruling) -> None:
    serving = champion(db)
    with files.local_copy(version):  # refuses damaged files
        pass
    update_version(db, version.id, rejected=False)
    record_ruling(db, version.id, ruling, [Reason(ruling.value)], actor=actor)
    action = "rollback" if ruling is Ruling.ROLLED_BACK else "promote"
    details = {"version": version.id, "replaced": serving and serving.id, "ruling": ruling.value}
    record_change(db, actor, action, **details)
