"""Single-text requests: flat out, at a steady rate, in overload, and after it."""

import resource
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks.moderating.corpus import Corpus
from benchmarks.moderating.load import send
from benchmarks.moderating.programs import serving
from common.settings.api import ApiConfig

CONNECTIONS = 32
PACED_PER_SECOND = 1000
OVERLOAD_CONNECTIONS = 2 * ApiConfig.model_validate({}).max_queued_requests


def measure(corpus: Corpus, model: Path, requests: int) -> dict[str, Any]:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(8192, most_files), most_files))
    texts = corpus.unique_texts(3 * requests + 4 * OVERLOAD_CONNECTIONS)
    with serving("--model", model) as port:
        send(port, islice(texts, requests // 10), CONNECTIONS)  # warms the server up
        full = send(port, islice(texts, requests), CONNECTIONS)
        paced = send(port, islice(texts, requests // 2), CONNECTIONS, per_second=PACED_PER_SECOND)
        overload = send(port, islice(texts, 4 * OVERLOAD_CONNECTIONS), OVERLOAD_CONNECTIONS)
        after = send(port, islice(texts, requests // 5), CONNECTIONS)
    return {
        "requests_per_s": full.per_second,
        "p50_ms": full.percentile_ms(50),
        "p99_ms": full.percentile_ms(99),
        "paced_p99_ms": paced.percentile_ms(99),
        "failed_requests": full.failed + paced.failed + after.failed,
        "overload_statuses": dict(overload.statuses),
        "recovered_requests_per_s": after.per_second,
        "recovered_p99_ms": after.percentile_ms(99),
    }
