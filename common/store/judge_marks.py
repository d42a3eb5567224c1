"""Reviewers' word on whether the judge was right. They saw its answer, so marks are not blind."""

from collections import defaultdict
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection
from sqlalchemy.dialects.postgresql import insert

from common.agreement import agreement_of
from common.domain.attempt import Outcome
from common.errors import PaspError
from common.store.audit import record_change
from common.store.episodes import SHOWN
from common.store.tables import attempts, examples, judge_marks, runs


def mark_judge(
    db: Connection, episode_id: int, number: int, reviewer: str, judged_rightly: bool | None
) -> None:
    """A rewrite counts once, by its newest mark. None takes the mark back."""
    key = {"episode_id": episode_id, "number": number}
    if judged_rightly is None:
        if not db.execute(sa.delete(judge_marks).filter_by(**key)).rowcount:
            return
    else:
        judged = db.execute(
            sa.select(*attempts.c["source_id", "outcome", "created_at"])
            .filter_by(**key)
            .join(examples, examples.c.id == attempts.c.source_id)
            .where(SHOWN, attempts.c.readability.is_not(None))
            .with_for_update(of=examples, read=True, key_share=True)
        ).first()
        if judged is None:
            raise PaspError("No judged rewrite has this number any more. Reload the page.")
        mark = {
            "source_id": judged.source_id,
            "judge": _judge_at(db, judged.created_at),
            "accepted": judged.outcome != Outcome.INVALID,
            "judged_rightly": judged_rightly,
            "reviewer": reviewer,
            "created_at": sa.func.now(),
        }
        adding = insert(judge_marks).values(key | mark)
        db.execute(adding.on_conflict_do_update(index_elements=list(key), set_=mark))
    record_change(db, reviewer, "judge.mark", **key, judged_rightly=judged_rightly)


def marked_agreement(db: Connection) -> list[dict[str, Any]]:
    """The figures of each judge that has marks, the last marked first."""
    cell = judge_marks.c["judge", "accepted", "judged_rightly"]
    newest_first = sa.func.max(judge_marks.c.created_at).desc()
    tallies: dict[str, dict[tuple[bool, bool], int]] = defaultdict(dict)
    counts = sa.select(*cell, sa.func.count().label("marks")).group_by(*cell)
    for row in db.execute(counts.order_by(newest_first)):
        tallies[row.judge][row.accepted, row.accepted == row.judged_rightly] = row.marks
    return [
        {"judge": judge, "marks": sum(tally.values()), **agreement_of(tally)}
        for judge, tally in tallies.items()
    ]


def _judge_at(db: Connection, moment: datetime) -> str:
    """An attempt does not name its judge, but the run in which it was made does."""
    model = runs.c.settings["judge"]["endpoint"]["model"].astext
    then = sa.select(model).where(runs.c.created_at <= moment).order_by(runs.c.id.desc())
    return db.scalar(then.limit(1)) or "rules"
