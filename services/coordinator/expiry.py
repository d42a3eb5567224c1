"""For every table, which of its rows may go, or why none has to."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy import Connection

from common.config import Config
from common.domain.lineage import Phase
from common.jobs.tasks import evaluation_scope
from common.store import tables
from common.store.reviews import prune_reviews
from common.store.sources import MEASURED, Condition
from common.store.tables import arms, attempts, decisions, evaluations, jobs, runs, versions
from common.store.tries import expire_tries
from services.coordinator.evaluation import Stage
from services.coordinator.pruning import OF_A_VARIANT

BATCH_ROWS = 2_000
KEPT_PARKED_JOBS = 1_000

_GIVEN = "People write it, and it is theirs to keep."
_WITH_LINEAGE = "One row a lineage, which only new data or settings start."
# The tables that no rule below deletes from.
NEEDS_NO_RULE = {
    "audit_log": _GIVEN,
    "console_users": _GIVEN,
    "fixes": _GIVEN,
    "forgotten": _GIVEN,
    "judge_marks": _GIVEN,
    "list_entries": _GIVEN,
    "policies": _GIVEN,
    "lineages": _WITH_LINEAGE,
    "lineage_totals": _WITH_LINEAGE,
    "doubts": "At most one row an imported row.",
    "signatures": "At most one row a stored row, with which it goes.",
    "label_checks": "At most one row an imported row.",
    "experience": "The learner deletes it, and the coordinator holds producers back.",
    "endpoint_states": "One row an endpoint.",
    "endpoint_calls": "One row a call in flight; the next call deletes those that ran out.",
    "fix_rounds": "A round's row is deleted when it ends.",
    "gates": "A gate's row is deleted with its decision.",
    "gate_uses": "At most one row an imported row.",
    "play_pause": "At most one row.",
    "leaders": "One row a service.",
    "replicas": "The replicas delete the rows that nobody renews.",
    "shadows": "One row each time that somebody starts a comparison.",
    "shadow_counts": "One row for each pair of verdicts in a comparison.",
    "console_sessions": "Each sign-in deletes those that have ended.",
    "sign_in_failures": "Each new failure deletes those that no longer count.",
    "try_sides": "It goes with its try.",
}


@dataclass(frozen=True)
class Rule:
    """`delete` takes one batch, and says how many rows went."""

    table: sa.Table
    delete: Callable[[Connection], int]


def rules(config: Config) -> list[Rule]:
    """In an order in which a row goes before those that it points at."""
    kept, now = config.retention, sa.func.now()
    history = _days_ago(kept.history_days)
    has_files = sa.exists().where(versions.c.id == decisions.c.version_id, ~versions.c.pruned)
    parked = jobs.c.parked & jobs.c.evaluation_id.is_(None)
    stale = _stale_measurement(kept.measured_days)
    examples = tables.examples
    return [
        Rule(tables.tries, expire_tries),
        Rule(tables.reviews, lambda db: prune_reviews(db, config.review)),
        _rule(tables.chat_answers, tables.chat_answers.c.expires_at < now),
        _rule(tables.chat_usage, tables.chat_usage.c.day < history),
        _rule(jobs, parked & (jobs.c.created_at < _days_ago(kept.parked_days))),
        _rule(jobs, parked & _beyond(jobs.c.id, KEPT_PARKED_JOBS, parked)),
        _rule(jobs, jobs.c.evaluation_id.in_(sa.select(evaluations.c.id).where(stale))),
        # Before their attempts, so that nobody reads half an evaluation.
        _rule(evaluations, stale | _of_an_old_run(kept.evaluated_runs)),
        Rule(attempts, _delete_orphaned_attempts),
        _rule(attempts, _old_training(kept.episodes), attempts.c.episode_id),
        _rule(arms, _of_no_open_evaluation()),
        _rule(
            examples,
            (examples.c.origin == MEASURED)
            & (examples.c.created_at < _days_ago(kept.measured_days)),
        ),
        _rule(decisions, (decisions.c.created_at < history) & ~has_files),
        # An experiment finds its trained variants by their runs.
        _rule(runs, (runs.c.variant == "") & _beyond(runs.c.id, kept.runs)),
        _rule(versions, versions.c.pruned & _beyond(versions.c.id, kept.versions) & ~OF_A_VARIANT),
    ]


def _rule(table: sa.Table, expired: Condition, *order: sa.ColumnElement[int]) -> Rule:
    """It passes over rows that are locked, or that a foreign key still needs."""
    place: sa.ColumnElement[str] = sa.literal_column(f"{table.name}.ctid")
    needed = [
        sa.exists().where(other.alias().c[key.parent.name] == key.column)
        for other in tables.metadata.tables.values()
        for key in other.foreign_keys
        if key.references(table) and key.ondelete is None
    ]
    found = sa.select(place).select_from(table).where(expired, *(~one for one in needed))
    batch = found.order_by(*order).limit(BATCH_ROWS).with_for_update(skip_locked=True)
    places = sa.func.array(batch.correlate(None).scalar_subquery())
    statement = sa.delete(table).where(place == sa.any_(places))
    return Rule(table, lambda db: db.execute(statement).rowcount)


def _days_ago(days: float) -> sa.ColumnElement[datetime]:
    return sa.func.now() - timedelta(days=days)


def _beyond(column: sa.Column[int], newest: int, *among: Condition) -> Condition:
    first_to_go = sa.select(column).where(*among).order_by(column.desc()).offset(newest).limit(1)
    return column <= first_to_go.correlate(None).scalar_subquery()


def _old_training(kept_episodes: int) -> Condition:
    newest = sa.select(sa.func.max(attempts.c.episode_id)).correlate(None).scalar_subquery()
    horizon = newest - sa.literal(kept_episodes, sa.BigInteger)
    return attempts.c.evaluation_id.is_(None) & (attempts.c.episode_id <= horizon)


def _of_an_old_run(kept_runs: int) -> Condition:
    """Finished runs are counted apart, so that failures push no report out."""
    kinds = runs.c.endless, runs.c.phase == Phase.DONE
    place = sa.func.row_number().over(partition_by=kinds, order_by=runs.c.id.desc()).label("place")
    evaluated = runs.c.id.in_(sa.select(evaluations.c.run_id).correlate(None))
    ranked = sa.select(runs.c.id, place).where(evaluated).subquery()
    return evaluations.c.run_id.in_(sa.select(ranked.c.id).where(ranked.c.place > kept_runs))


def _stale_measurement(days: float) -> Condition:
    """None is while a command measures, since it may have taken an old one up."""
    other = evaluations.alias()
    measuring = sa.exists().where(
        other.c.run_id.is_(None), other.c.stage != Stage.DONE, other.c.created_at > _days_ago(1)
    )
    return (
        evaluations.c.run_id.is_(None) & (evaluations.c.created_at < _days_ago(days)) & ~measuring
    )


def _of_no_open_evaluation() -> Condition:
    prefix = evaluation_scope(0).removesuffix("0")
    open_ones = sa.select(sa.func.concat(prefix, evaluations.c.id))
    with_jobs = evaluations.c.id.in_(sa.select(jobs.c.evaluation_id))
    open_ones = open_ones.where((evaluations.c.stage != Stage.DONE) | with_jobs)
    return arms.c.scope.startswith(prefix) & arms.c.scope.not_in(open_ones)


# Hops from one evaluation to the next in the index, instead of reading every attempt.
_DELETE_ORPHANED = sa.text(
    """
    WITH RECURSIVE attempted (id) AS (
        SELECT min(evaluation_id) FROM attempts
        UNION ALL
        SELECT (SELECT min(evaluation_id) FROM attempts WHERE evaluation_id > attempted.id)
        FROM attempted WHERE id IS NOT NULL
    )
    DELETE FROM attempts WHERE ctid = ANY(ARRAY(
        SELECT own.ctid FROM attempted, LATERAL (
            SELECT ctid FROM attempts WHERE evaluation_id = attempted.id
            LIMIT :rows FOR UPDATE SKIP LOCKED
        ) AS own
        WHERE id NOT IN (SELECT id FROM evaluations) LIMIT :rows
    ))
    """
)


def _delete_orphaned_attempts(db: Connection) -> int:
    return db.execute(_DELETE_ORPHANED, {"rows": BATCH_ROWS}).rowcount
