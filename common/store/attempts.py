"""The record of every attempt, in training and in evaluation."""

from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.attempt import Episode, arm_name
from common.domain.example import Source
from common.store.database import copy_rows
from common.store.tables import attempts, episode_ids

_COLUMNS = (
    "lineage_id, evaluation_id, episode_id, source_id, number, text, strategies, outcome, "
    "version_id, label, action, intent, risk, readability, preservation"
)


def new_episodes(db: Connection, sources: list[Source]) -> tuple[Episode, ...]:
    numbers = sa.func.generate_series(1, len(sources))
    ids = db.scalars(sa.select(episode_ids.next_value()).select_from(numbers))
    return tuple(map(Episode, ids, sources))


def add_attempts(
    db: Connection, lineage_id: int, evaluation_id: int | None, episodes: Iterable[Episode]
) -> None:
    """Stores the last attempt of each episode."""
    rows = ((lineage_id, evaluation_id, *_last_attempt(episode)) for episode in episodes)
    copy_rows(db, attempts, _COLUMNS, rows)


def _last_attempt(episode: Episode) -> tuple[Any, ...]:
    attempt = episode.attempts[-1]
    answer, validity = attempt.answer, attempt.validity
    return (
        *(episode.id, episode.source.id, attempt.number),
        attempt.rewrite.text if attempt.number else "",  # number 0 is the source itself
        *(arm_name(attempt.rewrite.strategies), str(attempt.outcome)),
        *(
            (answer.version_id, answer.label, answer.action, answer.intent, answer.risk)
            if answer
            else (None,) * 5
        ),
        *((validity.readability, validity.preservation) if validity else (None, None)),
    )
