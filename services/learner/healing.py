"""Gets play past a head whose files are damaged, by publishing another in its place."""

import logging
import time
from collections.abc import Callable

import sqlalchemy as sa
from sqlalchemy import Engine

from common.config import Config
from common.domain.lineage import Version
from common.jobs.leases import jobs_wait_for
from common.store.database import all_as
from common.store.model_files import DamagedVersion, ModelFiles
from common.store.tables import versions

log = logging.getLogger(__name__)

LOOK_SECONDS = 1.0
# A head that proved whole is copied again no sooner than this.
RECHECK_SECONDS = 30.0


def resume_from_intact(engine: Engine, head: Version, resume: Callable[[Version], object]) -> None:
    """From the head, or else from the newest version before it that can be loaded."""
    earlier = sa.select(versions).where(
        versions.c.lineage_id == head.lineage_id,
        versions.c.generation < head.generation,
        ~versions.c.pruned,
    )
    with engine.connect() as db:
        candidates = [head, *all_as(Version, db, earlier.order_by(versions.c.generation.desc()))]
    for version in candidates[:-1]:
        try:
            resume(version)
            return
        except DamagedVersion as error:
            log.error("%s Trying the version before it.", error)
    resume(candidates[-1])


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
