"""How a worker waits for a Redis that is away."""

import logging

from celery.worker.consumer import Consumer
from celery.worker.state import maybe_shutdown
from kombu import Connection

log = logging.getLogger(__name__)


class EagerConsumer(Consumer):
    """Celery's own waits up to 30 s between tries, and so as long after Redis is back."""

    def ensure_connected(self, conn: Connection) -> Connection:
        def note(error: Exception, _: float) -> None:
            log.warning("Redis is away (%s); trying again", type(error).__name__)

        return conn.ensure_connection(
            note, interval_start=1, interval_step=1, interval_max=2, callback=maybe_shutdown
        )
