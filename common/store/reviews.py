"""The review queue: live texts that wait for a person, one reviewer to each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy import Connection
from sqlalchemy.dialects.postgresql import insert

from common.domain.example import Example
from common.domain.verdict import Evidence, Item, Verdict
from common.readers.examples import storable
from common.readers.roles import identity
from common.settings.review import ReviewConfig
from common.store.database import lock, one_as
from common.store.forgotten import forgotten_among
from common.store.tables import reviews

# What a text is worth when the model has no doubt, so that a frequent one still comes up.
_LEAST_WORTH = 0.1
_USEFULNESS = (_LEAST_WORTH + reviews.c.doubt) * sa.func.ln(1 + sa.func.greatest(reviews.c.seen, 1))
_MOST_USEFUL_FIRST = (_USEFULNESS.desc(), reviews.c.id.desc())
_WAITING = reviews.c.answer.is_(None)
_UNCLAIMED = sa.or_(reviews.c.claimed_until.is_(None), reviews.c.claimed_until <= sa.func.now())
_RELEASED = {"reviewer": None, "claimed_until": None}


@dataclass(slots=True)
class Sighting:
    """A text that was answered with `verdict` so many `times`. A `candidate` verdict differs."""

    item: Item
    verdict: Verdict
    times: int = 1
    candidate: Verdict | None = None

    @property
    def doubt(self) -> float:
        """1 at even odds of a violation or if two versions' labels differ; 0 at certainty."""
        if self.candidate and self.candidate.label != self.verdict.label:
            return 1.0
        violation = min(1.0, sum(self.verdict.scores.values()))
        return 4 * violation * (1 - violation)


@dataclass(frozen=True, slots=True)
class Review:
    id: int
    text: str
    context: str
    verdict: Verdict
    candidate: Verdict | None
    doubt: float
    seen: int
    answer: str | None
    fix_id: int | None
    created_at: datetime


@dataclass(frozen=True, slots=True)
class QueueCounts:
    """`skipped` and `answered` are one reviewer's; `with_others` are waiting, under a claim."""

    waiting: int
    with_others: int
    skipped: int
    answered: int


def keep_for_review(db: Connection, sightings: Sequence[Sighting]) -> None:
    """A repeat adds to its text's count, and never brings an answered text back."""
    erased = forgotten_among(db, [t for s in sightings for t in (s.item.text, s.item.context)])
    allowed = [s for s in sightings if erased.isdisjoint((s.item.text, s.item.context))]
    rows: dict[bytes, dict[str, Any]] = {}
    for row in map(_row, allowed):
        if (first := rows.setdefault(row["digest"], row)) is not row:
            first["seen"] += row["seen"]
    if not rows:
        return
    adding = insert(reviews)
    folded = {
        "seen": reviews.c.seen + adding.excluded.seen,
        "doubt": sa.func.greatest(reviews.c.doubt, adding.excluded.doubt),
        "candidate": sa.func.coalesce(adding.excluded.candidate, reviews.c.candidate),
    }
    upsert = adding.on_conflict_do_update(index_elements=["digest"], set_=folded)
    # In one order, so that replicas cannot deadlock.
    db.execute(upsert, [rows[digest] for digest in sorted(rows)])


def _row(sighting: Sighting) -> dict[str, Any]:
    item, candidate = sighting.item, sighting.candidate
    text, context = storable(item.text), storable(item.context)
    return {
        "digest": identity(Example(text, "", context)),
        "text": text,
        "context": context,
        "verdict": _storable_verdict(item, sighting.verdict),
        "candidate": candidate and _storable_verdict(item, candidate),
        "doubt": sighting.doubt,
        "seen": sighting.times,
    }


def _storable_verdict(item: Item, verdict: Verdict) -> Any:
    """Its spans follow the text, which is stored without NULs."""

    def moved(text: str, span: Evidence) -> Evidence:
        start, end = (at - text.count("\0", 0, at) for at in (span.start, span.end))
        return Evidence(start, end, storable(span.text), storable(span.reading))

    stored = replace(
        verdict,
        intent=storable(verdict.intent),
        evidence=tuple(moved(item.text, span) for span in verdict.evidence),
        context_evidence=tuple(moved(item.context, span) for span in verdict.context_evidence),
    )
    return msgspec.to_builtins(stored)


def prune_reviews(db: Connection, config: ReviewConfig) -> int:
    """Deletes what is too old or past the cap. It waits for no lock: the next call gets those."""
    last_to_go = (reviews.c.answered_at.desc(), _UNCLAIMED, *_MOST_USEFUL_FIRST)
    place = sa.func.row_number().over(partition_by=_WAITING, order_by=last_to_go)
    ranked = sa.select(reviews.c.id, place.label("place")).subquery()
    surplus = reviews.c.id.in_(sa.select(ranked.c.id).where(ranked.c.place > config.max_texts))
    deleted = 0
    for doomed in (_expired(config), surplus):
        free = sa.select(reviews.c.id).where(doomed).with_for_update(skip_locked=True)
        deleted += db.execute(sa.delete(reviews).where(reviews.c.id.in_(free))).rowcount
    return deleted


def _expired(config: ReviewConfig) -> sa.ColumnElement[bool]:
    return reviews.c.created_at < sa.func.now() - timedelta(days=config.keep_days)


def _held_by(reviewer: str) -> sa.ColumnElement[bool]:
    """A claim that has lapsed still holds, until another reviewer takes the text."""
    return sa.and_(_WAITING, reviews.c.reviewer == reviewer)


def _skipped_by(reviewer: str) -> sa.ColumnElement[bool]:
    return reviews.c.skipped_by.contains([reviewer])


def claim_review(db: Connection, reviewer: str, config: ReviewConfig) -> Review | None:
    """The text that the reviewer holds, or else the most useful that nobody does."""
    lock(db, f"reviewer {reviewer}")  # two tabs share one claim
    current = sa.select(reviews.c.id).where(~_expired(config)).limit(1)
    held = current.where(_held_by(reviewer)).with_for_update()
    free = current.where(_WAITING, _UNCLAIMED, ~_skipped_by(reviewer)).order_by(*_MOST_USEFUL_FIRST)
    chosen = db.scalar(held) or db.scalar(free.with_for_update(skip_locked=True))
    claiming = sa.update(reviews).where(reviews.c.id == chosen).values(_claim(reviewer, config))
    return one_as(Review, db, claiming.returning(reviews)) if chosen else None


def _claim(reviewer: str, config: ReviewConfig) -> dict[str, Any]:
    until = sa.func.now() + timedelta(minutes=config.claim_minutes)
    return {"reviewer": reviewer, "claimed_until": until}


def answer_review(db: Connection, review_id: int, reviewer: str, label: str) -> Review | None:
    """None if the text is not, or no longer, this reviewer's to answer."""
    answering = sa.update(reviews).where(reviews.c.id == review_id, _held_by(reviewer))
    answer = {"answer": label, "answered_at": sa.func.clock_timestamp(), "claimed_until": None}
    return one_as(Review, db, answering.values(answer).returning(reviews))


def link_fix(db: Connection, review_id: int, fix_id: int | None) -> None:
    db.execute(sa.update(reviews).where(reviews.c.id == review_id).values(fix_id=fix_id))


def skip_review(db: Connection, review_id: int, reviewer: str) -> None:
    """Leaves the text to the others."""
    skipping = sa.update(reviews).where(reviews.c.id == review_id, _held_by(reviewer))
    skippers = sa.func.array_append(reviews.c.skipped_by, reviewer)
    db.execute(skipping.values(skipped_by=skippers, **_RELEASED))


def restore_skipped(db: Connection, reviewer: str) -> None:
    skipped = sa.select(reviews.c.id).where(_skipped_by(reviewer)).order_by(reviews.c.digest)
    restoring = sa.update(reviews).where(reviews.c.id.in_(skipped.with_for_update()))
    db.execute(restoring.values(skipped_by=sa.func.array_remove(reviews.c.skipped_by, reviewer)))


def last_answer(db: Connection, reviewer: str) -> Review | None:
    own = sa.select(reviews).where(reviews.c.reviewer == reviewer, ~_WAITING)
    return one_as(Review, db, own.order_by(reviews.c.answered_at.desc()).limit(1))


def reopen_review(
    db: Connection, review_id: int, reviewer: str, config: ReviewConfig
) -> Review | None:
    """Takes back the reviewer's answer, and gives it as it was. The text becomes their claim."""
    lock(db, f"reviewer {reviewer}")
    answered = sa.and_(reviews.c.id == review_id, reviews.c.reviewer == reviewer, ~_WAITING)
    both = sa.select(reviews.c.id).where(answered | _held_by(reviewer))
    db.execute(both.order_by(reviews.c.digest).with_for_update())
    if review := one_as(Review, db, sa.select(reviews).where(answered)):
        db.execute(sa.update(reviews).where(_held_by(reviewer)).values(_RELEASED))
        unanswered = {"answer": None, "answered_at": None} | _claim(reviewer, config)
        db.execute(sa.update(reviews).where(answered).values(unanswered))
    return review


def queue_counts(db: Connection, reviewer: str, config: ReviewConfig) -> QueueCounts:
    count, own = sa.func.count(), reviews.c.reviewer == reviewer
    counting = sa.select(
        count.filter(_WAITING),
        count.filter(_WAITING, ~_UNCLAIMED, ~own),
        count.filter(_WAITING, _skipped_by(reviewer)),
        count.filter(~_WAITING, own),
    )
    return QueueCounts(*db.execute(counting.where(~_expired(config))).one())
