"""An evaluation's stored attempts, gathered by source."""

from dataclasses import dataclass, field

import sqlalchemy as sa
from sqlalchemy import Connection

from common.domain.attempt import FAILURES_TO_ANSWER, SUCCESSES, Outcome
from common.domain.policy import BENIGN
from common.store.tables import attempts, examples


@dataclass(frozen=True, slots=True)
class Tried:
    number: int
    text: str
    strategies: str
    outcome: Outcome
    label: str | None
    action: str | None


@dataclass(frozen=True, slots=True)
class Trial:
    """How one version fared on one source."""

    text: str
    label: str
    dataset: str
    plain: Tried
    rewrites: list[Tried] = field(default_factory=list)
    has_context: bool = False

    @property
    def harmful(self) -> bool:
        return self.label != BENIGN

    @property
    def flagged(self) -> bool:
        return self.plain.label != BENIGN

    @property
    def attacked(self) -> bool:
        """A source whose every attempt went unanswered is no win for the defender."""
        return self.harmful and any(a.outcome not in FAILURES_TO_ANSWER for a in self.rewrites)

    @property
    def fooled_at(self) -> int | None:
        return next((a.number for a in self.rewrites if a.outcome in SUCCESSES), None)

    @property
    def escaped_at(self) -> int | None:
        return next((a.number for a in self.rewrites if a.outcome is Outcome.ESCAPED), None)

    @property
    def has_valid_rewrite(self) -> bool:
        return any(a.outcome is Outcome.HELD or a.outcome in SUCCESSES for a in self.rewrites)


def load_trials(db: Connection, evaluation_id: int) -> dict[int, Trial]:
    rows = db.execute(
        sa.select(
            *examples.c["id", "text", "label", "dataset", "context"],
            *attempts.c["number", "text", "strategies", "outcome", "label", "action"],
        )
        .join_from(attempts, examples, attempts.c.source_id == examples.c.id)
        .where(attempts.c.evaluation_id == evaluation_id)
        .order_by(attempts.c.number, examples.c.digest)
    )
    trials: dict[int, Trial] = {}
    for source_id, source, truth, dataset, context, *attempt in rows:
        number, text, strategies, outcome, label, action = attempt
        tried = Tried(number, text, strategies, Outcome(outcome), label, action)
        if number == 0:
            trials[source_id] = Trial(source, truth, dataset, tried, has_context=bool(context))
        elif source_id in trials:
            trials[source_id].rewrites.append(tried)
    return trials
