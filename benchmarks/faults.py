"""Seeded volleys of faults against endless play and the API, then an audit of the tables.

The faults of one volley overlap and end together. The next begins when every service has worked
again, so the time to resume is never cut short by another fault's.
"""

import argparse
import hashlib
import json
import math
import random
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from benchmarks.faulting import poisoned
from benchmarks.faulting.caller import calling
from benchmarks.faulting.disks import model_disk
from benchmarks.faulting.kinds import KINDS, Kind, add_turnstile
from benchmarks.faulting.ledger import BALANCED_SETTINGS, balance, open_ledger
from benchmarks.faulting.site import Site
from benchmarks.homes import store_rows, throwaway_home
from benchmarks.moderating.programs import serving
from benchmarks.replicas import PATIENCE_SECONDS, fleet_of
from common.config import home_dir
from common.domain.services import SERVICES
from common.errors import PaspError
from pasp.local import connected

# Small versions and rounds, so that faults meet many publications and gates.
SETTINGS: dict[str, Any] = BALANCED_SETTINGS | {
    "starter_rows": "false",
    "learner": {
        "recipe": {"sft_epochs": 2, "groups_per_step": 64, "steps_per_version": 2}
        | {"calibration_rows": 300}
    },
    "coordinator": {"gate_minutes": 1, "episodes_per_job": 16}
    | {"evaluated_per_label": 40, "attacked_per_category": 8},
}


@dataclass(frozen=True)
class Plan:
    """It goes on until both `minutes` and `faults` are reached."""

    minutes: float
    faults: int
    volley: int = 4
    replicas: int = 2
    # How long a volley lasts. Some outlast a lease, and some end at once.
    holds: tuple[float, ...] = (0, 0, 2, 5, 10, 20)
    lease_seconds: float = 15
    resend_seconds: float = 5
    one_row_in: int = 1


SHORT = Plan(0, len(KINDS), 8, 1, (0, 1), lease_seconds=3, resend_seconds=1, one_row_in=12)


def volleys(size: int, dice: random.Random) -> Iterator[list[Kind]]:
    """Every kind once, in a shuffled order, and then again."""
    while True:
        deck = dice.sample(KINDS, len(KINDS))
        count = math.ceil(len(deck) / size)
        while deck:
            volley: dict[str, Kind] = {}
            for kind in deck:
                if len(volley) < math.ceil(len(deck) / max(count, 1)):
                    volley.setdefault(kind.target, kind)
            deck, count = [kind for kind in deck if kind not in volley.values()], count - 1
            yield sorted(volley.values(), key=lambda kind: kind.turn)


def strike(
    site: Site, volley: Sequence[Kind], hold: float, dice: random.Random
) -> dict[str, float]:
    """Gives the seconds from the volley's end until the services that each fault hit had worked."""
    faults = [kind.stages(site, dice) for kind in volley]
    for fault in faults:
        next(fault)
    site.fleet.wait(hold)
    for fault in reversed(faults):
        next(fault)
    ended = datetime.now(UTC)
    site.fleet.insist("work to resume", lambda: site.first_work(ended).keys() == set(SERVICES))
    resumed = site.first_work(ended)
    for fault in faults:
        next(fault, None)
    _drop_parked_poison(site)
    return {kind.name: max(resumed[service] for service in kind.hits) for kind in volley}


def _drop_parked_poison(site: Site) -> None:
    """As an operator would. Any other parked job stays, and counts as lost."""
    parked = site.ask("DELETE FROM jobs WHERE parked AND task LIKE '%.poison' RETURNING id")
    site.seen["poisoned jobs parked"] += len(parked)


def play(site: Site, plan: Plan, seed: int) -> dict[str, list[float]]:
    dice, deadline = random.Random(seed), time.monotonic() + 60 * plan.minutes
    resumes: dict[str, list[float]] = defaultdict(list)
    for volley in volleys(plan.volley, dice):
        hold = dice.choice(plan.holds)
        for name, seconds in strike(site, volley, hold, random.Random(dice.random())).items():
            resumes[name].append(seconds)
        done = sum(map(len, resumes.values()))
        times = ", ".join(f"{kind.name} {resumes[kind.name][-1]:.1f} s" for kind in volley)
        print(f"{done} faults. Held {hold} s; resumed after: {times}", file=sys.stderr)
        if done >= plan.faults and time.monotonic() >= deadline:
            break
    return resumes


def drain(site: Site) -> None:
    """Lets all the work in hand come to its end, as that of a `pasp run` does."""
    site.fleet.drain(site.fleet.of("coordinator"))
    last = "id = (SELECT max(id) FROM runs)"
    site.ask(f"UPDATE runs SET endless = false, phase = 'drain' WHERE {last}")
    site.fleet.add("coordinator", 1, poisoned.VARIABLES | {"PASP_COORDINATOR__ENDLESS": "false"})

    def is_over() -> bool:
        _drop_parked_poison(site)
        left = site.count(f"runs WHERE {last} AND phase NOT IN ('done', 'failed')")
        return not left and not site.count("jobs WHERE NOT parked")

    site.fleet.wait(PATIENCE_SECONDS, is_over)  # what never ends is counted as lost
    for replica in site.fleet.replicas:
        replica.kill()


def partial_versions(site: Site) -> int:
    """Versions served while damaged, unknown or changing their answers, and incomplete ones."""
    assert site.caller is not None
    promoted = site.ask(
        "SELECT 'v' || versions.id || '-' || left(folder, 8) FROM versions "
        "JOIN decisions ON version_id = versions.id WHERE promoted"
    )
    wrong = sum(
        (name,) not in promoted or len(answers) > 1 for name, answers in site.caller.answers.items()
    )
    for folder, checksums in site.ask("SELECT folder, checksums FROM versions WHERE NOT pruned"):
        files = (home_dir() / "models" / folder).glob("*")
        wrong += {f.name: hashlib.sha256(f.read_bytes()).hexdigest() for f in files} != checksums
    return wrong + site.seen.pop("damaged versions served", 0)


def audit(site: Site, resumes: dict[str, list[float]], minutes: float) -> dict[str, Any]:
    assert site.caller is not None
    with site.engine.connect() as db:
        found = balance(db, site.config.attacker.train_attempts)
    worst = {name: round(max(seconds), 1) for name, seconds in sorted(resumes.items())}
    return {
        "faults": sum(map(len, resumes.values())),
        "lost": sum(found.lost.values()),
        "doubled": sum(found.doubled.values()),
        "withdrawn": found.withdrawn,
        "partial_versions": partial_versions(site),
        "worst_resume_s": max(worst.values()),
        "api_requests": site.caller.requests,
        "api_failures": site.caller.failures.total(),
        "runs_failed": site.count("runs WHERE phase = 'failed'"),
        "unplanned_exits": sum(replica.crashes for replica in site.fleet.ever),
        "versions": site.count("versions WHERE generation > 0"),
        "champions": site.count("decisions WHERE promoted AND run_id IS NOT NULL"),
        "versions_served": len(site.caller.answers),
        "items_checked": found.checked,
        "minutes": round(minutes, 1),
        "full_disk": site.disk.name,
        "faults_by_kind": {name: len(resumes[name]) for name in worst},
        "worst_resume_s_by_kind": worst,
        "seen": site.seen,
        "wrong": {"lost": found.lost, "doubled": found.doubled, "api": site.caller.failures},
    }


def measure(plan: Plan, seed: int = 0, data: Path | None = None) -> dict[str, Any]:
    jobs = {"lease_seconds": plan.lease_seconds, "resend_seconds": plan.resend_seconds}
    with ExitStack() as stack:
        home = stack.enter_context(throwaway_home(SETTINGS | {"jobs": jobs, "seed": str(seed)}))
        disk = stack.enter_context(model_disk(home / "models"))
        config, engine = stack.enter_context(connected())
        store_rows(engine, data, plan.one_row_in)
        with engine.begin() as db:
            open_ledger(db)
            add_turnstile(db)
        fleet = stack.enter_context(fleet_of(config, poisoned.COMMAND))
        site = Site(config, engine, fleet, disk)
        for service in SERVICES:
            fleet.add(service, plan.replicas, poisoned.VARIABLES)
        site.fleet.insist("the first champion", lambda: site.count("decisions WHERE promoted"))
        with serving() as port, calling(port) as site.caller:
            site.fleet.insist("play", lambda: site.count("versions WHERE generation > 0"))
            began = time.monotonic()
            resumes = play(site, plan, seed)
            minutes = (time.monotonic() - began) / 60
            drain(site)
        return audit(site, resumes, minutes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the reference run's files")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--short", action="store_true", help="each kind once, with short leases")
    arguments = parser.parse_args()
    if not 0 < arguments.minutes < math.inf:
        parser.error("--minutes must be a positive number")
    plan = Plan(arguments.minutes, faults=math.ceil(arguments.minutes * 200 / 30))
    try:
        figures = measure(SHORT if arguments.short else plan, arguments.seed, arguments.data)
    except PaspError as error:
        raise SystemExit(f"Error: {error}") from error
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
