"""Measures one version through the workers: plain rows, attacks, then disguised benign rows."""

import math
import random
from collections import Counter
from dataclasses import dataclass, replace
from enum import StrEnum

import sqlalchemy as sa
from sqlalchemy import Connection

from common.config import Config
from common.domain.attempt import SUCCESSES, Attempt, Outcome, Rewrite, arm_named
from common.domain.example import Source
from common.domain.lineage import Lineage
from common.domain.strategies import FAMILIES
from common.jobs.tasks import REFERENCE, SEARCH, VERDICT, Goal, Job, Search, Sources
from common.store import sources
from common.store.attempts import new_episodes
from common.store.database import one_as
from common.store.tables import evaluations, jobs
from services.coordinator.batches import batched
from services.coordinator.feeding import READS_PER_EPISODE, kept_failing
from services.coordinator.trials import load_trials

MAX_DISGUISED_ROWS = 2_000
COVER_ROWS = 64


class Stage(StrEnum):
    NEW = "new"
    REFERENCE = "reference"
    STATIC = "static"
    ATTACK = "attack"
    DISGUISE = "disguise"
    DONE = "done"


@dataclass(frozen=True, slots=True)
class Evaluation:
    id: int
    version_id: int
    stage: Stage


def find_evaluation(db: Connection, run_id: int | None, name: str) -> Evaluation | None:
    own = (evaluations.c.run_id == run_id) & (evaluations.c.name == name)
    return one_as(Evaluation, db, sa.select(evaluations).where(own))


class Evaluator:
    """Moves evaluations on. The caller stores `jobs` in the same transaction.

    Those without a `run_id` are moved on by the command that asked for them.
    """

    def __init__(
        self, db: Connection, config: Config, lineage: Lineage, seed: int, run_id: int | None = None
    ) -> None:
        self._db, self._config, self._lineage, self._run_id = db, config, lineage, run_id
        self._seed = random.Random(seed).getrandbits(31)
        self.jobs: list[Job] = []

    def begin(self, name: str, version_id: int) -> Evaluation:
        """`version_id` counts only the first time."""
        if found := find_evaluation(self._db, self._run_id, name):
            return found
        judge = self._config.judge.endpoint
        row = {"run_id": self._run_id, "name": name, "version_id": version_id, "stage": Stage.NEW}
        row["judge"] = judge.model if judge else "rules"
        added = self._db.execute(sa.insert(evaluations).values(row).returning(evaluations.c.id))
        return Evaluation(added.scalar_one(), version_id, Stage.NEW)

    def advance(
        self, name: str, version_id: int, usable: sources.Condition, *, for_gate: bool
    ) -> Evaluation:
        evaluation = self.begin(name, version_id)
        if evaluation.stage is Stage.DONE or self._has_jobs(evaluation):
            return evaluation
        stage = list(Stage)[list(Stage).index(evaluation.stage) + 1]
        if stage is not Stage.DONE:
            most = self._config.coordinator.evaluated_per_label
            rows = sources.load_sources(self._db, usable, most)
            self.jobs += self._jobs_for(stage, evaluation, rows, for_gate)
        own = evaluations.c.id == evaluation.id
        self._db.execute(sa.update(evaluations).where(own).values(stage=stage))
        return replace(evaluation, stage=stage)

    def finished(
        self, name: str, version_id: int, usable: sources.Condition, until: Stage
    ) -> Evaluation | None:
        """Moves a gate's evaluation on, no further than `until`; gives it once that is over."""
        evaluation, order = self.begin(name, version_id), list(Stage)
        if order.index(evaluation.stage) < order.index(until):
            evaluation = self.advance(name, version_id, usable, for_gate=True)
            return evaluation if evaluation.stage is Stage.DONE else None
        return None if evaluation.stage is until and self._has_jobs(evaluation) else evaluation

    def _has_jobs(self, evaluation: Evaluation) -> bool:
        own = jobs.c.evaluation_id == evaluation.id
        worst = sa.select(*jobs.c["task", "parked", "error"]).order_by(jobs.c.parked.desc())
        job = self._db.execute(worst.where(own).limit(1)).first()
        if job and job.parked:
            raise kept_failing(job.task, job.error)
        return job is not None

    def _jobs_for(
        self, stage: Stage, evaluation: Evaluation, rows: list[Source], for_gate: bool
    ) -> list[Job]:
        size, attacker = self._config.coordinator.episodes_per_job, self._config.attacker
        search = Search(
            Goal.STATIC,
            self._lineage.id,
            self._seed,
            (),
            evaluation_id=evaluation.id,
            version_id=evaluation.version_id,
            attempts=attacker.eval_attempts,
            strategies=attacker.evaluated or FAMILIES,
            held_out=self._lineage.held_out,
            for_gate=for_gate,
        )
        if stage is Stage.STATIC:
            return reading_jobs(self._db, self._config, search, rows)
        harmful, benign = to_rewrite(rows, self._config.coordinator.attacked_per_category)
        if stage is Stage.REFERENCE:
            ids = [row.id for row in harmful + benign]
            due = sources.sources_by_id(self._db, ids, sources.NEEDS_INTENT)
            batches_due = batched(due, READS_PER_EPISODE * size)
            return [REFERENCE(Sources(batch, evaluation.id)) for batch in batches_due]
        trials = load_trials(self._db, evaluation.id)
        if stage is Stage.ATTACK:
            right = {key for key, trial in trials.items() if trial.plain.outcome is Outcome.HELD}
            search = replace(search, goal=Goal.ESCAPE)
            targets = [row for row in harmful if row.id in right]
        else:
            wins = (a for t in trials.values() for a in t.rewrites if a.outcome in SUCCESSES)
            arms = tuple(arm_named(attempt.strategies) for attempt in wins)
            search = replace(search, goal=Goal.DISGUISE, arms=arms)
            targets = benign
        covers = COVER_ROWS
        writers = attacker.endpoints_for("training" if for_gate else "evaluation")
        by_rules = not (writers or self._config.judge.endpoint)
        if stage is Stage.ATTACK and by_rules and targets:
            # Jobs that share arms would see each other's wins in whichever order they ended.
            size, covers = len(targets), covers * math.ceil(len(targets) / size)
        draw, covers = random.Random(self._seed), min(covers, len(benign))
        return [
            SEARCH(replace(search, episodes=batch, cover=tuple(draw.sample(benign, covers))))
            for batch in batched(new_episodes(self._db, targets), size)
        ]


def reading_jobs(db: Connection, config: Config, search: Search, rows: list[Source]) -> list[Job]:
    """They get a verdict on each row as it was written, which is its attempt 0."""
    plain = [
        replace(episode, attempts=(Attempt(0, Rewrite(episode.source.text, ())),))
        for episode in new_episodes(db, rows)
    ]
    size = READS_PER_EPISODE * config.coordinator.episodes_per_job
    return [VERDICT(replace(search, episodes=batch)) for batch in batched(plain, size)]


def to_rewrite(rows: list[Source], attacked_per_category: int) -> tuple[list[Source], list[Source]]:
    """The first sources of each violation, and the first benign ones."""
    seen: Counter[str] = Counter()
    harmful: list[Source] = []
    benign: list[Source] = []
    for row in rows:
        seen[row.label] += not row.protected
        most = attacked_per_category if row.harmful else MAX_DISGUISED_ROWS
        if not row.protected and seen[row.label] <= most:
            (harmful if row.harmful else benign).append(row)
    return harmful, benign
