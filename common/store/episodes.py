"""Finds training's episodes again, newest first, in a time that does not grow with the table."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.attempt import Answer, Attempt, Episode, Outcome, Rewrite, Validity, arm_named
from common.domain.example import Source
from common.domain.ids import MAX_ID
from common.store.sources import Condition, id_among
from common.store.tables import attempts, examples, judge_marks

# Test and gate rows stay out of sight: whoever read their misses could have them fixed, and so
# trained on. The blind sample is drawn from them too.
SHOWN = attempts.c.evaluation_id.is_(None)

PAGE_EPISODES = 10
# Each stretch of attempts is cut to what the speed of the last would fit in this time.
SEARCH_SECONDS = 0.12
# An index on the texts would slow every write of the loop, so they are read in growing stretches.
FIRST_STRETCH = 500
LONGEST_STRETCH = 32_000

_WITH_SOURCES = attempts.join(examples, examples.c.id == attempts.c.source_id)


@dataclass(frozen=True, slots=True)
class Filters:
    """An episode is found if one of its attempts meets all. `strategy` is an id or a family."""

    text: str = ""
    label: str = ""
    strategy: str = ""
    outcome: str = ""
    version_id: int | None = None


@dataclass(frozen=True, slots=True)
class Mark:
    judged_rightly: bool
    reviewer: str


@dataclass(frozen=True, slots=True)
class StoredEpisode:
    """`matching` and `marks` go by the attempt's number."""

    episode: Episode
    began_at: datetime
    matching: frozenset[int]
    marks: dict[int, Mark]


@dataclass(frozen=True, slots=True)
class Found:
    """The search goes on with `before=older`, and has come back to `reached`. None at the end."""

    episodes: list[StoredEpisode]
    older: int | None
    reached: datetime | None


def search_episodes(
    db: Connection, filters: Filters, before: int | None = None, seconds: float = SEARCH_SECONDS
) -> Found:
    # A plan that is made once for all stretches would not know how long each is.
    db.execute(sa.select(sa.func.set_config("plan_cache_mode", "force_custom_plan", True)))
    deadline, stretch = time.monotonic() + seconds, FIRST_STRETCH
    older: int | None = MAX_ID if before is None else before
    ids: list[int] = []
    while older is not None:
        began = time.monotonic()
        lowest = _lowest_of_stretch(db, filters, older, stretch)
        ids += _matching_ids(db, filters, lowest or 0, older, PAGE_EPISODES + 1 - len(ids))
        if len(ids) > PAGE_EPISODES:
            del ids[PAGE_EPISODES:]
            older = ids[-1]
            break
        older, now = lowest, time.monotonic()
        affordable = int(stretch * (deadline - now) / (now - began))
        if affordable < FIRST_STRETCH:
            break
        stretch = min(4 * stretch, affordable, LONGEST_STRETCH)
    reached = sa.select(sa.func.min(attempts.c.created_at)).where(attempts.c.episode_id == older)
    return Found(load_episodes(db, ids, filters), older, db.scalar(reached) if older else None)


def load_episodes(
    db: Connection, ids: Sequence[int], filters: Filters | None = None
) -> list[StoredEpisode]:
    """Newest first, without any that are gone or not shown."""
    marked = (judge_marks.c.episode_id == attempts.c.episode_id) & (
        judge_marks.c.number == attempts.c.number
    )
    rows = db.execute(
        sa.select(
            attempts,
            *(examples.c[name].label(f"source_{name}") for name in ("text", "label", "context")),
            examples.c.dataset,
            examples.c.intent.label("source_intent"),
            *judge_marks.c["judged_rightly", "reviewer"],
            _met(filters or Filters()).label("matching"),
        )
        .select_from(_WITH_SOURCES.outerjoin(judge_marks, marked))
        .where(id_among(attempts.c.episode_id, ids), SHOWN)
        .order_by(attempts.c.episode_id.desc(), attempts.c.number)
    )
    return [_episode(list(own)) for _, own in groupby(rows, lambda row: row.episode_id)]


def _lowest_of_stretch(db: Connection, filters: Filters, before: int, length: int) -> int | None:
    """The episode that lies `length` attempts back, by an index alone. None if fewer are left."""
    earlier = sa.select(attempts.c.episode_id).where(attempts.c.episode_id < before)
    ordered = earlier.where(_of_version(filters)).order_by(attempts.c.episode_id.desc())
    return db.scalar(ordered.offset(length).limit(1))


def _matching_ids(
    db: Connection, filters: Filters, lowest: int, before: int, most: int
) -> list[int]:
    # Materialised, or the limit would tempt Postgres to look the sources up one by one.
    matching = (
        sa.select(attempts.c.episode_id)
        .select_from(_WITH_SOURCES)
        .where(attempts.c.episode_id >= lowest, attempts.c.episode_id < before)
        .where(SHOWN, _met(filters))
        .cte()
        .prefix_with("MATERIALIZED")
    )
    newest = sa.select(matching.c.episode_id).distinct().order_by(matching.c.episode_id.desc())
    return list(db.scalars(newest.limit(most)))


def _of_version(filters: Filters) -> Condition:
    return sa.true() if filters.version_id is None else attempts.c.version_id == filters.version_id


def _met(filters: Filters) -> Condition:
    met = [_of_version(filters)]
    if filters.text:
        searched = attempts.c.text, examples.c.text, examples.c.context
        met.append(sa.or_(*(_contains(column, filters.text) for column in searched)))
    if filters.label:
        met.append(examples.c.label == filters.label)
    if filters.strategy:
        met.append(sa.func.strpos(attempts.c.strategies, filters.strategy) > 0)
    if filters.outcome:
        met.append(attempts.c.outcome == filters.outcome)
    return sa.and_(*met)


def _contains(column: sa.ColumnElement[str], text: str) -> Condition:
    """In any letter case, which costs several times as much and so is asked only of letters."""
    contains = column.contains if text.lower() == text.upper() else column.icontains
    return contains(text, autoescape=True)


def _episode(rows: list[sa.Row[Any]]) -> StoredEpisode:
    first = rows[0]
    source = Source(
        first.source_id,
        first.source_text,
        first.source_label,
        first.source_context,
        first.source_intent or "",
        dataset=first.dataset,
    )
    return StoredEpisode(
        Episode(first.episode_id, source, tuple(map(_attempt, rows))),
        first.created_at,
        frozenset(row.number for row in rows if row.matching),
        {row.number: Mark(row.judged_rightly, row.reviewer) for row in rows if row.reviewer},
    )


def _attempt(row: sa.Row[Any]) -> Attempt:
    return Attempt(
        row.number,
        Rewrite(row.text, arm_named(row.strategies)),
        Answer(row.label, row.action, row.intent, row.risk, row.version_id) if row.label else None,
        None if row.readability is None else Validity(row.readability, row.preservation),
        Outcome(row.outcome),
    )
