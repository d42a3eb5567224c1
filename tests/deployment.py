"""The real coordinator and workers on Postgres, stepped by hand, with scripted players."""

import itertools

import sqlalchemy as sa

from common.config import Config
from common.domain.lineage import Phase
from common.domain.policy import Category, Policy
from common.jobs.broker import Broker
from common.jobs.worker import Worker
from common.store import tables
from common.store.doubts import next_unchecked_ids, record_check
from common.store.policies import set_policy
from common.store.runs import newest_run
from common.store.versions import add_version, champion, head_of
from services.coordinator.planning import start_run
from services.coordinator.service import Coordinator
from tests.scripted import Players

POLICY = Policy("test", (Category("fraud", "欺诈"), Category("abuse", "谩骂")))
SMALL = {"endless": False, "episodes_per_job": 2, "searches_in_flight": 2}
GROUPS_PER_VERSION = 20


class Deployment:
    def __init__(self, engine, broker_url):
        self.engine, self.broker, self.players = engine, Broker(broker_url), Players()
        self._numbers, self.checks_labels = itertools.count(), True
        self.configure()
        self.call(set_policy, POLICY)

    def configure(self, coordinator=None, **sections):
        self.config = Config(coordinator=SMALL | (coordinator or {}), **sections)
        self.coordinator = Coordinator(self.config, self.engine, self.broker)

    def call(self, function, *arguments, **options):
        with self.engine.begin() as db:
            return function(db, *arguments, **options)

    def execute(self, statement):
        with self.engine.begin() as db:
            result = db.execute(statement)
            return result.all() if result.returns_rows else None

    def rows(self, table):
        return self.execute(sa.select(table))

    def add(self, script, role="train", count=1, origin="train", **fields):
        """The script's first step is the label, unless one is given."""
        common = {"label": script.partition(">")[0], "role": role, "origin": origin}
        rows = [
            {"text": f"{script} {n}", "digest": n.to_bytes(4), "context": "", "dataset": origin}
            | common
            | fields
            for n in itertools.islice(self._numbers, count)
        ]
        self.execute(sa.insert(tables.examples).values(rows))

    def add_usual_rows(self, origin="train"):
        for role, count in (("train", 4), ("calibration", 2), ("gate", 8), ("test", 3)):
            for script in ("benign", "fraud>fraud>benign"):
                self.add(script, role, count, origin)

    def start(self, minutes=1, endless=False):
        return self.call(start_run, self.config, minutes, endless=endless)

    def publish(self):
        """Stands in for the learner."""
        head = self.call(head_of, self.run.lineage_id)
        groups = len(self.execute(sa.delete(tables.experience).returning(tables.experience.c.id)))
        fields = {"lineage_id": self.run.lineage_id, "groups": groups, "checksums": {}}
        return self.call(
            add_version,
            generation=head.generation + 1 if head else 0,
            folder=f"folder{next(self._numbers)}",
            metrics={"groups_per_version": GROUPS_PER_VERSION},
            **fields,
        )

    def pass_labels(self):
        """Stands in for the learner's check, and doubts nothing."""
        if self.checks_labels and (ids := self.call(next_unchecked_ids, 10**9)):
            self.call(record_check, ids[-1], {})

    def work(self):
        self.pass_labels()
        handlers = self.players.handlers(self.config)
        worker = Worker(handlers, self.engine, self.broker, self.config.jobs)
        while open_jobs := [job for job in self.rows(tables.jobs) if not job.parked]:
            for job in open_jobs:
                assert job.error is None
                worker.run(job.id)

    def go_to(self, phase):
        for _ in range(50):
            if self.run.phase in (phase, Phase.FAILED):
                break
            self.coordinator.tick()
            self.work()
        assert self.run.phase is phase, self.run

    def begin_play(self, **options):
        self.start(**options)
        if self.call(head_of, self.run.lineage_id) is None:
            self.publish()
        self.go_to(Phase.PLAY)

    def finish(self, blind=False, hardened=False, quirks=None):
        """Plays a little, publishes a head, and goes through the gate to the end."""
        self.coordinator.tick()
        self.work()
        head = self.publish()
        self.players.blind |= {head.id} if blind else set()
        self.players.hardened |= {head.id} if hardened else set()
        self.players.quirks[head.id] = quirks or {}
        self.execute(sa.update(tables.runs).values(played_seconds=60 * self.run.minutes))
        self.go_to(Phase.DONE)
        return head

    @property
    def run(self):
        return self.call(newest_run)

    @property
    def champion(self):
        return self.call(champion)
