"""The loop's rate with one attacker and one judge, and after more of each have joined it.

Endpoints of fixed latency are the bottleneck. No setting changes between the two measurements.
"""

import argparse
import json
import math
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import psutil
import sqlalchemy as sa
from sqlalchemy import Engine

from benchmarks.homes import store_rows, throwaway_home
from benchmarks.local_endpoint import LocalEndpoint, Request, Response, capable_model, serving
from benchmarks.replicas import Fleet, fleet_of
from common.errors import PaspError
from common.store.versions import champion
from pasp.local import connected

CALL_SECONDS = 0.5
# In flight in each replica. A search asks the judge several times as often as the attacker.
CALLS_PER_REPLICA = {"attacker": 1, "judge": 4}

_WORK_DONE = sa.text(
    "SELECT (SELECT count(*) FROM attempts), "
    "(SELECT count(*) FROM experience) + (SELECT sum(groups) FROM versions)"
)


def _slowly(request: Request) -> Response:
    time.sleep(CALL_SECONDS)
    return capable_model(request)


def settings_for(urls: Sequence[str], replicas: int) -> dict[str, Any]:
    attacker, judge = (
        {"url": url, "model": "slow", "replica_concurrency": calls, "concurrency": calls * replicas}
        for url, calls in zip(urls, CALLS_PER_REPLICA.values(), strict=True)
    )
    return {
        "starter_rows": "false",
        "attacker": {"rules_weight": 0, "endpoints": {"slow": attacker}},
        "judge": {"endpoint": judge},
        "learner": {"recipe": {"sft_epochs": 2}},
        # The smallest jobs, so that few items are half done when a measurement begins or ends.
        "coordinator": {"gate_minutes": 10_000, "episodes_per_job": 1},
    }


def rates(
    fleet: Fleet, engine: Engine, endpoints: Sequence[LocalEndpoint], seconds: float
) -> dict[str, float]:
    """Measured after half as long again, in which the searches spread over the loop."""

    def counts() -> tuple[float, ...]:
        with engine.connect() as db:
            attempts, groups = db.execute(_WORK_DONE).one()
        calls = sum(len(endpoint.requests) for endpoint in endpoints)
        return time.monotonic(), calls, attempts, float(groups)

    fleet.insist("the replicas to start", lambda: all(one.ready for one in fleet.replicas))
    fleet.wait(seconds / 2)
    before = counts()
    psutil.cpu_percent()
    fleet.wait(seconds)
    spent, *done = (now - then for now, then in zip(counts(), before, strict=True))
    if not all(done):
        raise PaspError(f"No group was made in {seconds} s. Raise --seconds.")
    names = ("calls_per_s", "attempts_per_s", "groups_per_s")
    found = {name: round(count / spent, 2) for name, count in zip(names, done, strict=True)}
    print(f"{len(fleet.of('judge'))} of each: {found}", file=sys.stderr)
    return found | {"cpu_percent": psutil.cpu_percent()}


def measure(replicas: int, seconds: float, data: Path | None) -> dict[str, Any]:
    with ExitStack() as stack:
        endpoints = [stack.enter_context(serving(_slowly)) for _ in CALLS_PER_REPLICA]
        stack.enter_context(throwaway_home(settings_for([e.url for e in endpoints], replicas)))
        config, engine = stack.enter_context(connected())
        store_rows(engine, data)
        fleet = stack.enter_context(fleet_of(config))

        def has_champion() -> bool:
            with engine.connect() as db:
                return champion(db) is not None

        fleet.add("judge", 1, {"PASP_JUDGE": "{}"})  # rules write the intents for SFT
        for service in ("coordinator", "learner", "defender"):
            fleet.add(service)
        fleet.insist("SFT", has_champion)
        fleet.drain(fleet.of("judge"))
        sides = []
        for joining in (1, replicas - 1):
            for service in CALLS_PER_REPLICA:
                fleet.add(service, joining)
            sides.append(rates(fleet, engine, endpoints, seconds))
    one, many = sides
    gains = {name: round(many[name] / one[name], 2) for name in one if name.endswith("_per_s")}
    return {
        # The lower, since cached answers raise the one and wasted calls would raise the other.
        "speedup": min(gains["groups_per_s"], gains["calls_per_s"]),
        "replicas": replicas,
        "gains": gains,
        "one": one,
        "many": many,
        "most_in_flight": [endpoint.most_in_flight for endpoint in endpoints],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the reference run's files")
    parser.add_argument("--replicas", type=int, default=8, help="of the attacker and of the judge")
    parser.add_argument("--seconds", type=float, default=180, help="for each measurement")
    arguments = parser.parse_args()
    if not (2 <= arguments.replicas <= 32 and 0 < arguments.seconds < math.inf):
        parser.error("--replicas must be from 2 to 32, and --seconds positive")
    try:
        print(json.dumps(measure(arguments.replicas, arguments.seconds, arguments.data)))
    except PaspError as error:
        raise SystemExit(f"Error: {error}") from error


if __name__ == "__main__":
    main()
