"""Makes a trained model a version: files first, then one transaction."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import torch
from sqlalchemy import Engine

from common.config import Config
from common.decision.calibration import CALIBRATION_FILE
from common.domain.example import Role
from common.domain.lineage import Lineage, Version
from common.jobs.tasks import lineage_scope
from common.models.protocols import Recipe, Trainable
from common.store import sources
from common.store.arms import decay_arms
from common.store.database import lock
from common.store.experience import remove_experience
from common.store.model_files import OPTIMISER_FILE, ModelFiles
from common.store.versions import add_version, head_of
from services.learner.calibrating import calibrate

PROVENANCE_FILE = "provenance.json"


@dataclass(frozen=True, slots=True)
class Progress:
    """What was learnt since `parent`, which is None for SFT."""

    parent: Version | None
    metrics: dict[str, float]
    optimiser: torch.optim.Optimizer | None = None
    consumed: Collection[int] = ()
    groups: int = 0


def publish(
    engine: Engine,
    config: Config,
    lineage: Lineage,
    model: Trainable,
    recipe: Recipe,
    progress: Progress,
) -> Version | None:
    """None if another learner got there first, in which case nothing has changed."""
    with engine.connect() as db:
        rows = sources.rows_for(db, lineage, Role.CALIBRATION)
        held_out = sources.load_sources(db, rows, recipe.calibration_rows)
        prevalence = sources.prevalence(db, lineage)
        trained_on = sources.count_by_label(db, sources.rows_for(db, lineage, Role.TRAIN))
    parent = progress.parent
    provenance = {"lineage": lineage, "parent": parent and parent.name, "rows": trained_on}
    files = ModelFiles(config)
    with TemporaryDirectory(prefix="pasp-publish-") as name:
        draft = Path(name)
        model.save(draft)
        calibration = calibrate(model, held_out, prevalence)
        (draft / CALIBRATION_FILE).write_bytes(msgspec.json.encode(calibration))
        (draft / PROVENANCE_FILE).write_bytes(msgspec.json.encode(provenance))
        if progress.optimiser:
            torch.save(progress.optimiser.state_dict(), draft / OPTIMISER_FILE)
        folder, checksums = files.write(draft)
    # Last, because a defender loads any version that has a row.
    with engine.begin() as db:
        lock(db, "publish")
        head = head_of(db, lineage.id)
        if (head and head.id) == (parent and parent.id):
            remove_experience(db, progress.consumed)
            attacker = config.attacker
            decay_arms(db, lineage_scope(lineage.id), attacker.arm_decay, attacker.max_combinations)
            return add_version(
                db,
                lineage_id=lineage.id,
                generation=parent.generation + 1 if parent else 0,
                folder=folder,
                checksums=checksums,
                groups=progress.groups,
                # The coordinator, which cannot load a model, sizes the backlog by this.
                metrics=progress.metrics | {"groups_per_version": recipe.groups_per_version},
            )
    files.remove(folder)
    return None
