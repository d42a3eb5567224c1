"""The local stack: embedded servers and one process for each service, without Docker."""

from pasp.local.connection import connected
from pasp.local.workers import process_ids, services_running

__all__ = ["connected", "process_ids", "services_running"]
