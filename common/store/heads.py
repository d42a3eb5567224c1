"""Takes a lineage's training back to an earlier version."""

from collections.abc import Iterator

import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.lineage import Version
from common.errors import PaspError
from common.jobs.tasks import ALIGN, ROLLOUT, SCREEN, SEARCH, VALIDATE, VERDICT
from common.store.database import all_as, lock
from common.store.model_files import ModelFiles
from common.store.runs import COORDINATOR_LOCK
from common.store.tables import experience, jobs, versions
from common.store.versions import PUBLISH_LOCK, add_version, head_of

_TRAINING_JOBS = jobs.c.evaluation_id.is_(None) & jobs.c.task.in_(
    [task.name for task in (SEARCH, VERDICT, VALIDATE, SCREEN, ROLLOUT, ALIGN)]
)
# The rest of a version's metrics describe training, which a restored head has had none of.
_CARRIED_METRICS = ("steps", "groups_per_version")


def lock_releases(db: Connection) -> None:
    """Until the transaction ends, no gate decides and no version is published or pruned."""
    lock(db, COORDINATOR_LOCK)
    lock(db, PUBLISH_LOCK)


def restore_head(db: Connection, base: Version) -> Version:
    """Adds a head that shares `base`'s files.

    A learner can only publish the child of the head, so whatever it has in hand is dropped.
    """
    lock_releases(db)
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


def reset_head(db: Connection, base: Version) -> Version:
    """Also drops all the experience and training jobs that the old head left."""
    head = restore_head(db, base)
    left = sa.exists().where(_TRAINING_JOBS) | sa.select(experience).exists()
    # A job that ends while we wait for its row leaves a successor, which the next pass sees.
    while db.scalar(sa.select(left)):
        db.execute(sa.delete(jobs).where(_TRAINING_JOBS))
        db.execute(sa.delete(experience))
    return head


def ancestry(db: Connection, version: Version) -> Iterator[Version]:
    """Itself, then those that it was trained from and that have their files, newest first."""
    own = sa.select(versions).where(versions.c.lineage_id == version.lineage_id)
    telling = ~versions.c.pruned | versions.c.restored_from.is_not(None)
    newest = version.id
    for older in all_as(Version, db, own.where(telling).order_by(versions.c.id.desc())):
        if older.id <= newest:
            newest = older.restored_from or older.id
            if not older.pruned:
                yield older


def is_sound(files: ModelFiles, version: Version, *, for_training: bool = False) -> bool:
    """A store that cannot be reached raises, since that says nothing about the files."""
    try:
        with files.local_copy(version, for_training=for_training):
            return True
    except PaspError:
        return False
