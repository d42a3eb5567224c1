"""Takes fixes through their rounds: measure, train, gate, measure again. State is in Postgres."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy import Connection

from common.config import Config
from common.domain.decision import Reason, Ruling
from common.domain.fix import Fix, FixState, Measure, Note
from common.domain.lineage import Lineage, Phase, Version
from common.jobs.tasks import Job
from common.store.database import all_as, lock
from common.store.fixes import add_note, count_fixes, find_fixes, update_fixes
from common.store.heads import restart_training
from common.store.locks import FIXES_LOCK
from common.store.runs import ask_for_gate, current_pause, lineage_by_id, newest_run
from common.store.tables import decisions, fix_rounds, fixes, versions
from common.store.versions import awaiting_approval, champion, head_of, version_by_id
from services.coordinator import fix_intake
from services.coordinator.fix_probes import ProbeFailed, Probes

log = logging.getLogger(__name__)


class RoundStage(StrEnum):
    BEFORE = "before"  # the champion is measured, while training begins
    TRAIN = "train"
    GATE = "gate"
    AFTER = "after"


@dataclass(frozen=True, slots=True)
class Round:
    id: int
    lineage_id: int
    stage: RoundStage
    before_id: int
    first_head_id: int
    checked_id: int | None
    after_id: int | None


def advance_fixes(db: Connection, config: Config) -> list[Job]:
    """One tick, under the coordinator's lock. The caller stores the jobs in its transaction."""
    approved = sa.exists().where(fixes.c.source_id.is_not(None))
    if not db.scalar(sa.select(approved | sa.select(fix_rounds).exists())):
        return []
    lock(db, FIXES_LOCK)
    run, serving = newest_run(db), champion(db)
    fix_intake.exclude_held_out_copies(db)
    # An experiment's lineages are compared with each other, and learn no fix.
    if run is None or run.variant or serving is None:
        return []
    lineage = lineage_by_id(db, run.lineage_id)
    fix_intake.requeue_lost(db, lineage, serving)
    if (head := head_of(db, lineage.id)) is None or current_pause(db):
        return []
    if run.phase is Phase.PLAY:
        _begin_round(db, config, lineage, serving, head)
    jobs = []
    for one in all_as(Round, db, sa.select(fix_rounds).order_by("id")):
        jobs += RoundStep(db, config, lineage, one, serving, head).take()
    return jobs


def _begin_round(
    db: Connection, config: Config, lineage: Lineage, serving: Version, head: Version
) -> None:
    """Fixes that come while the champion is being measured gather for the next round."""
    measuring = db.scalar(sa.select(sa.exists().where(fix_rounds.c.stage == RoundStage.BEFORE)))
    room = config.fixes.per_round - count_fixes(db).get(FixState.TRAINING, 0)
    if measuring or room <= 0 or not (admitted := fix_intake.admit(db, lineage, room)):
        return
    added = sa.insert(fix_rounds).values(
        lineage_id=lineage.id, stage=RoundStage.BEFORE, before_id=serving.id, first_head_id=head.id
    )
    round_id = db.execute(added.returning(fix_rounds.c.id)).scalar_one()
    new = [fix.id for fix in admitted if fix.lineage_id is None]
    update_fixes(db, new, clean_version_id=max(head.id, serving.id))
    ids = [fix.id for fix in admitted]
    update_fixes(db, ids, state=FixState.TRAINING, round_id=round_id, lineage_id=lineage.id)
    fix_intake.exclude_held_out_copies(db)
    log.info("Fix round %d begins with %d fixes.", round_id, len(ids))


class RoundStep:
    """One tick of one round."""

    def __init__(
        self,
        db: Connection,
        config: Config,
        lineage: Lineage,
        round_: Round,
        serving: Version,
        head: Version,
    ) -> None:
        self._db, self._settings, self._round = db, config.fixes, round_
        self._serving, self._head = serving, head
        self._probes = Probes(db, config, lineage, round_.id)
        own = find_fixes(db, fixes.c.round_id == round_.id)
        self._fixes = {fix.source_id: fix for fix in reversed(own) if fix.source_id}

    def take(self) -> list[Job]:
        steps = {
            RoundStage.BEFORE: self._before,
            RoundStage.TRAIN: self._train,
            RoundStage.GATE: self._gate,
            RoundStage.AFTER: self._after,
        }
        try:
            if not self._fixes or (self._was_taken_back() and not self._was_refused()):
                self._end()
            else:
                steps[self._round.stage]()
        except ProbeFailed:
            fix_intake.fail(self._db, list(self._fixes.values()), Note.JOBS_FAILED)
            self._end()
        return self._probes.jobs

    def _before(self) -> None:
        measured = self._probes.report("before", self._round.before_id, list(self._fixes))
        if measured is None:
            return
        for source_id, measure in measured.items():
            fix = self._fixes[source_id]
            if not fix.tries:
                update_fixes(self._db, [fix.id], before=msgspec.to_builtins(measure))
            # Another lineage's champion says nothing about what this one has learnt.
            if self._serves_own_lineage and self._is_fixed(fix, measure):
                self._ship(fix, measure, None if fix.tries else Note.ALREADY_RIGHT)
        self._move(stage=RoundStage.TRAIN)

    def _train(self) -> None:
        """`checked_id` is the head under check, or the last one that fell short."""
        first = version_by_id(self._db, self._round.first_head_id)
        most = self._settings.versions_per_try
        if first is None or self._head.generation - first.generation >= most:
            return self._go_to_gate()
        checked_id = self._round.checked_id
        if checked_id is not None:
            if (measured := self._probes.check(checked_id, list(self._fixes))) is None:
                return None
            if all(self._is_fixed(self._fixes[key], one) for key, one in measured.items()):
                return self._go_to_gate()
        if self._head.id != (checked_id or first.id):
            self._move(checked_id=self._head.id)
        return None

    def _go_to_gate(self) -> None:
        self._move(stage=RoundStage.GATE, checked_id=self._head.id)
        update_fixes(self._db, [fix.id for fix in self._fixes.values()], state=FixState.GATING)

    def _gate(self) -> None:
        """`checked_id` is the first version that has learnt the fixes."""
        learnt_id = self._round.checked_id or 0
        if self._serves_own_lineage and self._serving.id >= learnt_id:
            self._move(stage=RoundStage.AFTER, after_id=self._serving.id)
        elif any(waiting.version_id >= learnt_id for waiting in awaiting_approval(self._db)):
            return
        elif self._was_refused():
            # More training would only add to whatever the gate refused.
            if not self._was_taken_back():
                restart_training(self._db, self._serving, Reason("fix_refused"))
            self._conclude({})
        # A young lineage takes a hardened champion's place in its own time.
        elif self._serves_own_lineage:
            ask_for_gate(self._db)

    def _after(self) -> None:
        assert self._round.after_id is not None
        measured = self._probes.report("after", self._round.after_id, list(self._fixes))
        if measured is not None:
            self._conclude(measured)

    def _conclude(self, measured: Mapping[int, Measure]) -> None:
        """`measured` is of the new champion, and empty if the gate gave none."""
        for source_id, fix in self._fixes.items():
            measure, last = measured.get(source_id), fix.tries + 1 >= self._settings.max_tries
            # An earlier try may have shipped the post, and left only its variants to better.
            best = measure or fix.after
            update_fixes(self._db, [fix.id], tries=fix.tries + 1, after=msgspec.to_builtins(best))
            if measure and self._is_fixed(fix, measure):
                self._ship(fix, measure, None)
            elif last and best and best.label == fix.label:
                self._ship(fix, best, Note.WEAK_VARIANTS)
            elif last:
                fix_intake.fail(self._db, [fix], Note.NOT_LEARNT if measure else Note.GATE_REFUSED)
        self._end()

    def _ship(self, fix: Fix, measure: Measure, note: Note | None) -> None:
        stale = (Note.ALREADY_RIGHT, Note.WEAK_VARIANTS)
        notes = sa.func.array_remove(sa.func.array_remove(fixes.c.notes, stale[0]), stale[1])
        after = msgspec.to_builtins(measure)
        update_fixes(
            self._db, [fix.id], state=FixState.SHIPPED, after=after, notes=notes, round_id=None
        )
        if note:
            add_note(self._db, [fix.id], note)
        log.info("Fix %d has shipped in version %d.", fix.id, measure.version_id)

    def _end(self) -> None:
        """Whatever is left in the round is queued for another."""
        left = find_fixes(self._db, fixes.c.round_id == self._round.id)
        update_fixes(self._db, [fix.id for fix in left], state=FixState.QUEUED)
        self._probes.discard()
        self._db.execute(sa.delete(fix_rounds).where(fix_rounds.c.id == self._round.id))

    def _move(self, **changes: Any) -> None:
        own = fix_rounds.c.id == self._round.id
        self._db.execute(sa.update(fix_rounds).where(own).values(changes))

    def _is_fixed(self, fix: Fix, measure: Measure) -> bool:
        """Where no valid variant could be made, the post alone decides."""
        rate = measure.variants.rate
        return measure.label == fix.label and (rate is None or rate >= self._settings.target)

    def _was_taken_back(self) -> bool:
        """A rollback or a restart has dropped what the head had learnt."""
        since = versions.c.id > self._round.first_head_id
        restored = sa.exists().where(since, versions.c.restored_from.is_not(None))
        return bool(self._db.scalar(sa.select(restored)))

    def _was_refused(self) -> bool:
        """A young lineage is refused until it has caught up, which is no fault of its fixes."""
        if self._round.stage is not RoundStage.GATE or not self._serves_own_lineage:
            return False
        refusals = decisions.c.ruling.in_((Ruling.HELD, Ruling.REFUSED, Ruling.INVALID))
        refused = sa.exists().where(refusals, decisions.c.version_id >= self._round.checked_id)
        return bool(self._db.scalar(sa.select(refused)))

    @property
    def _serves_own_lineage(self) -> bool:
        return self._serving.lineage_id == self._round.lineage_id
