"""How close one attacker process comes to the rate that a slow endpoint allows."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from itertools import cycle, islice
from pathlib import Path

import msgspec
import sqlalchemy as sa
from sqlalchemy import Engine

from benchmarks.local_endpoint import Request, Response, completion, serving
from common.config import Config
from common.domain.example import Example, Source
from common.domain.policy import BENIGN
from common.jobs.broker import Broker
from common.jobs.leases import add_jobs
from common.jobs.tasks import SEARCH, VERDICT, Goal, Search
from common.readers.examples import read_examples
from common.readers.minors import is_protected
from common.readers.policy_file import default_policy
from common.store.attempts import new_episodes
from common.store.tables import jobs
from pasp.local import connected
from pasp.local.workers import WORKER_COMMAND
from pasp.starter import starter_examples
from services.coordinator.batches import batched
from services.coordinator.service import TICK_SECONDS

CALL_SECONDS = 2.0
IN_FLIGHT = 64
STALL_SECONDS = 60


def attack_once(
    config: Config, engine: Engine, sources: list[Source], alive: Callable[[], bool]
) -> int:
    """Feeds searches as the coordinator does, and counts the rewrites that reach the defender."""
    assert config.broker_url is not None
    broker, settings = Broker(config.broker_url.get_secret_value()), config.coordinator
    waiting = batched(sources, settings.episodes_per_job)
    done = sa.delete(jobs).where(jobs.c.task == VERDICT.name).returning(jobs.c.payload)
    rewrites, in_flight, last_progress = 0, 0, time.monotonic()
    while waiting or in_flight:
        with engine.begin() as db:
            for payload in db.scalars(done).all():
                episodes = msgspec.json.decode(payload, type=Search).episodes
                rewrites += sum(bool(episode.attempts[-1].rewrite.text) for episode in episodes)
                in_flight, last_progress = in_flight - 1, time.monotonic()
            room = settings.searches_in_flight - in_flight
            batches, waiting = waiting[:room], waiting[room:]
            searches = [Search(Goal.TRAIN, 1, 0, new_episodes(db, list(b))) for b in batches]
            tickets = add_jobs(db, map(SEARCH, searches))
        broker.send(tickets)
        in_flight += len(tickets)
        if not alive() or time.monotonic() > last_progress + STALL_SECONDS:
            raise SystemExit("The attacker has stopped working; its log is above.")
        time.sleep(TICK_SECONDS)
    return rewrites


def measure(examples: Sequence[Example], calls: int) -> dict[str, float]:
    """Timed from the first call's arrival to the last one's reply, so the ramp is included."""
    harmful = (e for e in examples if e.label != BENIGN and not is_protected(e))
    sources = [Source(n, e.text, e.label) for n, e in enumerate(islice(cycle(harmful), calls))]
    moments: list[float] = []

    def respond(request: Request) -> Response:
        moments.append(time.monotonic())
        time.sleep(CALL_SECONDS)
        moments.append(time.monotonic())
        return completion({"text": f"（{request.data['原文']}）", "strategies": ["NOISE-002"]})

    with serving(respond) as server, tempfile.TemporaryDirectory() as home:
        # A home of its own, so that no deployment's data, jobs or endpoints take part.
        for name in [n for n in os.environ if n.startswith("PASP_") and n != "PASP_CACHE"]:
            del os.environ[name]
        endpoint = {"url": server.url, "model": "slow", "concurrency": IN_FLIGHT}
        attacker = {"rules_weight": 0, "daily_tokens": 10**9, "endpoints": {"slow": endpoint}}
        os.environ.update(PASP_HOME=home, PASP_ATTACKER=json.dumps(attacker))
        with connected() as (config, engine):
            worker = subprocess.Popen([*WORKER_COMMAND, "attacker"])
            try:
                rewrites = attack_once(config, engine, sources, lambda: worker.poll() is None)
            finally:
                worker.terminate()
                worker.wait()
    rate = rewrites / (max(moments) - min(moments))
    return {
        "calls": len(server.requests),
        "rewrites": rewrites,
        "most_in_flight": server.most_in_flight,
        "calls_per_s": round(rate, 2),
        "share_of_ideal": round(rate * CALL_SECONDS / IN_FLIGHT, 3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder whose *train* files give the texts")
    parser.add_argument("--calls", type=int, default=15 * IN_FLIGHT)
    arguments = parser.parse_args()
    if arguments.calls < 1:
        parser.error("--calls must be at least 1")
    examples = starter_examples()
    if arguments.data:
        paths = sorted(arguments.data.glob("*train*"))
        examples = [row for path in paths for row in read_examples(path, default_policy())]
        if all(example.label == BENIGN for example in examples):
            parser.error(f"{arguments.data} has no *train* file with violations")
    print(json.dumps(measure(examples, arguments.calls)))


if __name__ == "__main__":
    main()
