"""Undoes a fix. A model cannot unlearn one post, so serving goes back to before it."""

from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.decision import Ruling
from common.domain.fix import IN_FORCE, Fix, FixState
from common.domain.lineage import Version
from common.store.audit import record_change
from common.store.fixes import locked_fix, update_fixes
from common.store.heads import reset_head
from common.store.locks import lock_releases
from common.store.model_files import ModelFiles
from common.store.releases import roll_back
from common.store.runs import newest_lineage
from common.store.tables import decisions, experience, fixes, versions
from common.store.versions import HAS_SERVED, champion, last_champion_of, sft_of

# A fix that failed or was replaced may have been learnt in part.
UNDOABLE = (*IN_FORCE, FixState.FAILED, FixState.REPLACED)


@dataclass(frozen=True, slots=True)
class Undoing:
    """What undoing a fix takes back. `version_id` will serve; None if the champion stays."""

    version_id: int | None = None
    champions: int = 0
    # Other shipped fixes, which are out of force until the loop has shipped them again.
    other_fixes: int = 0


def plan_undoing(db: Connection, fix: Fix) -> Undoing:
    serving = champion(db)
    if serving is None or not _may_have_learnt(serving, fix):
        return Undoing()
    own = sa.select(versions.c.id).where(versions.c.lineage_id == serving.lineage_id)
    usable = own.where(~versions.c.pruned, ~versions.c.rejected)
    clean = (versions.c.generation == 0) | (HAS_SERVED & (versions.c.id <= fix.clean_version_id))
    target = db.scalar(usable.where(clean).order_by(versions.c.id.desc()).limit(1))
    if target is None:
        sft = sft_of(db, serving.lineage_id)
        assert sft is not None, "the champion comes from one"
        target = sft.id
    later = own.where(versions.c.id > target, ~versions.c.rejected, HAS_SERVED)
    others = sa.select(fixes.c.id).where(
        fixes.c.state == FixState.SHIPPED,
        fixes.c.id != fix.id,
        fixes.c.after["version_id"].as_integer() > target,
    )
    return Undoing(target, *(len(db.execute(found).all()) for found in (later, others)))


def undo_fix(
    db: Connection, files: ModelFiles, fix_id: int, actor: str, *, keep_champion: bool = False
) -> Undoing:
    """With `keep_champion` it is only unpinned and no longer trained; what was learnt stays."""
    lock_releases(db)
    fix = locked_fix(db, fix_id, "undone", UNDOABLE)
    plan = Undoing() if keep_champion else plan_undoing(db, fix)
    update_fixes(db, [fix.id], state=FixState.UNDONE, round_id=None)
    if plan.version_id is not None:
        roll_back(db, files, actor, plan.version_id)
    elif not keep_champion:
        _take_back_training(db, fix)
    db.execute(sa.delete(experience).where(experience.c.source_id == fix.source_id))
    record_change(db, actor, "fix.undo", fix=fix.id, version=plan.version_id)
    return plan


def _may_have_learnt(version: Version, fix: Fix) -> bool:
    trained = fix.clean_version_id is not None and version.id > fix.clean_version_id
    return trained and version.generation > 0


def _take_back_training(db: Connection, fix: Fix) -> None:
    """The champion is clean, but the head and the versions awaiting approval may not be."""
    lineage = newest_lineage(db)
    if lineage is None or fix.lineage_id != lineage.id:
        return
    base = last_champion_of(db, lineage.id)
    if base is None or _may_have_learnt(base, fix):
        base = sft_of(db, lineage.id)
    assert base is not None, "a fix is trained after SFT"
    reset_head(db, base)
    awaiting = sa.select(decisions.c.version_id).where(decisions.c.ruling == Ruling.AWAITING)
    tainted = versions.c.id.in_(awaiting) & (versions.c.id > fix.clean_version_id)
    db.execute(sa.update(versions).where(tainted, ~HAS_SERVED).values(rejected=True))
