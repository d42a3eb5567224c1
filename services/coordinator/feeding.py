"""Starts new work for the loop, no faster than the learner uses it."""

import random
from collections.abc import Callable
from typing import TypeVar

import sqlalchemy as sa
from sqlalchemy import Connection

from common.config import Config
from common.domain.balance import BalancedDraw
from common.domain.example import Role, Source
from common.domain.fix import IN_FORCE, Note
from common.domain.lineage import Lineage, Method
from common.domain.policy import BENIGN
from common.errors import PaspError
from common.jobs.offering import MAX_BACKLOG, searches_on_offer
from common.jobs.tasks import REFERENCE, Goal, Job, Search, Sources, service_of
from common.store import sources
from common.store.attempts import new_episodes
from common.store.doubts import TRUSTED, check_is_due
from common.store.experience import count_experience
from common.store.forgotten import last_erasure
from common.store.tables import fixes, jobs, runs
from common.store.versions import head_of, sft_of
from services.coordinator.batches import batched
from services.coordinator.fix_mix import FixMix

T = TypeVar("T")

# Reading a text is this much cheaper than attacking it, so such jobs hold more.
READS_PER_EPISODE = 8
REFERENCE_JOBS = 16
MAX_PARKED = 8

# An evaluation's are no concern of training's, and may be those of an abandoned `pasp eval`.
TRAINING_REFERENCES = (jobs.c.task == REFERENCE.name) & jobs.c.evaluation_id.is_(None)


def count_training_jobs(db: Connection) -> int:
    training = jobs.c.evaluation_id.is_(None) & (jobs.c.task != REFERENCE.name) & ~jobs.c.parked
    return db.scalar(sa.select(sa.func.count()).where(training)) or 0


def check_parked(db: Connection) -> None:
    """One hopeless job is its texts' fault. Many mean that a service is broken."""
    training = jobs.c.evaluation_id.is_(None) & jobs.c.parked
    # Those of earlier runs stay, for `pasp jobs`.
    begun = sa.select(runs.c.created_at).order_by(runs.c.id.desc()).limit(1).scalar_subquery()
    training &= jobs.c.created_at >= begun
    parked = db.execute(sa.select(*jobs.c["task", "error"]).where(training).order_by("id")).all()
    if len(parked) >= MAX_PARKED:
        raise kept_failing(*parked[-1])


def kept_failing(task: str, error: str | None) -> PaspError:
    return PaspError(
        f"A {task} job kept failing: {error or 'its worker died'}. "
        f"See `pasp jobs list` and the {service_of(task)}'s log, then run again."
    )


def reference_jobs(db: Connection, config: Config) -> list[Job]:
    """Asks for the intents of rows that have none, once the last such jobs are done."""
    if db.scalar(sa.select(sa.exists().where(TRAINING_REFERENCES))):
        return []
    size = READS_PER_EPISODE * config.coordinator.episodes_per_job
    due = sources.without_intent(db, size * REFERENCE_JOBS)
    return [REFERENCE(Sources(batch)) for batch in batched(due, size)]


def playable_rows(db: Connection, lineage: Lineage) -> sources.Condition:
    """Injection would drill a wrong label in, so a doubted row trains in SFT alone."""
    return sources.rows_for(db, lineage, Role.TRAIN) & TRUSTED


def training_search(
    draw: BalancedDraw[T], fetch: Callable[[list[T]], list[Source]], config: Config
) -> tuple[list[Source], tuple[Source, ...], tuple[Source, ...]]:
    """The sources to attack, the benign cover, and the sources to train as they are."""
    size, share = config.coordinator.episodes_per_job, config.coordinator.plain_share
    rewrites = size * config.attacker.rewrites_per_source
    plain = draw.evenly(2 * round(rewrites * share / (1 - share)))
    return fetch(draw.harmful(size)), tuple(fetch(draw.benign(rewrites))), tuple(fetch(plain))


class Feeder:
    def __init__(self, config: Config) -> None:
        self._config, self._fixes = config, FixMix(config)
        self._draws: dict[tuple[int, str], BalancedDraw[int] | None] = {}

    def searches(self, db: Connection, lineage: Lineage, inputs: str) -> list[Job]:
        room = searches_on_offer(db, self._config) - count_training_jobs(db)
        if room <= 0 or lineage.method is Method.BASE or self._learner_is_behind(db, lineage):
            return []
        rows = playable_rows(db, lineage)
        if (draw := self._draw(db, lineage, inputs)) is None:
            return []
        # Without a version, the defender answers with the head.
        target = sft_of(db, lineage.id) if lineage.method is Method.OFFLINE else None
        found = []
        for _ in range(room):
            harmful, cover, plain = training_search(
                draw, lambda ids: sources.sources_by_id(db, ids, rows), self._config
            )
            if episodes := new_episodes(db, harmful):
                seed = random.Random(hash((self._config.seed, episodes[0].id))).getrandbits(31)
                search = Search(
                    Goal.TRAIN,
                    lineage.id,
                    seed,
                    episodes,
                    cover=cover,
                    plain=plain,
                    version_id=target.id if target else None,
                    method=lineage.method,
                    held_out=lineage.held_out,
                )
                found.append(search)
        return self._fixes.jobs(db, lineage, inputs, rows, found)

    def _learner_is_behind(self, db: Connection, lineage: Lineage) -> bool:
        head = head_of(db, lineage.id)
        assert head is not None, "play starts after SFT"
        return count_experience(db, lineage.id) > MAX_BACKLOG * head.metrics["groups_per_version"]

    def _draw(self, db: Connection, lineage: Lineage, inputs: str) -> BalancedDraw[int] | None:
        """None without both a violation and a benign row that may be rewritten."""
        # A row that a fix has set aside comes back when that fix goes.
        overruling = fixes.c.state.in_(IN_FORCE) & fixes.c.notes.contains([Note.OVERRULES_ROW])
        set_aside = db.scalar(sa.select(sa.func.count()).where(overruling))
        key = lineage.id, f"{inputs} {set_aside} {last_erasure(db)}"
        # Newly imported rows join once they all have their intents, and their labels are checked.
        if key not in self._draws:
            complete = not (sources.without_intent(db, 1) or check_is_due(db))
            if complete or all(old != lineage.id for old, _ in self._draws):
                found = sources.attackable_ids(db, playable_rows(db, lineage))
                ids = [(label, source_id) for source_id, (label, _) in found.items()]
                head = head_of(db, lineage.id)
                both_kinds = len({label == BENIGN for label, _ in ids}) == 2
                seed = hash((self._config.seed, head and head.id))
                draw = BalancedDraw(ids, seed, lambda key: found[key][1]) if both_kinds else None
                self._draws = {key if complete else (lineage.id, "incomplete"): draw}
        return next(iter(self._draws.values()))
