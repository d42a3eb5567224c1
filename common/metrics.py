"""What one process counts. Every label comes from a short list, and never from a post."""

import time
from collections import Counter as Tally
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

from common.liveness import PULSE, working

disable_created_metrics()

JobOutcome = Literal["done", "failed", "postponed", "superseded"]
StoreOperation = Literal["read", "write"]

_JOBS = Counter("pasp_jobs", "Jobs that this process worked on.", ["task", "outcome"])
_JOB_SECONDS = Histogram(
    "pasp_job_seconds",
    "How long jobs took.",
    ["task"],
    buckets=(0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000),
)
_STORE_FAILURES = Counter(
    "pasp_model_store_failures", "Versions that could not be written or read.", ["operation"]
)
_REQUESTS = Counter("pasp_api_requests", "Requests that the API answered.", ["route", "status"])
_REQUEST_SECONDS = Histogram(
    "pasp_api_request_seconds",
    "How long the API took to answer.",
    ["route"],
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10),
)
_VERDICTS = Counter("pasp_api_verdicts", "Verdicts that the API gave.", ["action", "label"])
_CAPTURES = Counter("pasp_api_captures", "Texts that were offered for review.", ["outcome"])
_SHADOWED = Counter("pasp_api_shadowed", "Texts that were offered to the shadow.", ["outcome"])
_SERVING = Gauge("pasp_api_serving", "1 for the release that answers.", ["model", "policy"])
_STALE_SECONDS = Gauge(
    "pasp_api_stale_seconds", "How long the API has been unable to follow the champion."
)
_SILENT_SECONDS = Gauge(
    "pasp_step_silent_seconds", "The longest that a job or step in hand has shown no progress."
)
_SILENT_SECONDS.set_function(PULSE.silent_seconds)

# A counter that first appears at 1 shows no increase.
for _operation in ("read", "write"):
    _STORE_FAILURES.labels(_operation)


@dataclass(slots=True)
class JobWatch:
    outcome: JobOutcome = "failed"


@contextmanager
def watching_job(task: str) -> Iterator[JobWatch]:
    """Around the work on a claimed job, in its thread. The caller sets the outcome."""
    job = JobWatch()
    try:
        with working(), _JOB_SECONDS.labels(task).time():
            yield job
    finally:
        _JOBS.labels(task, job.outcome).inc()


def count_store_failure(operation: StoreOperation) -> None:
    _STORE_FAILURES.labels(operation).inc()


def count_request(route: str, status: int, seconds: float) -> None:
    """`route` is one of the API's own, or "other"; never the path as it was sent."""
    _REQUESTS.labels(route, str(status)).inc()
    _REQUEST_SECONDS.labels(route).observe(seconds)


def count_verdicts(verdicts: Iterable[tuple[str, str]]) -> None:
    """Each is an action and one of the policy's labels."""
    for labels, count in Tally(verdicts).items():
        _VERDICTS.labels(*labels).inc(count)


def count_captures(outcome: Literal["kept", "dropped"], texts: int) -> None:
    _CAPTURES.labels(outcome).inc(texts)


def count_shadowed(outcome: Literal["compared", "shed"], texts: int) -> None:
    _SHADOWED.labels(outcome).inc(texts)


def note_serving(model: str, policy: str) -> None:
    _SERVING.clear()
    _SERVING.labels(model, policy).set(1)


_stale_since: float | None = None


def note_following(*, succeeded: bool) -> None:
    """After each of the API's looks for a new champion."""
    global _stale_since
    _stale_since = None if succeeded else _stale_since or time.monotonic()


def _stale_seconds() -> float:
    return time.monotonic() - since if (since := _stale_since) else 0.0


_STALE_SECONDS.set_function(_stale_seconds)
