"""Wall time, CPU time and peak memory of a stretch of work."""

import resource
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

SAMPLE_SECONDS = 0.02


@dataclass
class Cost:
    """Sums over `calls`."""

    calls: int = 0
    wall_seconds: float = 0
    cpu_seconds: float = 0
    peak_bytes: int = 0

    @contextmanager
    def of(self, process: psutil.Process) -> Iterator[None]:
        """One more call, done by a process that outlives it."""
        before = _cpu_seconds(process.pid)
        with self._watching(process):
            yield
        self.cpu_seconds += _cpu_seconds(process.pid) - before

    def of_program(self, process: psutil.Popen, given: bytes) -> bytes:
        """Waits for one that has just started, and gives its stderr. Its children's CPU counts."""
        before = _cpu_seconds_of_ended_children()
        with self._watching(process):
            _, errors = process.communicate(given)
        self.cpu_seconds += _cpu_seconds_of_ended_children() - before
        return errors

    def figures(self) -> dict[str, float]:
        return {
            "wall_s": round(self.wall_seconds / self.calls, 4),
            "cpu_s": round(self.cpu_seconds / self.calls, 4),
            "peak_mib": round(self.peak_bytes / 2**20),
        }

    @contextmanager
    def _watching(self, process: psutil.Process) -> Iterator[None]:
        """Memory is sampled, since the kernel's peak is of a whole life, and is inherited."""
        ended = threading.Event()

        def sample() -> None:
            with suppress(psutil.Error):
                self.peak_bytes = max(self.peak_bytes, process.memory_info().rss)

        def keep_sampling() -> None:
            while not ended.wait(SAMPLE_SECONDS):
                sample()

        threading.Thread(target=keep_sampling, daemon=True).start()
        began = time.perf_counter()
        try:
            yield
        finally:
            self.wall_seconds += time.perf_counter() - began
            ended.set()
        self.calls += 1
        sample()


# Each step's name, and what times it. Call that before asking for the next.
Timings = Iterator[tuple[str, Callable[[], Cost]]]


def _cpu_seconds(pid: int) -> float:
    """By Linux's clock for that process: psutil counts in steps of 10 ms, and a request takes 2."""
    return time.clock_gettime(~pid << 3 | 2)


def _cpu_seconds_of_ended_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
