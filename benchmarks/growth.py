"""The time to claim a job, and of `pasp status`, with few attempts stored and with many.

The attempts are made by SQL, with as many versions and runs as would have come with them.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from statistics import median
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Engine

from benchmarks.homes import store_rows, throwaway_home
from benchmarks.moderating.programs import PASP
from common.config import Config
from common.errors import PaspError
from common.jobs.leases import add_jobs, claim_job, finish_job
from common.jobs.tasks import REFERENCE, Sources
from pasp.commands.status import read_state
from pasp.local import connected
from services.coordinator.planning import start_run

CLAIMS, READS, COMMANDS = 1000, 50, 7
ATTEMPTS_PER_VERSION, ATTEMPTS_PER_RUN = 4_000, 200_000
ROWS_AT_ONCE = 500_000
BYTES_PER_ATTEMPT = 400  # with its indexes

_ATTEMPTS = sa.text(f"""
INSERT INTO attempts (episode_id, number, lineage_id, source_id, text, strategies, outcome,
                      version_id, label, action, intent, risk)
SELECT n / 4, n % 4 + 1, :lineage, n / 4 % 5000 + 1, repeat('今天天气不错', 6) || n, 'FORM-002',
       CASE WHEN n % 4 = 3 THEN 'escaped' ELSE 'held' END,
       n / {ATTEMPTS_PER_VERSION} + 1, 'gambling', 'block', '天气', random()
FROM generate_series(CAST(:first AS bigint), CAST(:last AS bigint)) n""")
_VERSIONS = sa.text(f"""
INSERT INTO versions (lineage_id, generation, folder, checksums, groups, metrics)
SELECT :lineage, n, md5(n::text), '{{}}', 4096, '{{"groups_per_version": 4096}}'
FROM generate_series((SELECT count(*) FROM versions), :total / {ATTEMPTS_PER_VERSION}) n""")
_RUNS = sa.text(f"""
WITH ended AS (UPDATE runs SET phase = 'done' RETURNING *)
INSERT INTO runs (lineage_id, phase, minutes, endless, inputs, settings)
SELECT lineage_id, 'done', minutes, endless, inputs, settings
FROM (SELECT * FROM ended LIMIT 1) run,
  generate_series((SELECT count(*) FROM runs), :total / {ATTEMPTS_PER_RUN})""")
_DECISIONS = sa.text("""
INSERT INTO decisions (version_id, run_id, promoted, reasons)
SELECT (SELECT max(id) FROM versions), id, true, '{}' FROM runs
WHERE id NOT IN (SELECT run_id FROM decisions)""")


def grow(engine: Engine, lineage_id: int, stored: int, total: int) -> None:
    for first in range(stored, total, ROWS_AT_ONCE):
        last = min(first + ROWS_AT_ONCE, total) - 1
        with engine.begin() as db:
            db.execute(_ATTEMPTS, {"lineage": lineage_id, "first": first, "last": last})
        print(f"{last + 1:,} attempts", file=sys.stderr)
    with engine.connect() as db:
        db.execution_options(isolation_level="AUTOCOMMIT")
        for statement in (_VERSIONS, _RUNS, _DECISIONS):
            db.execute(statement, {"lineage": lineage_id, "total": total})
        db.execute(sa.text("UPDATE runs SET phase = 'play' WHERE id = (SELECT max(id) FROM runs)"))
        # Months of play would have left this behind them, and it would disturb the timing.
        db.execute(sa.text("VACUUM ANALYZE"))
        db.execute(sa.text("CHECKPOINT"))


def _median_ms(act: Callable[[], object], times: int) -> float:
    spent = []
    for _ in range(times):
        began = time.perf_counter()
        act()
        spent.append(time.perf_counter() - began)
    return round(1000 * median(spent), 3)


def timings(config: Config, engine: Engine) -> dict[str, float]:
    with engine.begin() as db:
        tickets = iter(add_jobs(db, [REFERENCE(Sources(()))] * CLAIMS))
    claims = []

    def claim() -> None:
        with engine.begin() as db:
            claims.append(claim_job(db, next(tickets).job_id, config.jobs))

    def read() -> None:
        with engine.connect() as db:
            read_state(db)

    def status() -> None:
        subprocess.run([*PASP, "status"], check=True, stdout=subprocess.DEVNULL)

    claim_ms = _median_ms(claim, CLAIMS)
    with engine.begin() as db:
        if not all(one and finish_job(db, one) for one in claims):
            raise PaspError("A free job could not be claimed.")
    return {
        "claim_ms": claim_ms,
        "status_ms": _median_ms(status, COMMANDS),
        # Without the start of Python, which would hide a slow query.
        "status_queries_ms": _median_ms(read, READS),
    }


def measure(few: int, many: int) -> dict[str, Any]:
    with throwaway_home({"starter_rows": "false"}) as home:
        if shutil.disk_usage(home).free < (needed := many * BYTES_PER_ATTEMPT + 2**30):
            raise PaspError(f"This needs {needed / 2**30:.0f} GiB in {home.parent}. Set TMPDIR.")
        with connected() as (config, engine):
            store_rows(engine, None)
            with engine.begin() as db:
                run = start_run(db, config, 10, endless=True)
            sides = []
            for stored, total in ((0, few), (few, many)):
                grow(engine, run.lineage_id, stored, total)
                sides.append(timings(config, engine))
    small, large = sides
    ratios = {name.replace("_ms", "_ratio"): round(large[name] / small[name], 2) for name in small}
    return ratios | {"few": {"attempts": few} | small, "many": {"attempts": many} | large}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="not used: no text is read")
    parser.add_argument("--few", type=int, default=100_000)
    parser.add_argument("--many", type=int, default=10_000_000)
    arguments = parser.parse_args()
    if not 0 < arguments.few < arguments.many:
        parser.error("--few must be positive, and below --many")
    try:
        print(json.dumps(measure(arguments.few, arguments.many)))
    except PaspError as error:
        raise SystemExit(f"Error: {error}") from error


if __name__ == "__main__":
    main()
