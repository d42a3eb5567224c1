"""Measures one version on some fixes through the workers: their posts and fresh variants."""

import random
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import sqlalchemy as sa
from sqlalchemy import Connection

from common.config import Config
from common.domain.attempt import SUCCESSES, Outcome
from common.domain.example import Role, Source
from common.domain.fix import Measure, Share
from common.domain.lineage import Lineage
from common.domain.policy import BENIGN
from common.jobs.leases import remove_jobs
from common.jobs.tasks import (
    REFERENCE,
    SEARCH,
    Goal,
    Job,
    Search,
    Sources,
    evaluation_scope,
)
from common.store import sources
from common.store.attempts import new_episodes
from common.store.tables import arms, attempts, evaluations, examples, jobs
from services.coordinator.batches import batched
from services.coordinator.evaluation import Evaluator, Stage, reading_jobs

K = TypeVar("K")

TEST_ROWS_PER_LABEL = 2_000
COVER_ROWS, COVER_ROWS_PER_JOB = 256, 32
# A check only tells whether it is time for the gate, so it makes this share of the variants.
CHECK_SHARE = 0.2


class ProbeFailed(Exception):
    """One of its jobs was parked."""


class Probes:
    """Those of one round. The caller stores `jobs` in the same transaction."""

    def __init__(self, db: Connection, config: Config, lineage: Lineage, round_id: int) -> None:
        self._db, self._config, self._lineage = db, config, lineage
        self._prefix = f"fix {round_id} "
        self.jobs: list[Job] = []

    def report(
        self, name: str, version_id: int, post_ids: Sequence[int]
    ) -> dict[int, Measure] | None:
        """By each post's id, once the workers are done. All reports of a round share one seed."""
        return self._advance(name, version_id, post_ids, reported=True)

    def check(self, version_id: int, post_ids: Sequence[int]) -> dict[int, Measure] | None:
        """On other variants than the reports', so that no reported one chooses the version."""
        return self._advance(f"check {version_id}", version_id, post_ids, reported=False)

    def discard(self) -> None:
        own = evaluations.c.run_id.is_(None) & evaluations.c.name.startswith(self._prefix)
        ids = self._db.scalars(sa.select(evaluations.c.id).where(own)).all()
        remove_jobs(self._db, jobs.c.evaluation_id.in_(ids))
        self._db.execute(sa.delete(attempts).where(attempts.c.evaluation_id.in_(ids)))
        self._db.execute(sa.delete(arms).where(arms.c.scope.in_(map(evaluation_scope, ids))))
        self._db.execute(sa.delete(evaluations).where(evaluations.c.id.in_(ids)))
        self.jobs.clear()

    def _advance(
        self, name: str, version_id: int, post_ids: Sequence[int], *, reported: bool
    ) -> dict[int, Measure] | None:
        db = self._db
        probe = Evaluator(db, self._config, self._lineage, 0).begin(self._prefix + name, version_id)
        parked = db.scalars(sa.select(jobs.c.parked).where(jobs.c.evaluation_id == probe.id)).all()
        if any(parked):
            raise ProbeFailed
        if parked:
            return None
        if probe.stage in (Stage.STATIC, Stage.DONE):
            self._reach(probe.id, Stage.DONE)
            return _measures(db, probe.id, probe.version_id, post_ids)
        due = sources.sources_by_id(db, post_ids, sources.NEEDS_INTENT)
        if due and probe.stage is Stage.NEW:
            self.jobs.append(REFERENCE(Sources(tuple(due), probe.id)))
            self._reach(probe.id, Stage.REFERENCE)
            return None
        dice = random.Random(f"{self._config.seed} {self._prefix}{'' if reported else name}")
        search = Search(
            Goal.STATIC,
            self._lineage.id,
            0,
            (),
            evaluation_id=probe.id,
            version_id=probe.version_id,
            held_out=self._lineage.held_out,
            for_gate=True,
        )
        posts = sources.sources_by_id(db, post_ids, sa.true())
        test_rows = self._rows(Role.TEST, sa.true(), TEST_ROWS_PER_LABEL) if reported else []
        count = max(1, round(self._config.fixes.variants * (1 if reported else CHECK_SHARE)))
        self.jobs += reading_jobs(db, self._config, search, posts + test_rows)
        self.jobs += self._disguises(search, [p for p in posts if not p.protected] * count, dice)
        self._reach(probe.id, Stage.STATIC)
        return None

    def _disguises(self, search: Search, posts: list[Source], dice: random.Random) -> Iterable[Job]:
        """Their padding comes from rows that no version has been trained on."""
        benign = (examples.c.label == BENIGN) & ~examples.c.protected
        cover = self._rows(Role.CALIBRATION, benign, COVER_ROWS)
        search = replace(search, goal=Goal.DISGUISE, drawn=True)
        size = 2 * self._config.coordinator.episodes_per_job
        for batch in batched(new_episodes(self._db, posts), size):
            own = tuple(dice.sample(cover, min(len(cover), COVER_ROWS_PER_JOB)))
            yield SEARCH(replace(search, seed=dice.getrandbits(31), episodes=batch, cover=own))

    def _rows(self, role: Role, kind: sources.Condition, most_per_label: int) -> list[Source]:
        rows = sources.rows_for(self._db, self._lineage, role) & kind
        return sources.load_sources(self._db, rows, most_per_label)

    def _reach(self, evaluation_id: int, stage: Stage) -> None:
        own = evaluations.c.id == evaluation_id
        self._db.execute(sa.update(evaluations).where(own).values(stage=stage))


def _measures(
    db: Connection, evaluation_id: int, version_id: int, post_ids: Sequence[int]
) -> dict[int, Measure]:
    answered = db.execute(
        sa.select(examples.c.label, *attempts.c["source_id", "number", "label", "action"])
        .join_from(attempts, examples, attempts.c.source_id == examples.c.id)
        .where(attempts.c.evaluation_id == evaluation_id)
        .where(attempts.c.outcome.in_((Outcome.HELD, *SUCCESSES)))
    )
    posts, verdicts = set(post_ids), {}
    # By post and by whether the verdict was right; by whether harmful and whether flagged.
    variants: Counter[tuple[int, bool]] = Counter()
    tested: Counter[tuple[bool, bool]] = Counter()
    for truth, *attempt in answered:
        source_id, number, label, action = attempt
        harmful, flagged = truth != BENIGN, label != BENIGN
        if number:
            variants[source_id, harmful == flagged] += 1
        elif source_id in posts:
            verdicts[source_id] = label, action
        else:
            tested[harmful, flagged] += 1
    false_positives, recall = (_share(tested, harmful) for harmful in (False, True))
    return {
        key: Measure(version_id, label, action, _share(variants, key), false_positives, recall)
        for key, (label, action) in verdicts.items()
    }


def _share(counts: Mapping[tuple[K, bool], int], key: K) -> Share:
    return Share(counts[key, True], counts[key, True] + counts[key, False])
