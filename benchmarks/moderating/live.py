"""What keeping texts for review and a candidate in shadow cost the API."""

import os
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import psutil
import sqlalchemy as sa

from benchmarks.moderating.corpus import Corpus
from benchmarks.moderating.load import Outcome, send
from benchmarks.moderating.programs import START_SECONDS, serving
from benchmarks.moderating.swaps import promote
from benchmarks.moderating.traffic import CONNECTIONS
from common.errors import PaspError
from common.store.shadows import shadow_figures, start_shadow, stop_shadow
from common.store.tables import reviews
from pasp.local import connected
from pasp.local.processes import wait_until
from services.defender.release import read_release

# Off and on take turns, so that a drift in the machine's speed favours neither.
ROUNDS = 3


def measure(corpus: Corpus, exports: Sequence[Path], requests: int) -> dict[str, Any]:
    """The first export is the candidate and the second serves, in the benchmark's own database."""
    outcomes: dict[bool, list[tuple[Outcome, float]]] = {False: [], True: []}
    compared = shed = 0
    with connected() as (config, engine):
        candidate, _ = (
            promote(engine, config, export / release.folder, release.policy)
            for export, release in zip(exports, map(read_release, exports), strict=True)
        )
        for on in [False, True] * ROUNDS:
            if on:
                with engine.begin() as db:
                    start_shadow(db, candidate.id, "benchmark")
            with patch.dict(os.environ, PASP_REVIEW__KEEP_TEXTS=str(on)), serving() as port:
                _warm_up(port, corpus, engine, on)
                before = _server_cpu_seconds()
                outcome = send(port, corpus.unique_texts(requests), CONNECTIONS)
                outcomes[on].append((outcome, (_server_cpu_seconds() - before) / requests))
            with engine.begin() as db:
                if stop_shadow(db, "benchmark") and (figures := shadow_figures(db)):
                    compared, shed = compared + figures.compared, shed + figures.shed
        with engine.connect() as db:
            kept = db.scalar(sa.select(sa.func.count()).select_from(reviews))
    return {
        "live_off": _speed(outcomes[False]),
        "live_on": _speed(outcomes[True]) | {"kept": kept, "compared": compared, "shed": shed},
    }


def _warm_up(port: int, corpus: Corpus, engine: sa.Engine, shadowing: bool) -> None:
    def warm() -> bool:
        send(port, (f"{text}。" for text in islice(corpus.texts, 500)), CONNECTIONS)
        with engine.connect() as db:
            figures = shadow_figures(db)
        return not shadowing or bool(figures and figures.compared)

    if not wait_until(warm, START_SECONDS):
        raise PaspError("The API compared no text in shadow. See `pasp shadow show`.")


def _server_cpu_seconds() -> float:
    """Unlike the rate, it depends little on what else the machine is doing."""
    children = (c for c in psutil.Process().children() if c.status() != psutil.STATUS_ZOMBIE)
    times = next(child for child in children if "serve" in child.cmdline()).cpu_times()
    return float(times.user + times.system)


def _speed(rounds: list[tuple[Outcome, float]]) -> dict[str, Any]:
    outcomes = [outcome for outcome, _ in rounds]
    return {
        "cpu_ms_per_request": [round(1000 * seconds, 3) for _, seconds in rounds],
        "requests_per_s": median(outcome.per_second for outcome in outcomes),
        "rounds": [outcome.per_second for outcome in outcomes],
        "p99_ms": median(outcome.percentile_ms(99) for outcome in outcomes),
        "failed_requests": sum(outcome.failed for outcome in outcomes),
    }
