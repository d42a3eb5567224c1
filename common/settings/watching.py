"""Metrics, probes and logs."""

from typing import Literal

from pydantic import Field

from common.settings.section import Section


class WatchingConfig(Section, frozen=True):
    host: str = "127.0.0.1"
    """Where each process serves its metrics and probes, which need no key."""
    port: int = Field(0, ge=0, le=65535)
    """The port for them. With 0, or if it is taken, a process takes any free one."""
    stuck_seconds: float = Field(3600, gt=0)
    """A process whose job or step shows no progress for this long counts as dead, and exits."""
    log_format: Literal["auto", "json", "text"] = "auto"
    """The logs of workers and the API. `auto` is text on a terminal and JSON elsewhere."""
