"""The main loop of a service that reads Postgres itself rather than taking jobs."""

import logging
import time
from collections.abc import Callable
from typing import NoReturn

from sqlalchemy.exc import OperationalError

from common.liveness import beat, bridge_beats

log = logging.getLogger(__name__)

# Downloading a large model, or calibrating a version of it, is one step.
LONGEST_STEP_SECONDS = 3600


def poll(tick: Callable[[], bool], idle_seconds: float) -> NoReturn:
    """`tick` returns False when it has nothing to do. It may be killed at any point."""
    bridge_beats(LONGEST_STEP_SECONDS)
    while True:
        beat()
        try:
            if not tick():
                time.sleep(idle_seconds)
        except OperationalError:
            log.warning("Postgres is away; trying again")
            time.sleep(1)
