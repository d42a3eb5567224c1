"""A sign of life for container health checks."""

import os
from pathlib import Path


def beat() -> None:
    """Touches the file named by `PASP_ALIVE_FILE`, if there is one."""
    if path := os.environ.get("PASP_ALIVE_FILE"):
        Path(path).touch()
