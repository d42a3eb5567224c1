"""Runs pasp and its peer as users do, in processes of their own."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.moderating.load import LOOPBACK
from common.errors import PaspError
from pasp.local.processes import wait_until

PASP = (sys.executable, "-P", "-m", "pasp")
START_SECONDS = 120


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_mib: float


def run(*command: object, home: Path | None = None) -> Usage:
    """Start-up is included. Memory is sampled, as the kernel's peak would count this process."""
    environment = os.environ | ({"PASP_HOME": str(home)} if home else {})
    started, peak = time.perf_counter(), 0
    with psutil.Popen(list(map(str, command)), env=environment, stdout=sys.stderr) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
    if process.returncode:
        raise PaspError(f"{' '.join(process.args)} failed. See its message above.")
    return Usage(round(time.perf_counter() - started, 2), round(peak / 2**20))


def write_rows(path: Path, texts: Iterable[str]) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts)
    return path


def moderate_file(model: Path, rows: Path, output: Path) -> Usage:
    return run(*PASP, "moderate", "--model", model, "--file", rows, "--output", output)


def labels_in(output: Path, expected: int) -> list[str]:
    with output.open("rb") as file:
        labels = [sys.intern(json.loads(line)["label"]) for line in file]
    if len(labels) != expected:
        raise PaspError(f"{output.name} has {len(labels):,} results for {expected:,} rows.")
    return labels


@contextmanager
def serving(*options: object) -> Iterator[int]:
    """`pasp serve` on a free loopback port, which is yielded once it listens."""
    command = [*PASP, "serve", "--host", LOOPBACK, "--port", "0", *map(str, options)]
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, stderr=log) as process:

        def port() -> int:
            printed = Path(log.name).read_text("utf-8")
            if process.poll() is not None:
                raise PaspError(f"pasp serve ended: {printed}")
            found = re.search(r"Listening on http://[\d.]+:(\d+)", printed)
            return int(found[1]) if found else 0

        try:
            if not wait_until(port, START_SECONDS):
                raise PaspError(f"pasp serve did not listen within {START_SECONDS} s.")
            yield port()
        finally:
            process.terminate()
