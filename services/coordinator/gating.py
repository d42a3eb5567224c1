"""Takes a run's head through the gate: whom it meets, on which rows, and what follows."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace

import sqlalchemy as sa
from sqlalchemy import Connection

from common.config import Config
from common.domain.decision import Reason, Ruling
from common.domain.lineage import Lineage, Run, Version
from common.jobs.leases import jobs_wait_for, remove_jobs
from common.store import sources
from common.store.database import one_as
from common.store.fixes import PINNED
from common.store.gate_rows import count_try, next_rows, rows_wanted
from common.store.heads import descends_from, is_sound, restart_training
from common.store.history import gates_since_promotion, streak
from common.store.model_files import ModelFiles, StoreAway
from common.store.runs import lineage_by_id
from common.store.tables import decisions, evaluations, examples, gates, jobs, versions
from common.store.versions import (
    awaiting_approval,
    best_champion_of,
    champion,
    has_served,
    head_of,
    last_champion_of,
    record_ruling,
    sft_of,
    update_version,
    version_by_id,
)
from services.coordinator import gate
from services.coordinator.comparison import Trials
from services.coordinator.evaluation import Evaluation, Evaluator, Stage
from services.coordinator.trials import load_trials

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Sitting:
    """A row of `gates`."""

    head_id: int
    rivals: dict[str, int]
    damaged: list[str]
    source_ids: list[int]
    pinned_ids: list[int]
    last_decision_id: int

    @property
    def distinct(self) -> dict[str, int]:
        """A version that is several rivals at once goes by the first of its names."""
        names = [name for name in ("sft", "best", "champion") if name in self.rivals]
        return {name: key for key, name in {self.rivals[name]: name for name in names}.items()}


class Gate:
    """One tick of one gate, under the coordinator's lock, which operators' steps take too."""

    def __init__(
        self, db: Connection, config: Config, run: Run, lineage: Lineage, evaluator: Evaluator
    ) -> None:
        self._db, self._config, self._run, self._lineage = db, config, run, lineage
        self._evaluator, self._own = evaluator, gates.c.run_id == run.id
        serving, sft = champion(db), sft_of(db, lineage.id)
        assert serving is not None and sft is not None, "the gate follows SFT"
        self._serving, self._sft = serving, sft
        self._foreign = serving.lineage_id != lineage.id
        self._withdrawn = self._foreign and has_served(db, lineage.id)
        # Workers that are set up for one kind of defender may be unable to run another.
        self._comparable = lineage_by_id(db, serving.lineage_id).defender == lineage.defender
        attended = not run.endless
        self._takes_over = (
            self._foreign and not self._withdrawn and (attended or not self._comparable)
        )

    def step(self) -> bool:
        """True once it is over."""
        sitting = one_as(_Sitting, self._db, sa.select(gates).where(self._own)) or self._open()
        if sitting is None:
            return True
        if self._is_overtaken(sitting):
            log.info("The gate is called off, since the champion or the head has been changed.")
        elif (damaged := self._damaged_version(sitting)) == sitting.head_id:
            log.error("The gate is called off, since the head's files are damaged.")
        elif damaged:
            self._leave_out(sitting, damaged)
            return False
        elif not self._measure_and_rule(sitting):
            return False
        self._stop_evaluations(sa.true())
        self._db.execute(sa.delete(gates).where(self._own))
        return True

    def _open(self) -> _Sitting | None:
        db, settings = self._db, self._config.gate
        head = head_of(db, self._lineage.id)
        assert head is not None
        if self._takes_over and head.folder == self._sft.folder:
            self._take_over()
            return None
        if not self._is_new(head):
            return None
        rows = next_rows(db, self._lineage, settings)
        if self._routine and any(row.resting for row in rows):
            shortage = rows_wanted(db, settings)
            log.warning("No gate this round. %s", shortage and shortage.text())
            return None
        count_try(db, ids := [row.id for row in rows], settings)
        meets_champion = self._comparable and not self._takes_over
        rivals = {
            "champion": self._serving if meets_champion else None,
            "best": best_champion_of(db, self._lineage.id),
            "sft": self._sft,
        }
        pinned = sa.select(examples.c.id).where(PINNED, examples.c.label.in_(self._lineage.labels))
        row = {
            "run_id": self._run.id,
            "head_id": head.id,
            "rivals": {name: v.id for name, v in rivals.items() if v and v.id != head.id},
            "source_ids": ids,
            "pinned_ids": list(db.scalars(pinned)) if meets_champion else [],
            "last_decision_id": self._last_decision_id(),
        }
        return one_as(_Sitting, db, sa.insert(gates).values(row).returning(gates))

    @property
    def _routine(self) -> bool:
        return self._run.endless and not self._run.gate_asked

    def _is_new(self, head: Version) -> bool:
        """A second try for the same weights would only give chance another turn."""
        same = (versions.c.lineage_id == head.lineage_id) & (versions.c.folder == head.folder)
        final: sources.Condition = decisions.c.promoted
        if self._routine:
            final = final | decisions.c.ruling.not_in([Ruling.INVALID, Ruling.RESTARTED])
        decided = sa.select(decisions).join(versions).where(same, final).exists()
        return not self._db.scalar(sa.select(decided))

    def _is_overtaken(self, sitting: _Sitting) -> bool:
        head, gated = head_of(self._db, self._lineage.id), version_by_id(self._db, sitting.head_id)
        abandoned = not (head and gated and descends_from(self._db, head, gated))
        return abandoned or self._last_decision_id() > sitting.last_decision_id

    def _last_decision_id(self) -> int:
        return self._db.scalar(sa.select(sa.func.max(decisions.c.id))) or 0

    def _damaged_version(self, sitting: _Sitting) -> int | None:
        """Defenders wait for damaged files, which would hold the gate up for ever."""
        for key in (sitting.head_id, *sitting.distinct.values()):
            version = version_by_id(self._db, key)
            if version and jobs_wait_for(self._db, version.folder):
                with suppress(StoreAway):
                    if not is_sound(ModelFiles(self._config), version):
                        return key
        return None

    def _leave_out(self, sitting: _Sitting, version_id: int) -> None:
        log.error("The files of version %d are damaged. Restore them from a backup.", version_id)
        self._stop_evaluations(evaluations.c.version_id == version_id)
        rivals = {name: key for name, key in sitting.rivals.items() if key != version_id}
        damaged = [name for name, key in sitting.distinct.items() if key == version_id]
        changes = {"rivals": rivals, "damaged": sitting.damaged + damaged}
        self._db.execute(sa.update(gates).where(self._own).values(changes))

    def _stop_evaluations(self, which: sources.Condition) -> None:
        chosen = (evaluations.c.run_id == self._run.id) & which
        own = jobs.c.evaluation_id.in_(sa.select(evaluations.c.id).where(chosen))
        remove_jobs(self._db, own)
        self._db.execute(sa.update(evaluations).where(chosen).values(stage=Stage.DONE))

    def _measure_and_rule(self, sitting: _Sitting) -> bool:
        entrants = {"head": sitting.head_id} | sitting.distinct
        pinned = ("head", "champion") if sitting.pinned_ids and "champion" in entrants else ()
        planned = [
            *((f"gate {key}", key, sitting.source_ids) for key in entrants.values()),
            *((f"pinned {entrants[name]}", entrants[name], sitting.pinned_ids) for name in pinned),
        ]

        def advance(count: int, until: Stage) -> list[Evaluation] | None:
            """Gives the first `count` evaluations once they have all got that far."""
            found = [
                self._evaluator.finished(name, key, sources.id_among(examples.c.id, ids), until)
                for name, key, ids in planned[:count]
            ]
            return [one for one in found if one] if all(found) else None

        # The head goes first, since its rivals need the same intents.
        if not advance(1, Stage.REFERENCE) or not (static := advance(len(planned), Stage.STATIC)):
            return False

        def gathered() -> tuple[dict[str, Trials], gate.Evidence]:
            loaded: list[Trials] = [load_trials(self._db, one.id) for one in static]
            named = dict(zip(entrants, loaded, strict=False))
            rivals = {name: named[name] for name in reversed(sitting.distinct)}
            cases = (loaded[-2], loaded[-1]) if pinned else ({}, {})
            return named, gate.Evidence(named["head"], rivals, cases)

        finding = None
        if static[0].stage is Stage.STATIC:
            named, evidence = gathered()
            finding = gate.early_refusal(evidence, self._config.gate)
        if finding is None:
            if not advance(len(entrants), Stage.DONE):
                return False
            named, evidence = gathered()
            # Routine gates are many, so that chance would often promote without this.
            needs_gain = self._routine and not self._foreign and "champion" in entrants
            held = gates_since_promotion(self._db, Ruling.HELD)
            finding = gate.rule(evidence, self._config.gate, needs_gain=needs_gain, held=held)
        self._conclude(sitting, finding, {entrants[name]: own for name, own in named.items()})
        return True

    def _conclude(
        self, sitting: _Sitting, finding: gate.Finding, trials: dict[int, Trials]
    ) -> None:
        db, head = self._db, trials[sitting.head_id]
        damaged = [Reason("damaged", name) for name in sitting.damaged]
        finding = replace(finding, grounds=finding.grounds + damaged)
        if finding.ruling is Ruling.PROMOTED:
            best = sitting.rivals.get("best")
            ahead = best is None or gate.leads(head, trials[best], self._config.gate)
            update_version(db, best if best and not ahead else sitting.head_id, record=True)
            unproven = self._run.endless and not gate.has_both_kinds(head)
            finding = self._pending(finding, unproven or "champion" in sitting.damaged)
        measured = {key: gate.stored_figures(own) | {"version": key} for key, own in trials.items()}
        entrants = {"head": sitting.head_id} | sitting.rivals
        figures = {name: measured[key] for name, key in entrants.items()}
        record_ruling(
            db,
            sitting.head_id,
            finding.ruling,
            finding.grounds,
            run_id=self._run.id,
            figures=figures,
        )
        log.info(
            "Version %d: %s. %s",
            sitting.head_id,
            finding.ruling,
            " ".join(r.text() for r in finding.grounds[:3]),
        )
        if self._takes_over and finding.ruling in (Ruling.REFUSED, Ruling.INVALID):
            self._take_over()
        elif finding.ruling is Ruling.REFUSED:
            self._restart_if_hopeless()

    def _pending(self, passed: gate.Finding, unproven: bool = False) -> gate.Finding:
        """A pass that needs a person's word."""
        if self._withdrawn or unproven or self._config.gate.promotion == "approval":
            why = Reason("left_lineage" if self._withdrawn else "approval")
            return gate.Finding(Ruling.AWAITING, [why, *passed.grounds])
        return passed

    def _take_over(self) -> None:
        if all(waiting.version_id != self._sft.id for waiting in awaiting_approval(self._db)):
            first = self._pending(gate.Finding(Ruling.PROMOTED, [Reason("first")]))
            record_ruling(self._db, self._sft.id, first.ruling, first.grounds)

    def _restart_if_hopeless(self) -> None:
        """A lineage without a champion goes on, since it may only need time to catch up."""
        refusals = streak(self._db, self._lineage.id, Ruling.REFUSED)
        base = last_champion_of(self._db, self._lineage.id)
        if base and refusals >= self._config.gate.restart_after:
            log.warning("After %d refusals, training restarts from version %d.", refusals, base.id)
            restart_training(self._db, base, Reason("kept_failing", rows=refusals))
