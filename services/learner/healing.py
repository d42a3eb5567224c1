"""Gets play past a head whose files are damaged, by publishing another in its place."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace

from sqlalchemy import Engine

from common.config import Config
from common.domain.lineage import Version
from common.jobs.leases import jobs_wait_for
from common.store.heads import is_sound, kept_ancestors
from common.store.model_files import OPTIMISER_FILE, DamagedVersion, ModelFiles, serving_checksums

log = logging.getLogger(__name__)

LOOK_SECONDS = 1.0
# A head that proved whole is copied again no sooner than this.
RECHECK_SECONDS = 30.0


def resume_from_intact(
    engine: Engine, files: ModelFiles, head: Version, resume: Callable[[Version, Version], object]
) -> None:
    """Calls `resume` with the newest of the head's ancestors that loads, and a KL reference."""
    with engine.connect() as db:
        ancestors = kept_ancestors(db, head)
    # With none sound, loading the SFT version gives the error to show.
    reference = next((v for v in reversed(ancestors) if is_sound(files, v)), ancestors[-1])
    if reference.generation:
        log.error("The SFT version is damaged, so version %d is the reference.", reference.id)
    candidates = []
    for version in ancestors:
        candidates.append(version)
        if OPTIMISER_FILE in version.checksums:  # its weights are worth more than its moments
            candidates.append(replace(version, checksums=serving_checksums(version)))
    for version in candidates[:-1]:
        try:
            resume(version, reference)
            return
        except DamagedVersion as error:
            log.error("%s Resuming from what is left.", error)
    resume(candidates[-1], reference)


class HeadWatch:
    """Defenders wait while the head is damaged, so no experience would come to replace it."""

    def __init__(self, config: Config, engine: Engine) -> None:
        self._config, self._engine, self._next_look = config, engine, 0.0

    def is_damaged(self, head: Version) -> bool:
        if time.monotonic() < self._next_look:
            return False
        self._next_look = time.monotonic() + LOOK_SECONDS
        with self._engine.connect() as db:
            if not jobs_wait_for(db, head.folder):
                return False
        # If the fault is in that defender's way to the store, a new version would not help.
        try:
            with ModelFiles(self._config).local_copy(head):
                self._next_look = time.monotonic() + RECHECK_SECONDS
        except DamagedVersion as error:
            log.error("%s Publishing a new head.", error)
            return True
        return False
