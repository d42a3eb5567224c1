"""Endless play beside a trickle of API requests: are memory and disk flat once retention applies?

The limits of retention are small, so that it applies within minutes. SIGTERM or Ctrl-C ends the
run early, with the result so far.
"""

import argparse
import itertools
import json
import math
import os
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

import psutil
import sqlalchemy as sa
from sqlalchemy import Connection, Engine

from benchmarks.data import training_files
from benchmarks.homes import throwaway_home
from benchmarks.moderating.load import NO_REPLY, Outcome, send
from benchmarks.moderating.programs import serving
from benchmarks.soaking.sampling import Sample, disk_of, memory_of, tables_of
from benchmarks.soaking.trends import trend
from common.config import Config, home_dir
from common.errors import PaspError
from common.readers.examples import read_examples
from common.readers.policy_file import default_policy
from common.store.importing import Batch, import_examples
from common.store.tables import attempts, decisions, evaluations, versions
from common.store.versions import champion
from pasp.commands.setup import prepare_database
from pasp.local import connected, services_running
from pasp.local.workers import Supervisor, process_ids
from pasp.starter import starter_examples

SAMPLE_SECONDS = 5
REQUESTS_PER_SECOND = 5
TUNABLE = ("PASP_SEED", "PASP_RETENTION__", "PASP_COORDINATOR__", "PASP_GATE__")
SETTINGS = {
    "retention": {"episodes": 20_000, "evaluated_runs": 2, "champions": 2},
    "coordinator": {"gate_minutes": 2},
    "gate": {"tries_per_day": 720},
}


class Soak:
    def __init__(self, config: Config, engine: Engine, scratch: Path, log: IO[str] | None) -> None:
        self._config, self._engine, self._scratch, self._log = config, engine, scratch, log
        self._samples: list[Sample] = []
        self._pids: set[tuple[str, int]] = set()
        self._firsts: dict[str, int] = {}
        self._applies_at: float | None = None
        self._counts: dict[str, int] = {}
        self.requests = Outcome()

    def watch(self, services: Supervisor, seconds: float) -> None:
        started = time.monotonic()
        for tick in itertools.count():
            services.check()
            now = time.monotonic() - started
            if tick % (2 * SAMPLE_SECONDS) == 0:
                self._sample(now)
            if tick % 120 == 0:
                print(f"{now / 60:.0f} min: {self._counts}", file=sys.stderr, flush=True)
            if now >= seconds:
                return
            time.sleep(0.5)

    def _sample(self, seconds: float) -> None:
        assert self._config.broker_url is not None
        pids = process_ids()
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                pids |= {"api": child.pid} if "serve" in child.cmdline() else {}
        self._pids |= set(pids.items())
        memory = memory_of(pids, self._config.broker_url.get_secret_value())
        with self._engine.connect() as db:
            sample = Sample(seconds, memory, disk_of(db, home_dir(), self._scratch), tables_of(db))
            self._counts = _counts(db)
            if self._applies_at is None and self._retention_applies(db):
                self._applies_at = seconds
        self._samples.append(sample)
        if self._log:
            print(json.dumps(asdict(sample)), file=self._log, flush=True)

    def _retention_applies(self, db: Connection) -> bool:
        """Whether training attempts, an evaluation and model files have all been deleted."""
        training = attempts.c.evaluation_id.is_(None)
        oldest = {
            "episode": db.scalar(sa.select(sa.func.min(attempts.c.episode_id)).where(training)),
            "evaluation": db.scalar(sa.select(sa.func.min(evaluations.c.id))),
        }
        moved = [n is not None and n > self._firsts.setdefault(k, n) for k, n in oldest.items()]
        return all(moved) and self._counts["pruned_versions"] > 0

    def result(self, interrupted: bool) -> dict[str, Any]:
        """`flat` is null unless retention applied, and then for long enough to tell."""
        if not self._samples:
            raise PaspError("The run ended before play began, so there is nothing to report.")
        applied = self._applies_at is not None
        steady = [sample for sample in self._samples if sample.seconds >= (self._applies_at or 0)]
        memory, disk, tables = (_trends(steady, part) for part in ("memory", "disk", "tables"))
        verdicts = {name: own["flat"] for name, own in (memory | disk).items()}
        # A restart would hide a leak.
        restarts = len(self._pids) - len(dict(self._pids))
        told = applied and None not in verdicts.values()
        return {
            "flat": all(verdicts.values()) and not restarts if told else None,
            "growing": [name for name, flat in verdicts.items() if flat is False],
            "minutes": round(self._samples[-1].seconds / 60, 1),
            "retention_applies_at_minute": round(steady[0].seconds / 60, 1) if applied else None,
            "interrupted": interrupted,
            "restarts": restarts,
            "requests": self.requests.statuses.total(),
            "failed_requests": self.requests.failed,
            **self._counts,
            "memory": memory,
            "disk": disk,
            "tables": {name: own for name, own in tables.items() if own["peak"] >= 1},
            "limits": self._config.retention.model_dump(),
        }


def _counts(db: Connection) -> dict[str, int]:
    counted = {
        "versions": sa.select(sa.func.max(versions.c.id)),
        "pruned_versions": sa.select(sa.func.count()).where(versions.c.pruned),
        "decisions": sa.select(sa.func.count()).select_from(decisions),
        "episodes": sa.select(sa.func.max(attempts.c.episode_id)),
        "kept_attempts": sa.select(sa.func.count()).select_from(attempts),
    }
    return {name: db.scalar(query) or 0 for name, query in counted.items()}


def _trends(samples: Sequence[Sample], part: str) -> dict[str, dict[str, Any]]:
    series: dict[str, dict[float, float]] = {}
    for sample in samples:
        for name, mib in getattr(sample, part).items():
            series.setdefault(name, {})[sample.seconds] = mib
    return {name: trend(list(own), list(own.values())) for name, own in sorted(series.items())}


@contextmanager
def trickling(port: int, outcome: Outcome) -> Iterator[None]:
    """No two texts are the same, so any cache or queue of texts keeps filling."""
    posts = itertools.cycle(row.text for row in starter_examples())
    texts, stopped = (f"{post} {n}" for n, post in enumerate(posts)), threading.Event()

    def trickle() -> None:
        while not stopped.wait(1):
            try:
                rate = REQUESTS_PER_SECOND
                send(port, texts, 1, per_second=rate, until=stopped.is_set, outcome=outcome)
            except OSError:
                outcome.statuses[NO_REPLY] += 1

    sender = threading.Thread(target=trickle, daemon=True)
    sender.start()
    try:
        yield
    finally:
        stopped.set()
        sender.join()


def _await_champion(engine: Engine, services: Supervisor) -> None:
    while True:
        services.check()
        with engine.connect() as db:
            if champion(db):
                return
        time.sleep(0.5)


def measure(files: Sequence[Path], minutes: float, log: IO[str] | None) -> dict[str, Any]:
    batches = [Batch(p.name, "train", read_examples(p, default_policy())) for p in files]
    tuned = {name: value for name, value in os.environ.items() if name.startswith(TUNABLE)}
    with throwaway_home(SETTINGS) as home:
        (scratch := home / "scratch").mkdir()
        os.environ.update(tuned, TMPDIR=str(scratch))
        with connected() as (config, engine):
            with engine.begin() as db:
                prepare_database(db)
                import_examples(db, batches)
            soak = Soak(config, engine, scratch, log)
            try:
                with services_running(config, endless=True) as services:
                    _await_champion(engine, services)
                    with serving() as port, trickling(port, soak.requests):
                        soak.watch(services, 60 * minutes)
            except KeyboardInterrupt:
                return soak.result(interrupted=True)
            return soak.result(interrupted=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the reference run's files")
    parser.add_argument("--minutes", type=float, default=60, help="of play, after SFT")
    parser.add_argument("--samples", type=argparse.FileType("w"), help="a file for every sample")
    arguments = parser.parse_args()
    if not 0 < arguments.minutes < math.inf:
        parser.error("--minutes must be a positive number")
    try:
        files = training_files(arguments.data) if arguments.data else []
        print(json.dumps(measure(files, arguments.minutes, arguments.samples)))
    except PaspError as error:
        raise SystemExit(f"Error: {error}") from error


if __name__ == "__main__":
    main()
