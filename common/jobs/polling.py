"""The main loop of a service that reads Postgres itself rather than taking jobs."""

import errno
import logging
import time
from collections.abc import Callable
from typing import NoReturn

from common.liveness import beat, working
from common.store.model_files import StoreAway
from common.store.outages import is_outage

log = logging.getLogger(__name__)

# A full disk or an absent model store is no reason to lose a loaded model.
DISK_RETRY_SECONDS = 2


def poll(tick: Callable[[], bool], idle_seconds: float) -> NoReturn:
    """`tick` returns False when it has nothing to do. It may be killed at any point."""
    while True:
        beat()
        try:
            with working() as step:
                step.useful = tick()
            if not step.useful:
                time.sleep(idle_seconds)
        except OSError as error:
            if not (isinstance(error, StoreAway) or error.errno in (errno.ENOSPC, errno.EDQUOT)):
                raise
            log.error("Trying again after: %s", error)
            time.sleep(DISK_RETRY_SECONDS)
        except Exception as error:
            if not is_outage(error):
                raise
            log.warning("Postgres is away; trying again")
            time.sleep(1)
