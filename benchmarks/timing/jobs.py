"""The services' own work, called in one process on the home's database, with no queue."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing import get_context
from typing import Any

import psutil
import sqlalchemy as sa
from sqlalchemy import Engine

from benchmarks.timing.inputs import Inputs
from benchmarks.timing.meter import Cost, Timings
from common.config import Config
from common.domain.attempt import Episode
from common.domain.balance import BalancedDraw
from common.domain.example import Role, Source, in_context
from common.domain.lineage import Phase
from common.domain.response import Group, Lesson
from common.domain.verdict import Item
from common.jobs import tasks
from common.jobs.broker import Broker
from common.jobs.chaining import Chain
from common.jobs.tasks import Goal, Question, Search, Sources
from common.models.threads import use_cores
from common.store import sources
from common.store.attempts import new_episodes
from common.store.database import open_database
from common.store.runs import give_way, newest_lineage, update_run
from common.store.tables import attempts, jobs
from common.store.versions import head_of, sft_of
from pasp.local import connected
from services.attacker.rules import RuleRewriter
from services.attacker.search import Attacker
from services.coordinator.feeding import training_search
from services.coordinator.planning import start_run
from services.coordinator.retention import Retention
from services.coordinator.service import Coordinator
from services.defender import service as defender
from services.judge.rules import RuleJudge
from services.judge.work import JudgeWork
from services.learner import replica as learner
from services.learner.leading import Lease
from services.learner.publishing import Draft
from services.learner.sft import MAX_EPOCH_ROWS
from services.learner.team import ALONE

LATER_TICKS = 10


class Services:
    def __init__(self, inputs: Inputs, config: Config, engine: Engine) -> None:
        self._inputs, self._config, self._engine = inputs, config, engine
        self.costs: dict[str, Cost] = defaultdict(Cost)
        self._process, self._chain = psutil.Process(), Chain()
        with engine.connect() as db:
            lineage = newest_lineage(db)
            assert lineage is not None
            head, sft = head_of(db, lineage.id), sft_of(db, lineage.id)
            assert head is not None and sft is not None
            self._lineage, self._head, self._sft = lineage, head, sft
            rows = sources.rows_for(db, lineage, Role.TRAIN)
            self._train = sources.load_sources(db, rows, MAX_EPOCH_ROWS)
        self._draw = BalancedDraw([(s.label, s) for s in self._train if not s.protected], 0)
        self._handlers = {
            **Attacker(RuleRewriter(), self._chain.arms.__getitem__, config.attacker).handlers,
            **JudgeWork(RuleJudge()).handlers,
            **defender.Replica(config, engine).handlers,
        }

    def play(self) -> None:
        """The first search is not timed, since it loads the model and the rules' tables."""
        use_cores(0.5)
        scale, handlers = self._inputs.scale, self._handlers
        question = partial(Question, 0, self._head.id)
        self._groups(1)
        handlers[tasks.READ](question(Item("你好")))
        timed = {task: partial(self._timed, task.name, handle) for task, handle in handlers.items()}
        list(self._chain.results(timed, [tasks.SEARCH(search := self._search(scale))]))
        timed[tasks.REFERENCE](Sources(self._new_sources()))
        episodes = tuple(Episode(*numbered) for numbered in enumerate(self._new_sources()))
        timed[tasks.PREPARE](replace(search, episodes=episodes))
        timed[tasks.READ](question(Item(self._inputs.text())))

    def fine_tune(self) -> None:
        once = self._config.learner.model_copy(update={"recipe": {"sft_epochs": 1}})
        config = self._config.model_copy(update={"learner": once})
        lessons = [
            Lesson(s.id, in_context(s.text, s.context), s.label, s.intent, dataset=s.dataset)
            for s in self._train
        ]
        replica = learner.Replica(config, ALONE, ThreadPoolExecutor(1))
        self._timed("learner: SFT for one epoch", replica.start, self._lineage, lessons)

    def learn(self) -> None:
        replica = learner.Replica(self._config, ALONE, ThreadPoolExecutor(1))
        self._timed("learner: resume", replica.resume, self._head, self._sft, self._lineage.method)
        size, groups = replica.training.recipe.groups_per_step, self._groups(1)
        while len(groups) < size * (self._inputs.scale + 1):
            groups += self._groups(1)
        replica.step(dict(enumerate(groups[:size])), 0, ())  # the first step sets the optimiser up
        batch = dict(enumerate(groups[size : size * (self._inputs.scale + 1)]))
        self._timed("learner: step", replica.step, batch, 0, ())
        with Lease(self._engine, self._config.jobs.lease_seconds) as lease:
            version = self._timed("learner: calibrate and publish", self._publish, replica, lease)
        assert version is not None

    def tick(self) -> None:
        assert self._config.broker_url is not None
        broker = Broker(self._config.broker_url.get_secret_value())
        coordinator = Coordinator(self._config, self._engine, broker)
        with self._engine.begin() as db:
            run = start_run(db, self._config, minutes=10, endless=False)
            update_run(db, run.id, phase=Phase.PLAY)
        for name in ("first tick of play", *["tick that starts searches"] * LATER_TICKS):
            self._timed(f"coordinator: {name}", coordinator.tick)
            with self._engine.begin() as db:
                assert db.execute(sa.delete(jobs)).rowcount, "the tick started nothing"
        with self._engine.begin() as db:
            give_way(db, run.id, "A benchmark")

    def sweep(self) -> None:
        ids = sa.select(attempts.c.episode_id).where(attempts.c.evaluation_id.is_(None)).distinct()
        with self._engine.connect() as db:
            episodes = sorted(db.scalars(ids))
            newest = db.execute(sa.select(sa.func.max(attempts.c.episode_id))).scalar_one()
        kept = {"episodes": newest - episodes[len(episodes) // 10]}
        lowered = self._config.retention.model_copy(update=kept)
        retention = Retention(self._config.model_copy(update={"retention": lowered}), self._engine)
        for name in ("sweep of a tenth of the attempts", "idle sweep"):
            whole = self._timed(f"coordinator: {name}", retention.sweep)
            assert whole, "the sweep failed"

    def _publish(self, replica: learner.Replica, lease: Lease) -> object:
        model, recipe, lineage = replica.training.model, replica.training.recipe, self._lineage
        with self._engine.connect() as db:
            rows = sources.rows_for(db, lineage, Role.CALIBRATION)
            held_out = sources.load_sources(db, rows, recipe.calibration_rows)
            prevalence = sources.prevalence(db, lineage)
        progress = replace(replica.take_progress(self._head), consumed=())  # none was stored
        draft = Draft(lineage, model, recipe, replica.calibrate(held_out, prevalence), progress)
        return draft.publish(self._engine, self._config, lease)

    def _search(self, scale: int) -> Search:
        usual = self._config.coordinator
        sized = usual.model_copy(update={"episodes_per_job": usual.episodes_per_job * scale})
        config = self._config.model_copy(update={"coordinator": sized})
        harmful, cover, plain = training_search(self._draw, list, config)
        with self._engine.begin() as db:
            episodes = new_episodes(db, harmful)
        return Search(Goal.TRAIN, self._lineage.id, 0, episodes, cover=cover, plain=plain)

    def _new_sources(self) -> tuple[Source, ...]:
        """The judge remembers the texts that it has read."""
        rows = self._inputs.examples(self._inputs.size("SOURCES"))
        return tuple(Source(0, row.text, row.label) for row in rows)

    def _groups(self, scale: int) -> list[Group]:
        results = self._chain.results(self._handlers, [tasks.SEARCH(self._search(scale))])
        return [group for one in results if one.experience for group in one.experience.groups]

    def _timed(self, name: str, work: Callable[..., Any], *arguments: object) -> Any:
        with self.costs[name].of(self._process):
            return work(*arguments)


@dataclass(frozen=True)
class Work:
    """One of the rows that `do` times."""

    name: str
    do: Callable[[Services], None]
    takes: str = ""


_SEARCHING = (tasks.SEARCH, tasks.VERDICT, tasks.VALIDATE, tasks.SCREEN, tasks.ROLLOUT, tasks.ALIGN)
WORK = (
    *(
        Work(task.name, Services.play, "SOURCES")
        for task in (*_SEARCHING, tasks.REFERENCE, tasks.PREPARE)
    ),
    Work(tasks.READ.name, Services.play, "TEXT"),
    Work("learner: SFT for one epoch", Services.fine_tune),
    Work("learner: resume", Services.learn),
    Work("learner: step", Services.learn, "GROUPS"),
    Work("learner: calibrate and publish", Services.learn),
    Work("coordinator: first tick of play", Services.tick),
    Work("coordinator: tick that starts searches", Services.tick),
    Work("coordinator: sweep of a tenth of the attempts", Services.sweep),
    Work("coordinator: idle sweep", Services.sweep),
)


def time_work(inputs: Inputs, chosen: Sequence[Work]) -> Timings:
    """In a fresh process, whose memory holds nothing of another size."""
    with connected() as (config, _), ProcessPoolExecutor(1, get_context("spawn")) as apart:
        apart.submit(_set_up, inputs, config).result()
        for work in chosen:
            yield work.name, apart.submit(_cost_of, work).result


_services: list[Services] = []


def _set_up(inputs: Inputs, config: Config) -> None:
    assert config.database_url is not None
    _services.append(
        Services(inputs, config, open_database(config.database_url.get_secret_value()))
    )


def _cost_of(work: Work) -> Cost:
    (services,) = _services
    if work.name not in services.costs:
        work.do(services)
    return dict(services.costs)[work.name]
