"""The local stack: embedded servers and one process for each service, without Docker."""

from pasp.local.connection import connected

__all__ = ["connected"]
