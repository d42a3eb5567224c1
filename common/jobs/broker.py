"""Celery on Redis. A message only names a job, so a lost or doubled one is harmless."""

import logging
from collections.abc import Iterable

from celery import Celery
from kombu.exceptions import OperationalError
from redis import Redis, RedisError

from common.jobs.leases import Ticket
from common.jobs.tasks import service_of

log = logging.getLogger(__name__)

RUN_JOB = "pasp.run_job"
_TIMEOUTS = {"socket_timeout": 5, "socket_connect_timeout": 2, "socket_keepalive": True}


class Broker:
    def __init__(self, url: str) -> None:
        self._redis = Redis.from_url(url, **_TIMEOUTS)
        self.app = Celery("pasp", broker=url, set_as_current=False)
        self.app.conf.update(
            accept_content=["json"],
            task_ignore_result=True,
            task_publish_retry=False,
            broker_transport_options={**_TIMEOUTS, "max_retries": 0},
            broker_connection_retry_on_startup=True,
            # It touches only late acknowledgements, which are not used. Unset, Celery warns.
            worker_cancel_long_running_tasks_on_connection_loss=True,
            worker_prefetch_multiplier=1,
            worker_enable_remote_control=False,
            worker_hijack_root_logger=False,
            worker_redirect_stdouts=False,
        )

    def send(self, tickets: Iterable[Ticket]) -> None:
        try:
            for ticket in tickets:
                self.app.send_task(RUN_JOB, [ticket.job_id], queue=service_of(ticket.task))
        except (OperationalError, RedisError) as error:
            log.warning("Redis is away (%s); the jobs will be sent again", type(error).__name__)

    def queue_length(self, service: str) -> int | None:
        """None while Redis is away."""
        try:
            return int(self._redis.llen(service))
        except RedisError:
            return None
