"""Promotes one version after another while `pasp serve` is under load."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy import Engine

from benchmarks.moderating.corpus import Corpus
from benchmarks.moderating.load import Outcome, send
from benchmarks.moderating.programs import serving
from common.config import Config
from common.domain.lineage import Version
from common.domain.policy import Policy
from common.errors import PaspError
from common.store.model_files import ModelFiles
from common.store.tables import lineages
from common.store.versions import add_version, record_decision
from pasp.local import connected
from pasp.local.processes import wait_until
from services.defender.release import read_release

SWAPS = 10
CONNECTIONS = 16
SWAP_SECONDS = 60
MAX_REQUESTS = 10**6


def measure(corpus: Corpus, exports: Sequence[Path]) -> dict[str, Any]:
    """The exports take turns as the champion, in the benchmark's own database."""
    releases = [read_release(export) for export in exports]
    models = [export / release.folder for export, release in zip(exports, releases, strict=True)]
    turns, policy = [models[at % len(models)] for at in range(SWAPS)], releases[0].policy
    with connected() as (config, engine):
        promote(engine, config, models[-1], policy)
        with serving() as port:
            texts = corpus.unique_texts(MAX_REQUESTS)
            outcome = swap_under_load(engine, config, port, turns, policy, texts)
    return {
        "swaps": len(outcome.models) - 1,
        "swap_requests": outcome.statuses.total(),
        "swap_failures": outcome.failed,
        "swap_p99_ms": outcome.percentile_ms(99),
    }


def swap_under_load(
    engine: Engine,
    config: Config,
    port: int,
    models: Iterable[Path],
    policy: Policy,
    texts: Iterable[str],
) -> Outcome:
    """Each version is promoted once the load has had a verdict from the one before it."""
    outcome = Outcome()

    def await_models(count: int) -> None:
        if not wait_until(lambda: len(outcome.models) >= count, SWAP_SECONDS):
            raise PaspError(f"Version {count} gave no verdict. Replies: {dict(outcome.statuses)}.")

    def swap() -> None:
        await_models(1)
        for count, model in enumerate(models, 2):
            promote(engine, config, model, policy)
            await_models(count)

    with ThreadPoolExecutor(1) as thread:
        swapping = thread.submit(swap)
        send(port, texts, CONNECTIONS, until=swapping.done, outcome=outcome)
        swapping.result()
    return outcome


def promote(engine: Engine, config: Config, model: Path, policy: Policy) -> Version:
    """Makes a saved and calibrated model the champion, as the first version of a new lineage."""
    folder, checksums = ModelFiles(config).write(model)
    lineage = {
        "defender": "compact",
        "labels": policy.labels,
        "policy": msgspec.to_builtins(policy),
    }
    with engine.begin() as db:
        lineage_id = db.scalar(sa.insert(lineages).values(lineage).returning(lineages.c.id))
        version = add_version(
            db,
            lineage_id=lineage_id,
            generation=0,
            folder=folder,
            checksums=checksums,
            groups=0,
            metrics={},
        )
        record_decision(db, version.id, True, [], None)
    return version
