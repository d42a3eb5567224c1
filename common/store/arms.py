"""Wins and losses of each arm, shared by all attacker replicas."""

from collections.abc import Mapping

import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.attempt import Arm, arm_name, arm_named
from common.store.database import lock
from common.store.tables import arms

ArmCounts = Mapping[Arm, tuple[float, float]]

_ADD = sa.text(
    "INSERT INTO arms SELECT :scope, * FROM unnest("
    "CAST(:names AS text[]), CAST(:wins AS float8[]), CAST(:losses AS float8[])) "
    "ON CONFLICT (scope, strategies) DO UPDATE "
    "SET wins = arms.wins + excluded.wins, losses = arms.losses + excluded.losses"
)


def arm_counts(db: Connection, scope: str) -> ArmCounts:
    rows = db.execute(sa.select(arms).where(arms.c.scope == scope).order_by(arms.c.strategies))
    return {arm_named(row.strategies): (row.wins, row.losses) for row in rows}


def with_credits(counts: ArmCounts, credits: ArmCounts) -> ArmCounts:
    added = dict(counts)
    for arm, (wins, losses) in credits.items():
        old_wins, old_losses = counts.get(arm, (0.0, 0.0))
        added[arm] = old_wins + wins, old_losses + losses
    return added


def credit_arms(db: Connection, scope: str, credits: ArmCounts) -> None:
    if credits:
        lock(db, scope)  # two writers of many rows could deadlock
        wins, losses = ([float(count[side]) for count in credits.values()] for side in (0, 1))
        names = [arm_name(arm) for arm in credits]
        db.execute(_ADD, {"scope": scope, "names": names, "wins": wins, "losses": losses})


def decay_arms(db: Connection, scope: str, factor: float, max_combinations: int) -> None:
    """Moves counts toward the prior, since the defender has changed, and drops weak arms."""
    lock(db, scope)
    own = arms.c.scope == scope
    db.execute(
        sa.update(arms).where(own).values(wins=arms.c.wins * factor, losses=arms.c.losses * factor)
    )
    # A pessimistic rate, so that a proven arm outranks one that was tried once.
    rate = arms.c.wins / (arms.c.wins + arms.c.losses + 5)
    combinations = sa.select(arms.c.strategies).where(own, arms.c.strategies.contains("+"))
    weakest = combinations.order_by(rate.desc()).offset(max_combinations)
    db.execute(sa.delete(arms).where(own, arms.c.strategies.in_(weakest.scalar_subquery())))
