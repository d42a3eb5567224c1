"""Makes a trained model a version: a snapshot, then its files, then one transaction."""

import errno
import logging
import shutil
import weakref
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import torch
from sqlalchemy import Connection, Engine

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
from common.store.forgotten import forgotten_among
from common.store.locks import PUBLISH_LOCK
from common.store.model_files import OPTIMISER_FILE, PROVENANCE_FILE, ModelFiles
from common.store.scratch import scratch_folder
from common.store.versions import add_version, head_of
from services.learner.leading import Lease

log = logging.getLogger(__name__)

_FULL_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class Progress:
    """What was learnt since `parent`, which is None for SFT."""

    parent: Version | None
    metrics: dict[str, float]
    optimiser: torch.optim.Optimizer | None = None
    consumed: Collection[int] = ()
    groups: int = 0
    # Of SFT: the texts and contexts of its rows.
    texts: Collection[str] = ()


class Draft:
    """A snapshot of a model and its optimiser. Training may go on while it is published."""

    def __init__(
        self,
        lineage: Lineage,
        model: Trainable,
        recipe: Recipe,
        calibrations: Mapping[str, Calibration],
        progress: Progress,
    ) -> None:
        self._lineage, self._recipe, self._progress = lineage, recipe, progress
        scratch = ExitStack()
        self._discard = weakref.finalize(self, scratch.close)
        self._folder = scratch.enter_context(scratch_folder())
        with _telling_a_full_disk(self._folder):
            model.save(self._folder)
        write_probe(model, self._folder)
        for file, calibration in calibrations.items():
            (self._folder / file).write_bytes(msgspec.json.encode(calibration))
        self._optimiser_state = _copied_state(progress.optimiser) if progress.optimiser else None

    def publish(self, engine: Engine, config: Config, lease: Lease) -> Version | None:
        """None if the leader, the head or what it learnt from has changed. Retry after an error."""
        version = self._publish(engine, config, lease)
        self._discard()
        return version

    def _publish(self, engine: Engine, config: Config, lease: Lease) -> Version | None:
        progress, parent, files = self._progress, self._progress.parent, ModelFiles(config)
        lineage = self._lineage
        with engine.connect() as db:
            rows = sources.count_by_label(db, sources.rows_for(db, lineage, Role.TRAIN))
        provenance = {"lineage": lineage, "parent": parent and parent.name, "rows": rows}
        (self._folder / PROVENANCE_FILE).write_bytes(msgspec.json.encode(provenance))
        if self._optimiser_state:
            with _telling_a_full_disk(self._folder):
                torch.save(self._optimiser_state, self._folder / OPTIMISER_FILE)
        folder, checksums = files.write(self._folder)
        # Last, because a defender loads any version that has a row.
        with engine.begin() as db:
            if self._take_turn(db, lease):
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
            db.rollback()
        files.remove(folder)
        return None

    def _take_turn(self, db: Connection, lease: Lease) -> bool:
        """Whether it may become the head. If so, its groups are gone with this transaction."""
        progress, parent = self._progress, self._progress.parent
        # Not for each version, which would then wait through an erasure's long search.
        erased = bool(progress.texts and forgotten_among(db, progress.texts))
        lock(db, PUBLISH_LOCK)
        head = head_of(db, self._lineage.id)
        if (head and head.id) != (parent and parent.id) or not lease.confirm(db):
            return False
        if erased or remove_experience(db, progress.consumed) < len(progress.consumed):
            log.warning("Training again, since texts were erased, relabelled or taken back.")
            return False
        return True


@contextmanager
def _telling_a_full_disk(folder: Path) -> Iterator[None]:
    """torch and safetensors report one with errors of their own, which would end the process."""
    try:
        yield
    except Exception as error:
        if shutil.disk_usage(folder).free < _FULL_BYTES:
            raise OSError(errno.ENOSPC, "No space left for a new version", str(folder)) from error
        raise


def _copied_state(optimiser: torch.optim.Optimizer) -> dict[str, Any]:
    live = optimiser.state_dict()
    copies = {
        weight: {name: tensor.to("cpu", copy=True) for name, tensor in state.items()}
        for weight, state in live["state"].items()
    }
    return live | {"state": copies}
