"""Fixes: giving, approving and reading them. The coordinator moves approved ones on."""

from collections.abc import Collection
from hashlib import blake2b
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.example import Example, Role
from common.domain.fix import IN_FORCE, Channel, Fix, FixState, Note
from common.domain.ids import MAX_ID
from common.errors import PaspError
from common.readers.examples import storable
from common.readers.records import excerpt
from common.readers.roles import identity
from common.settings.fixes import FixesConfig
from common.store.audit import record_change
from common.store.database import all_as, lock, one_as
from common.store.forgotten import refuse_forgotten
from common.store.locks import FIXES_LOCK, hold_off_erasure
from common.store.policies import policy_in_force
from common.store.sources import FIXED, Condition, id_among
from common.store.tables import examples, fixes

# The examples that the gate keeps as regression cases. To gain one is a reason to promote.
PINNED: Condition = sa.exists().where(
    fixes.c.source_id == examples.c.id,
    fixes.c.state.in_(IN_FORCE),
)


class TooManyWaiting(PaspError):
    """No more feedback is taken until some is approved or rejected."""


def submit_fix(
    db: Connection,
    config: FixesConfig,
    given: Example,
    actor: str,
    channel: Channel,
    *,
    approved: bool,
) -> Fix:
    """`given.label` may be a category's id, name or alias. A repeat gives the earlier fix."""
    example = _checked(db, config, given)
    refuse_forgotten(db, example.text, example.context)
    lock(db, FIXES_LOCK)
    same_post = fixes.c.digest == identity(example)
    # What was rejected stays so, however often an application sends it.
    standing = (FixState.WAITING, *IN_FORCE, *(() if approved else (FixState.REJECTED,)))
    earlier = same_post & (fixes.c.label == example.label) & fixes.c.state.in_(standing)
    if fix_id := db.scalar(sa.select(sa.func.max(fixes.c.id)).where(earlier)):
        db.execute(sa.update(fixes).where(fixes.c.id == fix_id).values(repeats=fixes.c.repeats + 1))
    else:
        if not approved and count_fixes(db).get(FixState.WAITING, 0) >= config.max_waiting:
            raise TooManyWaiting(
                f"{config.max_waiting:,} fixes are waiting for approval already. "
                "Approve or reject some with `pasp fixes`, or raise fixes.max_waiting."
            )
        row = {"text": example.text, "context": example.context, "label": example.label}
        added = sa.insert(fixes).values(
            **row, digest=identity(example), actor=actor, channel=channel, state=FixState.WAITING
        )
        fix_id = db.execute(added.returning(fixes.c.id)).scalar_one()
        rivals = same_post & fixes.c.state.in_((FixState.WAITING, *IN_FORCE))
        if len(disputed := db.scalars(sa.select(fixes.c.id).where(rivals)).all()) > 1:
            add_note(db, disputed, Note.CONTRADICTS_FIX)
    fix = existing_fix(db, fix_id)
    return approve_fix(db, fix.id, actor) if approved and fix.state is FixState.WAITING else fix


def approve_fix(db: Connection, fix_id: int, actor: str) -> Fix:
    """It replaces any fix in force that gives its post another label."""
    hold_off_erasure(db)  # which would miss the copy that is added here
    fix = locked_fix(db, fix_id, "approved", [FixState.WAITING])
    example = Example(fix.text, fix.label, fix.context)
    rivals = (fixes.c.digest == identity(example)) & fixes.c.state.in_(IN_FORCE)
    replaced = db.scalars(sa.select(fixes.c.id).where(rivals)).all()
    update_fixes(db, replaced, state=FixState.REPLACED, round_id=None)
    source_id = fix.source_id or _add_source(db, fix.id, example)
    notes = sa.func.array_remove(fixes.c.notes, str(Note.FROM_DEMO))
    update_fixes(db, [fix.id], state=FixState.QUEUED, source_id=source_id, notes=notes)
    record_change(db, actor, "fix.approve", fix=fix.id, label=fix.label, replaced=replaced)
    return existing_fix(db, fix.id)


def reject_fix(db: Connection, fix_id: int, actor: str) -> Fix:
    locked_fix(db, fix_id, "rejected", [FixState.WAITING])
    update_fixes(db, [fix_id], state=FixState.REJECTED)
    record_change(db, actor, "fix.reject", fix=fix_id)
    return existing_fix(db, fix_id)


def withdraw_fix(db: Connection, fix_id: int, actor: str) -> bool:
    """Takes back a fix that nothing has trained on. False for any other: that needs `undo_fix`."""
    lock(db, FIXES_LOCK)
    fix = existing_fix(db, fix_id)
    if fix.state not in (FixState.WAITING, FixState.QUEUED) or fix.clean_version_id is not None:
        return False
    update_fixes(db, [fix.id], state=FixState.UNDONE)
    record_change(db, actor, "fix.undo", fix=fix.id)
    return True


def fix_by_id(db: Connection, fix_id: int) -> Fix | None:
    if not 0 < fix_id <= MAX_ID:
        return None
    return one_as(Fix, db, sa.select(fixes).where(fixes.c.id == fix_id))


def existing_fix(db: Connection, fix_id: int) -> Fix:
    if (fix := fix_by_id(db, fix_id)) is None:
        raise PaspError(f"There is no fix {fix_id}. See `pasp fixes list`.")
    return fix


def locked_fix(db: Connection, fix_id: int, verb: str, states: Collection[FixState]) -> Fix:
    """The fix, which is in one of `states` and stays so until the transaction ends."""
    lock(db, FIXES_LOCK)
    fix = existing_fix(db, fix_id)
    if fix.state not in states:
        allowed = " or ".join(states)
        raise PaspError(f"Fix {fix.id} is {fix.state}. Only one that is {allowed} can be {verb}.")
    return fix


def find_fixes(db: Connection, *conditions: Condition, limit: int | None = None) -> list[Fix]:
    """The newest first."""
    newest = sa.select(fixes).where(*conditions).order_by(fixes.c.id.desc())
    return all_as(Fix, db, newest.limit(limit))


def newest_fixes(
    db: Connection, states: Collection[FixState], limit: int, below_id: int = MAX_ID
) -> list[Fix]:
    return find_fixes(db, fixes.c.state.in_(states), fixes.c.id < below_id, limit=limit)


def count_fixes(db: Connection, channel: Channel | None = None) -> dict[FixState, int]:
    counts = sa.select(fixes.c.state, sa.func.count()).group_by(fixes.c.state)
    if channel:
        counts = counts.where(fixes.c.channel == channel)
    return {FixState(state): count for state, count in db.execute(counts)}


def update_fixes(db: Connection, ids: Collection[int], **changes: Any) -> None:
    if ids:
        chosen = sa.update(fixes).where(id_among(fixes.c.id, ids))
        db.execute(chosen.values(**changes, changed_at=sa.func.now()))


def add_note(db: Connection, ids: Collection[int], note: Note) -> None:
    lacking = sa.update(fixes).where(id_among(fixes.c.id, ids), ~fixes.c.notes.contains([note]))
    db.execute(lacking.values(notes=sa.func.array_append(fixes.c.notes, str(note))))


def _checked(db: Connection, config: FixesConfig, given: Example) -> Example:
    if (chars := len(given.text) + len(given.context)) > config.max_chars:
        raise PaspError(
            f"A fix may have {config.max_chars:,} characters, and this has {chars:,}. "
            "Give the passage that was judged wrongly, or raise fixes.max_chars."
        )
    text, context = storable(given.text), storable(given.context)
    if not text.strip():
        raise PaspError("The post is empty. Give the text that was judged wrongly.")
    policy = policy_in_force(db)
    usable = [category.id for category in policy.categories if category.enabled]
    if (label := policy.resolve(given.label)) is None or label not in usable:
        raise PaspError(
            f"The policy has no enabled category {excerpt(given.label)}. "
            f"Use one of {', '.join(usable)}."
        )
    return Example(text, label, context)


def _add_source(db: Connection, fix_id: int, example: Example) -> int:
    from common.readers.minors import is_protected

    added = sa.insert(examples).values(
        digest=blake2b(identity(example) + b"fix %d" % fix_id, digest_size=16).digest(),
        text=example.text,
        context=example.context,
        label=example.label,
        dataset=FIXED,
        origin=FIXED,
        role=Role.TRAIN,
        protected=(protected := is_protected(example)),
    )
    if protected:
        add_note(db, [fix_id], Note.PROTECTED)
    return int(db.execute(added.returning(examples.c.id)).scalar_one())
