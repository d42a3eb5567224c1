"""Whether this process's work is advancing. Being idle is fine; a step that never ends is not."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(slots=True)
class Step:
    began: float
    advanced: float
    # A poll that found nothing to do sets this to False.
    useful: bool = True


class Pulse:
    def __init__(self) -> None:
        # Set by the first beat, which a process gives once it can work.
        self.started = False
        self.slots = 1
        self._steps: dict[int, Step] = {}  # by thread
        self._worked_seconds = 0.0
        self._lock = threading.Lock()

    def beat(self) -> None:
        """The process can work, and this thread's step, if it is in one, has got further."""
        self.started = True
        if step := self._steps.get(threading.get_ident()):
            step.advanced = time.monotonic()

    @contextmanager
    def working(self) -> Iterator[Step]:
        """Around one job or one step of a loop."""
        step = Step(began=time.monotonic(), advanced=time.monotonic())
        with self._lock:
            self._steps[threading.get_ident()] = step
        try:
            yield step
        finally:
            with self._lock:
                del self._steps[threading.get_ident()]
                self._worked_seconds += step.useful * (time.monotonic() - step.began)

    def silent_seconds(self) -> float:
        """The longest that a step in hand has gone without progress."""
        with self._lock:
            now = time.monotonic()
            return max((now - step.advanced for step in self._steps.values()), default=0.0)

    def worked_seconds(self) -> float:
        """Since the process began, summed over its threads."""
        with self._lock:
            now = time.monotonic()
            return self._worked_seconds + sum(now - step.began for step in self._steps.values())


PULSE = Pulse()
working = PULSE.working


def beat() -> None:
    first = not PULSE.started
    PULSE.beat()
    if first:
        touch_alive_file()


def touch_alive_file() -> None:
    """For health checks that look at the file named by `PASP_ALIVE_FILE`."""
    if path := os.environ.get("PASP_ALIVE_FILE"):
        with suppress(OSError):  # a full disk must not stop the work as well
            Path(path).touch()
