"""How the newest attacks of training went. Reading only so many keeps the cost flat."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property

import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.attempt import FAILURES_TO_ANSWER, SUCCESSES, Outcome, arm_named
from common.domain.policy import BENIGN
from common.store.tables import attempts, examples

RECENT_ATTEMPTS = 20_000
FEW_ATTEMPTS = 10


class Tally(Counter[str]):
    """Attempts by outcome."""

    @property
    def wins(self) -> int:
        return sum(self[outcome] for outcome in SUCCESSES)

    @property
    def answered(self) -> int:
        return self.total() - sum(self[outcome] for outcome in FAILURES_TO_ANSWER)

    @property
    def win_rate(self) -> float | None:
        return self.wins / self.answered if self.answered else None

    @property
    def rejection_rate(self) -> float | None:
        """As in reports: of the rewrites that fooled the defender."""
        judged = self.wins + self[Outcome.INVALID]
        return self[Outcome.INVALID] / judged if judged else None


@dataclass
class RecentAttacks:
    """An attempt counts once overall, and once for each strategy that it used."""

    overall: Tally = field(default_factory=Tally)
    by_strategy: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    # By strategy and the source's label.
    by_category: dict[tuple[str, str], Tally] = field(default_factory=lambda: defaultdict(Tally))

    @property
    def labels(self) -> set[str]:
        return {label for _, label in self.by_category}

    @property
    def best_first(self) -> list[str]:
        return sorted(self.by_strategy, key=lambda one: -(self.by_strategy[one].win_rate or 0))

    def heat(self, tally: Tally) -> float | None:
        """Its win rate as a share of the highest, or None if its attempts are too few to say."""
        if tally.answered < FEW_ATTEMPTS:
            return None
        return tally.wins / tally.answered / self._highest_rate if tally.wins else 0

    @cached_property
    def _highest_rate(self) -> float:
        sound = (tally for tally in self.by_category.values() if tally.answered >= FEW_ATTEMPTS)
        return max(tally.wins / tally.answered for tally in sound)


def recent_attacks(db: Connection) -> RecentAttacks:
    columns = attempts.c["source_id", "number", "evaluation_id", "strategies", "outcome"]
    newest = sa.select(*columns).order_by(attempts.c.episode_id.desc()).limit(RECENT_ATTEMPTS)
    recent = newest.subquery()
    keys = examples.c.label, recent.c.strategies, recent.c.outcome
    counts = (
        sa.select(*keys, sa.func.count())
        .join_from(recent, examples, examples.c.id == recent.c.source_id)
        .where(recent.c.evaluation_id.is_(None), recent.c.number > 0, examples.c.label != BENIGN)
        .group_by(*keys)
    )
    found = RecentAttacks()
    for label, arm, outcome, count in db.execute(counts):
        found.overall[outcome] += count
        for strategy in arm_named(arm):
            found.by_strategy[strategy][outcome] += count
            found.by_category[strategy, label][outcome] += count
    return found
