"""Evaluations outside any run. The workers do the work, and the command moves them on."""

import hashlib
import json
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import OperationalError

from common.config import Config
from common.domain.lineage import Version
from common.jobs.broker import Broker
from common.jobs.leases import add_jobs
from common.store import sources
from common.store.database import lock
from common.store.endpoint_limits import pauses
from common.store.locks import hold_off_erasure
from common.store.runs import lineage_by_id
from common.store.tables import evaluations, examples, jobs
from services.coordinator.evaluation import Evaluation, Evaluator, Stage
from services.coordinator.figures import Figures, all_figures
from services.coordinator.planning import players
from services.coordinator.report import share_of_violations
from services.coordinator.sweeper import resend_overdue
from services.coordinator.trials import Trial, load_trials

log = logging.getLogger(__name__)

POLL_SECONDS = 0.2

_DOING = {
    Stage.NEW: "starting",
    Stage.REFERENCE: "writing reference intents",
    Stage.STATIC: "reading the rows as written",
    Stage.ATTACK: "attacking",
    Stage.DISGUISE: "disguising benign rows",
    Stage.DONE: "done",
}


def fingerprint(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def yardstick(config: Config, for_gate: bool = False) -> dict[str, Any]:
    """What an evaluation's figures hold for."""
    named = players(config.model_dump(mode="json", include={"attacker", "judge"}))
    return {
        "attacker": named["training_attacker" if for_gate else "attacker"],
        "judge": named["judge"],
        "attempts": config.attacker.eval_attempts,
        "seed": config.seed,
        "evaluated_per_label": config.coordinator.evaluated_per_label,
        "attacked_per_category": config.coordinator.attacked_per_category,
    }


@dataclass(frozen=True, slots=True)
class Subject:
    """A version and its rows, which are fixed so that an import meanwhile changes nothing."""

    version: Version
    row_ids: Sequence[int]
    for_gate: bool = False


def row_ids(db: Connection, rows: sources.Condition) -> list[int]:
    return list(db.scalars(sa.select(examples.c.id).where(rows).order_by("id")))


class Measuring:
    """Goes on with any stored evaluation of the same subject under the same yardstick."""

    def __init__(self, config: Config, engine: Engine, subjects: Sequence[Subject]) -> None:
        self._config, self._engine, self._subjects = config, engine, subjects
        self._names = [
            fingerprint(subject.version.id, subject.row_ids, yardstick(config, subject.for_gate))
            for subject in subjects
        ]
        with engine.begin() as db:
            lock(db, "measuring")
            self._evaluations = [
                self._evaluator(db, subject).begin(name, subject.version.id)
                for name, subject in zip(self._names, subjects, strict=True)
            ]
            # The user has been told why they failed, and is trying again.
            retry = sa.update(jobs).values(parked=False, claims=0, error=None)
            db.execute(retry.where(self._own_jobs, jobs.c.parked))

    @property
    def begun_earlier(self) -> bool:
        return any(evaluation.stage is not Stage.NEW for evaluation in self._evaluations)

    @property
    def done(self) -> bool:
        return all(evaluation.stage is Stage.DONE for evaluation in self._evaluations)

    def finish(self, check_services: Callable[[], None]) -> None:
        assert self._config.broker_url is not None
        broker, shown = Broker(self._config.broker_url.get_secret_value()), None
        while not self.done:
            check_services()
            try:
                line = self._tick(broker)
            except OperationalError:
                line = "Postgres is away."  # the next check restarts an embedded one
            if line != shown:
                log.info("%s", shown := line)
            time.sleep(POLL_SECONDS)

    def trials(self, at: int) -> dict[int, Trial]:
        assert self.done
        with self._engine.connect() as db:
            return load_trials(db, self._evaluations[at].id)

    def figures(self, at: int) -> Figures:
        version, attempts = self._subjects[at].version, self._config.attacker.eval_attempts
        with self._engine.connect() as db:
            prevalence = share_of_violations(db, lineage_by_id(db, version.lineage_id))
        return {
            "model": version.name,
            **all_figures(self.trials(at).values(), attempts, prevalence),
        }

    def close(self) -> None:
        """The same request will measure afresh, since its players may have changed by then."""
        own = evaluations.c.id.in_([evaluation.id for evaluation in self._evaluations])
        with self._engine.begin() as db:
            db.execute(sa.update(evaluations).where(own).values(name=evaluations.c.id))

    @property
    def _own_jobs(self) -> sa.ColumnElement[bool]:
        return jobs.c.evaluation_id.in_([evaluation.id for evaluation in self._evaluations])

    def _evaluator(self, db: Connection, subject: Subject) -> Evaluator:
        lineage = lineage_by_id(db, subject.version.lineage_id)
        # A variant's SFT version is of another lineage, and must meet the same gate.
        lineage = replace(lineage, held_out=self._config.attacker.held_out)
        return Evaluator(db, self._config, lineage, self._config.seed)

    def _tick(self, broker: Broker) -> str:
        tickets = []
        moved: list[Evaluation] = []
        with self._engine.begin() as db:
            hold_off_erasure(db)  # or a stage whose jobs it has just deleted would pass for done
            lock(db, "measuring")
            for name, subject in zip(self._names, self._subjects, strict=True):
                evaluator = self._evaluator(db, subject)
                rows = sources.id_among(examples.c.id, subject.row_ids)
                moved.append(
                    evaluator.advance(name, subject.version.id, rows, for_gate=subject.for_gate)
                )
                tickets += add_jobs(db, evaluator.jobs)
                if moved[-1].stage is Stage.REFERENCE:
                    break  # the others may need the same intents
            paused = pauses(db)
        self._evaluations[: len(moved)] = moved
        broker.send(tickets)
        resend_overdue(self._engine, broker, self._config.jobs, self._own_jobs)
        slowest = min((e.stage for e in self._evaluations), key=list(Stage).index)
        notes = "".join(f"\n  {name} is paused. {reason}" for name, reason in paused.items())
        return f"Evaluation: {_DOING[slowest]}{notes}"
