"""The faults. Each is a generator: it strikes, yields, ends, yields, and then clears up."""

import random
import signal
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import redis
import sqlalchemy as sa
from sqlalchemy import Connection

from benchmarks.faulting.poisoned import POISON
from benchmarks.faulting.site import Site
from benchmarks.replicas import Replica
from common.config import home_dir
from common.domain.services import PLAYERS, SERVICES
from common.jobs.broker import Broker
from common.jobs.leases import Ticket, add_jobs
from common.store.model_files import OPTIMISER_FILE
from common.store.versions import record_decision
from pasp.local import processes
from pasp.local.servers import SERVERS, Server, ensure_running

AIM_SECONDS = 0.5
DUPLICATES = 3
POSTGRES, REDIS = SERVERS
_TURNSTILE = 1
_AT_TURNSTILE = f"pg_locks WHERE locktype = 'advisory' AND objid = {_TURNSTILE} AND NOT granted"
_WRITERS = (
    "SELECT split_part(application_name, ' ', 3) FROM pg_stat_activity "
    "WHERE backend_xid IS NOT NULL"
)

Stages = Iterator[None]


@dataclass(frozen=True)
class Kind:
    """`hits` are the services whose work must resume. One volley has one fault of a `target`."""

    name: str
    target: str
    hits: tuple[str, ...]
    stages: Callable[[Site, random.Random], Stages]
    # Those that need the loop running strike first, and those that stop it all strike last.
    turn: int = 2


def _victims(site: Site, service: str, dice: random.Random) -> list[Replica]:
    """All replicas, or one; at a moment when the service is in a transaction, if one comes soon."""
    replicas, everyone = site.fleet.of(service), dice.random() < 0.5
    chosen = dice.choice(replicas)
    writing: list[Replica] = []

    def caught() -> bool:
        pids = {pid for (pid,) in site.ask(_WRITERS)}
        writing[:] = [r for r in replicas if r.process and str(r.process.pid) in pids]
        return bool(writing)

    processes.wait_until(caught, AIM_SECONDS)
    return replicas if everyone else writing[:1] or [chosen]


def _kill(service: str, site: Site, dice: random.Random) -> Stages:
    victims = _victims(site, service, dice)
    for replica in victims:
        replica.held_down = True
        replica.kill()
    yield
    for replica in victims:
        replica.held_down = False
    yield


def _freeze(service: str, site: Site, dice: random.Random) -> Stages:
    victims = _victims(site, service, dice)
    for replica in victims:
        replica.send(signal.SIGSTOP)
    yield
    for replica in victims:
        replica.send(signal.SIGCONT)
    yield


def _restart(server: Server, numbers: list[int], site: Site, dice: random.Random) -> Stages:
    processes.stop([server.name], grace_seconds=10, ask=dice.choice(numbers))
    yield
    with processes.control_lock():
        ensure_running([server])
    yield


def _flush(site: Site, dice: random.Random) -> Stages:
    with redis.Redis.from_url(REDIS.url()) as client:
        client.flushall()
    yield
    yield


def _duplicate(site: Site, dice: random.Random) -> Stages:
    """Each job's message comes several times, while it waits, is in hand or is finished."""
    tickets: list[Ticket] = []

    def found() -> bool:
        tickets.extend(
            Ticket(*row) for row in site.ask("SELECT id, task FROM jobs WHERE NOT parked")
        )
        return bool(tickets)

    site.fleet.insist("a job to duplicate", found)
    _send(tickets * DUPLICATES)
    site.seen["duplicate messages"] += len(tickets) * DUPLICATES
    yield
    yield


def _send(tickets: list[Ticket]) -> None:
    broker = Broker(REDIS.url())
    broker.send(tickets)
    broker.app.close()


def _fill_disk(site: Site, dice: random.Random) -> Stages:
    learners = site.fleet.of("learner")

    def refusals() -> int:
        logs = [learner.log.read_bytes() for learner in learners]
        return sum(log.count(b"No space left") + log.count(b"File too large") for log in logs)

    before, chore = refusals(), partial(site.disk.fill, learners)
    site.fleet.chores.append(chore)
    site.fleet.insist("a write to be refused", lambda: refusals() > before)
    yield
    site.fleet.chores.remove(chore)
    site.disk.empty(learners)
    yield


def _corrupt(site: Site, dice: random.Random) -> Stages:
    """Damages the next head before anybody can load it, and makes it the champion.

    It stays damaged until work has resumed.
    """
    with site.engine.begin() as db:
        # A learner has written its files by the time that it waits to add their row.
        db.execute(sa.select(sa.func.pg_advisory_xact_lock(_TURNSTILE)))
        site.fleet.insist("a version to be written", lambda: site.count(_AT_TURNSTILE))
        folder = max((home_dir() / "models").iterdir(), key=lambda path: path.stat().st_mtime)
        files = [path for path in folder.iterdir() if path.name != OPTIMISER_FILE]
        weights = max(files, key=lambda path: path.stat().st_size)
        whole = weights.read_bytes()
        # In the middle of the numbers, so that nothing but a checksum can tell.
        at = dice.randrange(len(whole) // 4, len(whole) // 2)
        _overwrite(weights, at, bytes([whole[at] ^ 1]))
    row = f"versions WHERE folder = '{folder.name}'"
    site.fleet.insist("the damaged version's row", lambda: site.count(row))
    with site.engine.begin() as db:
        version_id = db.execute(sa.text(f"SELECT min(id) FROM {row}")).scalar_one()
        record_decision(db, version_id, True, ["Promoted by the benchmark."], None)
    site.seen["promotions of damaged versions"] += 1
    yield
    yield
    assert site.caller is not None
    served = any(name.endswith(folder.name[:8]) for name in list(site.caller.answers))
    used = site.count(f"attempts WHERE version_id = {version_id}") > 0
    site.seen["damaged versions served"] += served or used
    if weights.exists():
        _overwrite(weights, at, whole[at : at + 1])


def _overwrite(path: Path, at: int, content: bytes) -> None:
    with path.open("r+b") as file:
        file.seek(at)
        file.write(content)


def add_turnstile(db: Connection) -> None:
    """Lets `_corrupt` hold back a new version's row."""
    db.execute(
        sa.text(f"""
            CREATE FUNCTION turnstile() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
              PERFORM pg_advisory_xact_lock_shared({_TURNSTILE});
              RETURN NEW;
            END $$;
            CREATE TRIGGER turnstile BEFORE INSERT ON versions
              FOR EACH ROW WHEN (NEW.groups > 0) EXECUTE FUNCTION turnstile()""")
    )


def _poison(site: Site, dice: random.Random) -> Stages:
    """It kills one worker before the fault ends, and others while later faults go on."""
    with site.engine.begin() as db:
        (ticket,) = add_jobs(db, [POISON[dice.choice(PLAYERS)](0)])
    site.seen["poisoned jobs"] += 1
    _send([ticket])
    claimed = f"jobs WHERE id = {ticket.job_id} AND claims > 0"
    site.fleet.insist("the poisoned job to be claimed", lambda: site.count(claimed))
    yield
    yield


KINDS = (
    *(Kind(f"kill {name}", name, (name,), partial(_kill, name)) for name in SERVICES),
    *(Kind(f"freeze {name}", name, (name,), partial(_freeze, name)) for name in SERVICES),
    Kind("restart redis", "redis", SERVICES, partial(_restart, REDIS, [signal.SIGKILL]), turn=3),
    Kind("flush redis", "redis", SERVICES, _flush),
    # SIGQUIT is a crash, after which Postgres replays its log.
    Kind(
        "restart postgres",
        "postgres",
        SERVICES,
        partial(_restart, POSTGRES, [signal.SIGINT, signal.SIGQUIT]),
        turn=3,
    ),
    Kind("duplicate messages", "messages", PLAYERS, _duplicate, turn=1),
    Kind("full disk", "files", ("learner",), _fill_disk, turn=0),
    Kind("corrupt file", "files", ("defender", "learner"), _corrupt, turn=0),
    Kind("poisoned job", "poison", PLAYERS, _poison, turn=1),
)
