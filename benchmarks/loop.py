"""Groups trained a second by the queued loop, beside the same functions called in one process.

Both sides start from one SFT version, and are timed over whole versions after the first.
"""

import argparse
import json
import math
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa
from sqlalchemy import Engine

from benchmarks.data import training_files
from common.config import Config
from common.domain.example import Role
from common.domain.lineage import Phase, Run
from common.errors import PaspError
from common.readers.examples import read_examples
from common.readers.policy_file import default_policy
from common.store import sources
from common.store.importing import Batch, import_examples
from common.store.model_files import ModelFiles
from common.store.runs import lineage_by_id, run_by_id
from common.store.tables import versions
from common.store.versions import sft_of
from pasp.commands.setup import prepare_database
from pasp.local import connected, services_running
from services.coordinator.feeding import playable_rows
from services.coordinator.planning import start_run

# Longer than any measurement, so that no gate falls inside it.
ROUND_MINUTES = 10_000
TUNABLE = (
    *("PASP_CACHE", "PASP_SEED"),
    *("PASP_LEARNER__", "PASP_COORDINATOR__", "PASP_ATTACKER__HELD_OUT"),
)

Figures = dict[str, float]


def figures_of(metrics: Sequence[Mapping[str, float]], seconds: float) -> Figures:
    groups = sum(version["groups"] for version in metrics)
    rewritten = sum(version.get("rewritten_groups", 0) for version in metrics)
    return {
        "groups_per_s": groups / seconds,
        "share_of_rewrites": rewritten / groups,
        "versions": len(metrics),
        "seconds": seconds,
    }


def queued(config: Config, engine: Engine, run: Run, seconds: float) -> Figures:
    played = sa.select(versions).where(versions.c.generation > 0).order_by(versions.c.generation)
    with services_running(config, endless=False) as services:
        while True:
            time.sleep(0.5)
            services.check()
            with engine.connect() as db:
                run, rows = run_by_id(db, run.id), db.execute(played).all()
            if run.phase is Phase.FAILED:
                raise PaspError(f"The run failed. {run.note}")
            spent = (rows[-1].created_at - rows[0].created_at).total_seconds() if rows else 0
            if spent >= seconds:
                metrics = [row.metrics | {"groups": row.groups} for row in rows[1:]]
                stale = sum(version.get("stale_groups", 0) for version in metrics)
                return figures_of(metrics, spent) | {"stale_groups": stale}


def in_process(config: Config, engine: Engine, run: Run, seconds: float) -> Figures:
    from benchmarks.in_process import InProcessLoop
    from common.models.loading import load_model
    from common.models.threads import use_cores
    from services.learner.sft import MAX_EPOCH_ROWS
    from services.learner.training import recipe_for

    use_cores(1.0)
    with engine.connect() as db:
        lineage, sft = lineage_by_id(db, run.lineage_id), sft_of(db, run.lineage_id)
        assert sft is not None, "the queued side has run"
        with ModelFiles(config).local_copy(sft) as folder:
            model = load_model(folder)
            model.attach_reference(folder)
        train = sources.load_sources(db, playable_rows(db, lineage), MAX_EPOCH_ROWS)
        most = recipe_for(model, config.learner).calibration_rows
        held_out = sources.load_sources(db, sources.rows_for(db, lineage, Role.CALIBRATION), most)
    loop = InProcessLoop(config, model, lineage.policy, train, held_out)
    loop.next_version(0.0)
    metrics, start = [], time.perf_counter()
    while (spent := time.perf_counter() - start) < seconds:
        metrics.append(loop.next_version(0.0))
    return figures_of(metrics, spent)


def measure(files: Sequence[Path], seconds: float) -> dict[str, object]:
    batches = [Batch(p.name, "train", read_examples(p, default_policy())) for p in files]
    # A home of its own, so that no deployment's data, jobs or endpoints take part.
    for name in [n for n in os.environ if n.startswith("PASP_") and not n.startswith(TUNABLE)]:
        del os.environ[name]
    with TemporaryDirectory(prefix="pasp-bench-") as home:
        os.environ["PASP_HOME"] = home
        with connected() as (config, engine):
            with engine.begin() as db:
                prepare_database(db)
                import_examples(db, batches)
                run = start_run(db, config, ROUND_MINUTES, endless=True)
            sides = {}
            for side in (queued, in_process):
                sides[side.__name__] = side(config, engine, run, seconds)
                print(f"{side.__name__}: {sides[side.__name__]['groups_per_s']:.0f} groups/s")
    rate, peer = (side["groups_per_s"] for side in sides.values())
    return {
        "groups_per_s": round(rate, 1),
        "share_of_in_process": round(rate / peer, 3),
        **{name: {k: round(v, 3) for k, v in side.items()} for name, side in sides.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the reference run's files")
    parser.add_argument("--seconds", type=float, default=40, help="the least for each side")
    arguments = parser.parse_args()
    if not 0.001 <= arguments.seconds < math.inf:
        parser.error("--seconds must be a positive number")
    try:
        files = training_files(arguments.data) if arguments.data else []
        print(json.dumps(measure(files, arguments.seconds)))
    except PaspError as error:
        raise SystemExit(f"Error: {error}") from error


if __name__ == "__main__":
    main()
