"""The Review page: one live text at a time, answered by keyboard."""

from fastapi import APIRouter, Response

from common.domain.fix import FixState
from common.store.reviews import (
    claim_review,
    last_answer,
    queue_counts,
    restore_skipped,
    skip_review,
)
from services.console.fields import FormId, Typed
from services.console.guards import Reviewer, Viewer
from services.console.reviewing import give_answer, undo_answer
from services.console.visit import Refusal, Visit

router = APIRouter()

# Benign comes first. S and U are taken by skip and undo.
LABEL_KEYS = "0123456789abcdefghijklmnopqrtvwxyz"


def _keys_by_label(visit: Visit) -> dict[str, str]:
    """A disabled category's key is left unused, so that no other moves under a reviewer's hand."""
    categories = enumerate(visit.policy.categories)
    return {c.id: LABEL_KEYS[at : at + 1] for at, c in categories if c.enabled}


@router.get("/review")
def show(visit: Viewer) -> Response:
    settings, reviewing = visit.config.review, visit.user.may("reviewer")
    with visit.engine.begin() as db:
        review = claim_review(db, visit.actor, settings) if reviewing else None
    with visit.engine.connect() as db:
        counts = queue_counts(db, visit.actor, settings)
        last = last_answer(db, visit.actor) if reviewing else None
    return visit.render(
        "review/page.html", review=review, counts=counts, last=last, keys=_keys_by_label(visit)
    )


@router.post("/review/answer")
def answer(visit: Reviewer, review: FormId, label: Typed) -> Response:
    if label not in _keys_by_label(visit):
        raise Refusal(400, "review.unknown_label")
    with visit.engine.begin() as db:
        answered = give_answer(db, visit.config, review, visit.actor, label)
    name = visit.label_name(label)
    if answered is None:
        return visit.redirect("/review", "review.lost", tone="warn")
    if not answered.disputed:
        return visit.redirect("/review", "review.confirmed", label=name)
    if answered.fix is None:
        return visit.redirect("/review", "review.not_taught", tone="warn", label=name)
    key = "review.fix_waits" if answered.fix.state is FixState.WAITING else "review.taught"
    return visit.redirect("/review", key, label=name, fix=answered.fix.id)


@router.post("/review/skip")
def skip(visit: Reviewer, review: FormId) -> Response:
    with visit.engine.begin() as db:
        skip_review(db, review, visit.actor)
    return visit.redirect("/review", "review.skipped")


@router.post("/review/restore")
def restore(visit: Reviewer) -> Response:
    with visit.engine.begin() as db:
        restore_skipped(db, visit.actor)
    return visit.redirect("/review")


@router.post("/review/undo")
def undo(visit: Reviewer, review: FormId) -> Response:
    with visit.engine.begin() as db:
        undone = undo_answer(db, visit.config, review, visit.actor)
    if undone is None:
        return visit.redirect("/review", "review.nothing_to_undo", tone="warn")
    if fix := undone.standing_fix:
        return visit.redirect("/review", "review.fix_stands", tone="warn", fix=fix.id)
    return visit.redirect("/review", "review.undone")
