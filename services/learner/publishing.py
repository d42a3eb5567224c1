"""Makes a trained model a version: a snapshot, then its files, then one transaction."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import torch
from sqlalchemy import Engine

from common.config import Config
from common.decision.calibration import Calibration
from common.domain.example import Role
from common.domain.lineage import Lineage, Version
from common.jobs.tasks import lineage_scope
from common.models.protocols import Recipe, Trainable
from common.models.vision.probe import write_probe
from common.store import sources
from common.store.arms import decay_arms
from common.store.database import lock
from common.store.experience import remove_experience
from common.store.model_files import OPTIMISER_FILE, ModelFiles
from common.store.versions import add_version, head_of
from services.learner.leading import Lease

PROVENANCE_FILE = "provenance.json"


@dataclass(frozen=True, slots=True)
class Progress:
    """What was learnt since `parent`, which is None for SFT."""

    parent: Version | None
    metrics: dict[str, float]
    optimiser: torch.optim.Optimizer | None = None
    consumed: Collection[int] = ()
    groups: int = 0


class Draft:
    """A snapshot of a model and its optimiser. Training may go on while it is published."""

    def __init__(
        self,
        model: Trainable,
        recipe: Recipe,
        calibrations: Mapping[str, Calibration],
        progress: Progress,
    ) -> None:
        self._recipe, self._progress = recipe, progress
        self._folder = TemporaryDirectory(prefix="pasp-publish-")
        model.save(Path(self._folder.name))
        write_probe(model, Path(self._folder.name))
        for file, calibration in calibrations.items():
            (Path(self._folder.name) / file).write_bytes(msgspec.json.encode(calibration))
        self._optimiser_state = _copied_state(progress.optimiser) if progress.optimiser else None

    def publish(
        self, engine: Engine, config: Config, lineage: Lineage, lease: Lease
    ) -> Version | None:
        """None if another learner leads or got there first, in which case nothing has changed."""
        progress, parent, files = self._progress, self._progress.parent, ModelFiles(config)
        with self._folder as name:
            with engine.connect() as db:
                rows = sources.count_by_label(db, sources.rows_for(db, lineage, Role.TRAIN))
            provenance = {"lineage": lineage, "parent": parent and parent.name, "rows": rows}
            (Path(name) / PROVENANCE_FILE).write_bytes(msgspec.json.encode(provenance))
            if self._optimiser_state:
                torch.save(self._optimiser_state, Path(name) / OPTIMISER_FILE)
            folder, checksums = files.write(Path(name))
        # Last, because a defender loads any version that has a row.
        with engine.begin() as db:
            lock(db, "publish")
            head = head_of(db, lineage.id)
            if (head and head.id) == (parent and parent.id) and lease.confirm(db):
                remove_experience(db, progress.consumed)
                scope, attacker = lineage_scope(lineage.id), config.attacker
                decay_arms(db, scope, attacker.arm_decay, attacker.max_combinations)
                # The coordinator, which cannot load a model, sizes the backlog by this.
                size = {"groups_per_version": self._recipe.groups_per_version}
                return add_version(
                    db,
                    lineage_id=lineage.id,
                    generation=parent.generation + 1 if parent else 0,
                    folder=folder,
                    checksums=checksums,
                    groups=progress.groups,
                    metrics=progress.metrics | size,
                )
        files.remove(folder)
        return None


def _copied_state(optimiser: torch.optim.Optimizer) -> dict[str, Any]:
    live = optimiser.state_dict()
    copies = {
        weight: {name: tensor.to("cpu", copy=True) for name, tensor in state.items()}
        for weight, state in live["state"].items()
    }
    return live | {"state": copies}
