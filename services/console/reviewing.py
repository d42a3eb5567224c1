"""A reviewer's answer: stored, audited, and taught to the loop if the model was wrong."""

from dataclasses import dataclass

from sqlalchemy import Connection

from common.config import Config
from common.domain.example import Example
from common.domain.fix import IN_FORCE, UNDER_WAY, Fix, FixState
from common.errors import PaspError
from common.store.audit import record_change
from common.store.database import lock
from common.store.fixes import count_fixes, fix_by_id, submit_fix, withdraw_fix
from common.store.locks import FIXES_LOCK, hold_off_erasure
from common.store.reviews import Review, answer_review, link_fix, reopen_review


@dataclass(frozen=True, slots=True)
class Answered:
    """A `disputed` verdict has no `fix` if the loop could not take one."""

    disputed: bool
    fix: Fix | None


@dataclass(frozen=True, slots=True)
class Undone:
    # The answer's fix, if it was too late to withdraw it.
    standing_fix: Fix | None


def give_answer(
    db: Connection, config: Config, review_id: int, reviewer: str, label: str
) -> Answered | None:
    """None if the text is no longer this reviewer's."""
    hold_off_erasure(db)
    if (review := answer_review(db, review_id, reviewer, label)) is None:
        return None
    # After an undo that came too late, even the served label must replace what was taught.
    disputed = label != review.verdict.label or review.fix_id is not None
    fix = _teach(db, config, review, reviewer, label) if disputed else None
    if fix:
        link_fix(db, review.id, fix.id)
    details = {"label": label, "served": review.verdict.label, "fix": fix and fix.id}
    record_change(db, reviewer, "review.answer", review=review.id, **details)
    return Answered(disputed, fix)


def _teach(db: Connection, config: Config, review: Review, reviewer: str, label: str) -> Fix | None:
    lock(db, FIXES_LOCK)
    counts = count_fixes(db, "review")
    under_way = sum(counts.get(state, 0) for state in UNDER_WAY)
    approved = under_way < config.review.max_open_fixes or review.fix_id is not None
    # Half of the room to wait in is left to applications' feedback.
    if not approved and counts.get(FixState.WAITING, 0) >= config.fixes.max_waiting // 2:
        return None
    example = Example(review.text, label, review.context)
    try:
        with db.begin_nested():
            return submit_fix(db, config.fixes, example, reviewer, "review", approved=approved)
    except PaspError:  # such as a text too long to be a fix; the answer stands
        return None


def undo_answer(db: Connection, config: Config, review_id: int, reviewer: str) -> Undone | None:
    """None if this reviewer has no such answer."""
    hold_off_erasure(db)
    if (review := reopen_review(db, review_id, reviewer, config.review)) is None:
        return None
    lock(db, FIXES_LOCK)
    fix = fix_by_id(db, review.fix_id) if review.fix_id else None
    # One that was given again is someone else's too.
    withdrawn = fix and not fix.repeats and withdraw_fix(db, fix.id, reviewer)
    standing = fix if fix and not withdrawn and fix.state in IN_FORCE else None
    link_fix(db, review.id, standing.id if standing else None)
    record_change(db, reviewer, "review.undo", review=review.id)
    return Undone(standing)
