"""Takes a lineage's training back to an earlier version."""

import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.decision import Reason, Ruling
from common.domain.lineage import Version
from common.jobs.leases import remove_jobs
from common.jobs.tasks import ALIGN, ROLLOUT, SCREEN, SEARCH, VALIDATE, VERDICT
from common.store.database import all_as
from common.store.locks import lock_releases
from common.store.model_files import DamagedVersion, ModelFiles
from common.store.tables import experience, jobs, versions
from common.store.versions import add_version, head_of, record_ruling

_TRAINING_JOBS = jobs.c.evaluation_id.is_(None) & jobs.c.task.in_(
    [task.name for task in (SEARCH, VERDICT, VALIDATE, SCREEN, ROLLOUT, ALIGN)]
)
# The rest of a version's metrics describe training, which a restored head has had none of.
_CARRIED_METRICS = ("steps", "groups_per_version")


def drop_training(db: Connection) -> None:
    """Again and again, since jobs turn into experience and stale experience into jobs."""
    while db.scalar(sa.select(sa.exists().where(_TRAINING_JOBS) | sa.select(experience).exists())):
        remove_jobs(db, _TRAINING_JOBS)
        db.execute(sa.delete(experience))


def reset_head(db: Connection, base: Version) -> Version:
    """Adds a head that shares `base`'s files, and drops all experience and training jobs.

    A learner can only publish the child of the head, so whatever it has in hand is dropped too.
    """
    lock_releases(db)
    drop_training(db)
    head = head_of(db, base.lineage_id)
    assert head is not None, "`base` is of that lineage"
    return add_version(
        db,
        lineage_id=base.lineage_id,
        generation=head.generation + 1,
        folder=base.folder,
        checksums=base.checksums,
        groups=0,
        metrics={name: base.metrics[name] for name in _CARRIED_METRICS if name in base.metrics},
        restored_from=base.restored_from or base.id,
    )


def restart_training(db: Connection, base: Version, why: Reason) -> None:
    reset_head(db, base)
    record_ruling(db, base.id, Ruling.RESTARTED, [why])


def descends_from(db: Connection, version: Version, ancestor: Version) -> bool:
    """Whether it is that version, or was trained from it without a reset that skips it."""
    if version.lineage_id != ancestor.lineage_id:
        return False
    resets = sa.select(versions.c.id, versions.c.restored_from).where(
        versions.c.lineage_id == version.lineage_id,
        versions.c.restored_from.is_not(None),
        versions.c.id > ancestor.id,
    )
    reached = version.id
    for reset_id, base_id in db.execute(resets.order_by(versions.c.id.desc())):
        reached = base_id if reset_id <= reached else reached
    return reached >= ancestor.id


def kept_ancestors(db: Connection, version: Version) -> list[Version]:
    """Itself, then those that it was trained from and that have their files, newest first."""
    own = sa.select(versions).where(versions.c.lineage_id == version.lineage_id, ~versions.c.pruned)
    kept = all_as(Version, db, own.order_by(versions.c.id.desc()))
    return [older for older in kept if descends_from(db, version, older)]


def is_sound(files: ModelFiles, version: Version) -> bool:
    """A store that cannot be reached raises, since that says nothing about the files."""
    try:
        with files.local_copy(version):
            return True
    except DamagedVersion:
        return False
