"""Stored versions, measured without training: the work of `pasp eval`."""

import logging
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from common.config import Config
from common.domain.example import Role
from common.domain.lineage import Version
from common.errors import PaspError
from common.store import sources
from common.store.runs import lineage_by_id, newest_run, run_settings
from common.store.tables import examples
from pasp.commands.synthesize import MODEL_WRITTEN
from pasp.experiments.measuring import Subject, row_ids
from pasp.local import processes
from pasp.reporting import comparing
from pasp.reporting.document import Section
from services.attacker.limiting import LimitedRewriter
from services.attacker.rules import RuleRewriter
from services.coordinator.planning import players

log = logging.getLogger(__name__)


def check_players(db: Connection, config: Config) -> None:
    """The report must name the attacker and the judge that really played."""
    if not config.attacker.endpoints_for("evaluation"):
        LimitedRewriter.within(RuleRewriter(), config.attacker.evaluated)  # or it raises
    if (run := newest_run(db)) and processes.is_running("attacker"):
        sides = run_settings(db, run.id), config.model_dump(mode="json")
        theirs, ours = (players(s | {"attacker": s["attacker"] | {"evaluated": ()}}) for s in sides)
        if any(theirs[role] != ours[role] for role in ("attacker", "judge")):
            raise PaspError(
                f"The running workers attack with {theirs['attacker']} and judge with "
                f"{theirs['judge']}, but the settings name others. Run `pasp down` first."
            )


def subject_of(db: Connection, version: Version, given: Sequence[int] = ()) -> Subject:
    """On the rows with the `given` ids, or else on those that its run's report uses."""
    lineage = lineage_by_id(db, version.lineage_id)
    if given:
        known = examples.c.label.in_(lineage.labels)
        ids = row_ids(db, sources.id_among(examples.c.id, given) & known)
        if ids and (unknown := len(given) - len(ids)):
            log.warning("Left out %d rows with labels that %s lacks.", unknown, version.name)
    else:
        ids = row_ids(db, sources.rows_for(db, lineage, Role.TEST))
    if not ids:
        raise PaspError(
            f"No row can measure {version.name}. Give --eval a file whose texts are not in the "
            "training data, with labels that the version was trained on."
        )
    return Subject(version, ids)


def setting_notes(report: dict[str, Any], files: Sequence[str]) -> list[str]:
    notes = [
        f"Attacker: {report['attacker']}. Attempts on each violation: {report['attempts']}. "
        f"Judge: {report['judge']}. Evaluation seed: {report['seed']}. Rows: {', '.join(files)}.",
        comparing.MEANINGS,
    ]
    if written := [name for name in files if name == "starter" or MODEL_WRITTEN in name]:
        notes.append(f"Model-written rows flatter these figures: {', '.join(written)}.")
    return notes


def evaluation_sections(report: dict[str, Any]) -> list[Section]:
    models = titled_versions(report)
    files = sorted({name for own in models.values() for name in own["datasets"]})
    notes = [
        *comparing.invalid_notes(models),
        *setting_notes(report, files),
        "Intervals are 95%: Wilson's for rates, and a bootstrap for F1.",
    ]
    return [
        Section("Evaluation", notes, comparing.table(models, comparing.HEADLINES)),
        comparing.sample_sizes(models),
        *comparing.parts(models),
        *comparing.by_category(models),
        *comparing.by_attempt(models),
    ]


def titled_versions(report: dict[str, Any]) -> comparing.Models:
    return {f"{name}, {own['model']}": own for name, own in report["versions"].items()}
