"""A sign of life for container health checks."""

import os
import threading
import time
from pathlib import Path

_last_beat = time.monotonic()


def beat() -> None:
    """Touches the file named by `PASP_ALIVE_FILE`, if there is one."""
    global _last_beat
    _last_beat = time.monotonic()
    _touch()


def bridge_beats(patience_seconds: float, every_seconds: float = 10) -> threading.Event:
    """Repeats each beat through a long step, but not through a hang. Set the event to stop."""
    stopped = threading.Event()

    def repeat() -> None:
        while not stopped.wait(every_seconds):
            if time.monotonic() - _last_beat < patience_seconds:
                _touch()

    threading.Thread(target=repeat, daemon=True).start()
    return stopped


def _touch() -> None:
    if path := os.environ.get("PASP_ALIVE_FILE"):
        Path(path).touch()
