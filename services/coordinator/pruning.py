"""Deletes the files of versions that nobody needs."""

import sqlalchemy as sa
from sqlalchemy import Connection, Engine

from common.store.database import try_lock
from common.store.locks import BACKUP_LOCK, lock_releases
from common.store.model_files import ModelFiles
from common.store.shadows import shadowed_versions
from common.store.tables import evaluations, fix_rounds, runs, versions
from common.store.versions import KEPT_CHAMPIONS, protected_versions
from services.coordinator.evaluation import Stage

KEPT_HEADS = 4
OF_A_VARIANT = versions.c.lineage_id.in_(sa.select(runs.c.lineage_id).where(runs.c.variant != ""))
_AFTER_SFT = versions.c.generation > 0


def prune_versions(engine: Engine, files: ModelFiles, champions: int = KEPT_CHAMPIONS) -> None:
    """The rows are marked first. If the files then stay, they are removed later as orphans."""
    with engine.begin() as db:
        if not try_lock(db, BACKUP_LOCK) or not (spare := _spare_versions(db, champions)):
            return
        lock_releases(db)
        held = sa.select(versions.c.id).where(versions.c.id.in_(spare))
        # Whoever took one of them up before these locks has committed, or holds its row.
        free = set(db.scalars(held.with_for_update(skip_locked=True)))
        spare = free & _spare_versions(db, champions)
        marking = sa.update(versions).where(versions.c.id.in_(spare)).values(pruned=True)
        folders = set(db.scalars(marking.returning(versions.c.folder)))
        # A head that was reset shares the folder of the version that it went back to.
        folders -= set(db.scalars(sa.select(versions.c.folder).where(~versions.c.pruned)))
    for folder in folders:
        files.remove(folder)


def _spare_versions(db: Connection, champions: int) -> set[int]:
    heads = sa.select(versions.c.id).order_by(versions.c.id.desc()).limit(KEPT_HEADS)
    variants = sa.select(sa.func.max(versions.c.id)).where(OF_A_VARIANT).group_by("lineage_id")
    newest_run = sa.select(sa.func.max(runs.c.id)).scalar_subquery()
    asked_for = evaluations.c.run_id.is_(None) & (evaluations.c.stage != Stage.DONE)
    in_use = (evaluations.c.run_id == newest_run) | asked_for
    evaluated = sa.select(evaluations.c.version_id).where(in_use)
    fixing = map(sa.select, fix_rounds.c["before_id", "checked_id", "after_id"])
    needed = sa.union(heads, variants, evaluated, shadowed_versions(), *fixing)
    # First, so that a version which is published meanwhile is not among them.
    whole = set(db.scalars(sa.select(versions.c.id).where(~versions.c.pruned, _AFTER_SFT)))
    return whole - set(db.scalars(needed)) - protected_versions(db, champions)
