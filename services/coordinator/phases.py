"""Moves a run through its phases. All state is in Postgres, so any coordinator can go on."""

import logging

import sqlalchemy as sa
from sqlalchemy import Connection

from common.config import Config
from common.domain.decision import Reason, Ruling
from common.domain.example import Role
from common.domain.lineage import Phase, Run, Version
from common.jobs.tasks import REFERENCE, Job
from common.store import sources
from common.store.doubts import check_is_due
from common.store.endpoint_limits import pauses
from common.store.experience import count_experience
from common.store.runs import current_pause, lineage_by_id, update_run
from common.store.tables import jobs, runs
from common.store.versions import champion, has_served, record_ruling, sft_of
from services.coordinator.evaluation import Evaluation, Evaluator, Stage
from services.coordinator.feeding import (
    TRAINING_REFERENCES,
    Feeder,
    check_parked,
    count_training_jobs,
    kept_failing,
)
from services.coordinator.gating import Gate

log = logging.getLogger(__name__)

# A longer pause between two ticks means that the run was stopped, and is not play.
MAX_TICK_SECONDS = 2


class RunStep:
    """One tick of one run, inside the coordinator's transaction."""

    def __init__(self, db: Connection, config: Config, run: Run) -> None:
        self._db, self._config, self._run = db, config, run
        self._lineage = lineage_by_id(db, run.lineage_id)
        # The same for every version in a run, and fresh for the next run.
        seed = hash((config.seed, run.id))
        self._evaluator = Evaluator(db, config, self._lineage, seed, run.id)

    def take(self, feeder: Feeder, inputs: str) -> list[Job]:
        run = self._run
        if current_pause(self._db):
            update_run(self._db, run.id, ticked_at=sa.func.now())
            return []
        following = {
            Phase.SFT: self._sft,
            Phase.BEFORE: self._before,
            Phase.PLAY: self._play,
            Phase.DRAIN: self._drain,
            Phase.GATE: self._gate,
            Phase.AFTER: self._after,
        }[run.phase]()
        if following:
            log.info("Run %d: %s", run.id, following)
            update_run(self._db, run.id, phase=following, note="", ticked_at=sa.func.now())
        # A gate that a fix is waiting for has the workers to itself.
        elif run.phase is Phase.PLAY or (
            run.endless and run.phase is Phase.GATE and not run.gate_asked
        ):
            return self._evaluator.jobs + feeder.searches(self._db, self._lineage, inputs)
        return self._evaluator.jobs

    def _sft(self) -> Phase | None:
        stuck = sa.select(jobs.c.error).where(jobs.c.parked, TRAINING_REFERENCES)
        if job := self._db.execute(stuck).first():
            raise kept_failing(REFERENCE.name, job.error)
        sft = sft_of(self._db, self._lineage.id)
        if sft is None or sources.without_intent(self._db, 1) or check_is_due(self._db):
            return None
        serving = champion(self._db)
        # A hardened champion from real data is better than a fresh SFT, and serves until the gate.
        if serving is None or (
            serving.lineage_id != self._lineage.id
            and lineage_by_id(self._db, serving.lineage_id).demo
            and not has_served(self._db, self._lineage.id)  # else it was rolled back to
        ):
            record_ruling(self._db, sft.id, Ruling.PROMOTED, [Reason("first")])
        return Phase.PLAY if self._run.endless or self._run.variant else Phase.BEFORE

    def _before(self) -> Phase | None:
        done = self._evaluate("before", self._first.id).stage is Stage.DONE
        return Phase.PLAY if done else None

    def _play(self) -> Phase | None:
        check_parked(self._db)
        if self._run.progress >= 1 or self._run.gate_asked:
            return Phase.GATE if self._run.endless else Phase.DRAIN
        begins = not (self._run.endless or self._run.played_seconds)
        if begins and not sources.can_play(self._db, self._lineage):
            return Phase.DRAIN
        elapsed = sa.extract("epoch", sa.func.now() - runs.c.ticked_at)
        most = 0 if pauses(self._db) else MAX_TICK_SECONDS
        played = runs.c.played_seconds + sa.func.least(elapsed, most)
        update_run(self._db, self._run.id, played_seconds=played, ticked_at=sa.func.now())
        return None

    def _drain(self) -> Phase | None:
        # In this order, since a job turns into experience and never the other way for long.
        waiting = [count_training_jobs(self._db), count_experience(self._db, self._lineage.id)]
        if any(waiting) or count_training_jobs(self._db):
            return None
        # An experiment measures its variants itself, since they share evaluations.
        return Phase.DONE if self._run.variant else Phase.GATE

    def _gate(self) -> Phase | None:
        if not Gate(self._db, self._config, self._run, self._lineage, self._evaluator).step():
            return None
        return Phase.DONE if self._run.endless else Phase.AFTER

    def _after(self) -> Phase | None:
        serving = champion(self._db)
        assert serving is not None
        done = self._evaluate("after", serving.id).stage is Stage.DONE
        return Phase.DONE if done else None

    def _evaluate(self, name: str, version_id: int) -> Evaluation:
        rows = sources.rows_for(self._db, self._lineage, Role.TEST)
        return self._evaluator.advance(name, version_id, rows, for_gate=False)

    @property
    def _first(self) -> Version:
        sft = sft_of(self._db, self._lineage.id)
        assert sft is not None, "later phases follow SFT"
        return sft
