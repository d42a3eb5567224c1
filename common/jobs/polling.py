"""The main loop of a service that reads Postgres itself rather than taking jobs."""

import logging
import time
from collections.abc import Callable
from typing import NoReturn

from sqlalchemy.exc import OperationalError

from common.liveness import beat, working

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
        except OperationalError:
            log.warning("Postgres is away; trying again")
            time.sleep(1)
        except OSError as error:
            log.error("Trying again after: %s", error)
            time.sleep(DISK_RETRY_SECONDS)
