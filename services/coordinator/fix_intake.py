"""Decides which fixes a lineage trains on, and keeps their posts out of all measuring."""

from collections.abc import Sequence
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.example import Role, in_context
from common.domain.fix import IN_FORCE, Fix, FixState, Note
from common.domain.lineage import Lineage, Method, Version
from common.domain.policy import BENIGN
from common.store import sources
from common.store.fixes import add_note, find_fixes, update_fixes
from common.store.tables import examples, fixes, lineages, versions
from common.store.word_lists import load_lists

# A reviewer's slip of the finger can be taken back for this long, at no cost.
REVIEW_GRACE = timedelta(seconds=60)

_HELD_OUT = sources.IMPORTED & examples.c.role.in_((Role.CALIBRATION, Role.GATE, Role.TEST))
_AFRESH = {"tries": 0, "round_id": None, "after": None}


def requeue_lost(db: Connection, lineage: Lineage, serving: Version) -> None:
    """A new lineage has learnt no fix, and a rollback takes back those shipped since."""
    if not lineage.demo:
        of_demo = fixes.c.lineage_id.in_(sa.select(lineages.c.id).where(lineages.c.demo))
        demos = _ids(db, fixes.c.state.in_(IN_FORCE), of_demo)
        update_fixes(db, demos, state=FixState.WAITING, lineage_id=None, before=None, **_AFRESH)
        add_note(db, demos, Note.FROM_DEMO)
    shipped_in = fixes.c.after["version_id"].as_integer()
    rejected = shipped_in.in_(sa.select(versions.c.id).where(versions.c.rejected))
    taken_back = (fixes.c.state == FixState.SHIPPED) & ((shipped_in > serving.id) | rejected)
    started = fixes.c.state.in_(IN_FORCE) & (fixes.c.state != FixState.QUEUED)
    lost = _ids(db, taken_back | (started & (fixes.c.lineage_id != lineage.id)))
    update_fixes(db, lost, state=FixState.QUEUED, **_AFRESH)


def admit(db: Connection, lineage: Lineage, most: int) -> list[Fix]:
    """The oldest queued fixes. One that no training could put right fails here, saying why."""
    just_reviewed = (fixes.c.channel == "review") & fixes.c.lineage_id.is_(None)
    just_reviewed &= fixes.c.changed_at > sa.func.now() - REVIEW_GRACE
    due = (fixes.c.state == FixState.QUEUED) & ~just_reviewed
    oldest = sa.select(fixes.c.id).where(due).order_by("id")
    if not (queued := find_fixes(db, fixes.c.id.in_(oldest.limit(most)))):
        return []
    from common.decision.lists import matcher_for

    enabled = tuple(category.id for category in lineage.policy.violations if category.enabled)
    lists, admitted = matcher_for(load_lists(db), enabled), []
    for fix in queued:
        listed = lists.match(in_context(fix.text, fix.context))
        if lineage.method is Method.BASE:
            fail(db, [fix], Note.NO_SELF_PLAY)
        elif fix.label not in lineage.labels:
            fail(db, [fix], Note.UNTRAINED_LABEL)
        elif fix.label == BENIGN and listed.denied:
            fail(db, [fix], Note.DENY_LIST)
        else:
            if fix.label != BENIGN and listed.allowed:
                add_note(db, [fix.id], Note.ALLOW_LIST)
            admitted.append(fix)
    own = sources.id_among(fixes.c.id, (fix.id for fix in admitted))
    overruling = sa.exists().where(
        sources.OVERRULING, sources.IMPORTED, examples.c.role == Role.TRAIN
    )
    add_note(db, _ids(db, own, overruling), Note.OVERRULES_ROW)
    return admitted


def fail(db: Connection, failed: Sequence[Fix], note: Note) -> None:
    ids = [fix.id for fix in failed]
    update_fixes(db, ids, state=FixState.FAILED, round_id=None)
    add_note(db, ids, note)


def exclude_held_out_copies(db: Connection) -> None:
    """A row like a post that was trained on measures nothing, whichever of them came first."""
    newest = db.scalar(sa.select(sa.func.max(examples.c.id)).where(sources.IMPORTED)) or 0
    due = (fixes.c.compared_to_id < newest) & fixes.c.lineage_id.is_not(None)
    due &= fixes.c.state.in_((*IN_FORCE, FixState.FAILED, FixState.REPLACED))
    posts = db.execute(sa.select(*fixes.c["id", "text", "context", "compared_to_id"]).where(due))
    if not (found := posts.all()):
        return
    from common.readers.near_duplicates import clusters, similar_pairs

    unseen = _HELD_OUT & (examples.c.id > min(post.compared_to_id for post in found))
    rows = [*found, *db.execute(sa.select(*examples.c["id", "text", "context"]).where(unseen))]
    pairs = similar_pairs([in_context(row.text, row.context) for row in rows])
    for cluster in clusters(len(rows), pairs):
        fix_ids = [rows[at].id for at in cluster if at < len(found)]
        copies = [rows[at].id for at in cluster if at >= len(found)]
        if fix_ids and copies:
            copied = sa.update(examples).where(sources.id_among(examples.c.id, copies))
            db.execute(copied.values(role=Role.EXCLUDED))
            add_note(db, fix_ids, Note.WAS_HELD_OUT)
    compared = sources.id_among(fixes.c.id, (post.id for post in found))
    db.execute(sa.update(fixes).where(compared).values(compared_to_id=newest))


def _ids(db: Connection, *conditions: sources.Condition) -> Sequence[int]:
    return db.scalars(sa.select(fixes.c.id).where(*conditions)).all()
