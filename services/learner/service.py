"""The learner's process: SFT once for a lineage, then training on experience as it arrives."""

import logging
import time
from collections.abc import Collection, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace

from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from common.config import Config
from common.domain.example import Role, in_context
from common.domain.lineage import Lineage, Phase, Run, Version
from common.domain.response import Group, Lesson
from common.errors import PaspError
from common.jobs.broker import Broker
from common.jobs.leases import add_jobs
from common.jobs.polling import poll
from common.jobs.tasks import ROLLOUT, Lessons
from common.liveness import beat
from common.models.lessons import sft_lessons
from common.store import sources
from common.store.experience import remove_experience
from common.store.model_files import ModelFiles, StoreAway
from common.store.outages import is_outage
from common.store.runs import active_run, current_pause, lineage_by_id, update_run
from common.store.versions import head_of
from services.learner.healing import HeadWatch, resume_from_intact
from services.learner.label_checks import check_next_rows
from services.learner.leading import Lease
from services.learner.publishing import Draft, Progress
from services.learner.replica import Replica
from services.learner.sft import MAX_EPOCH_ROWS
from services.learner.supply import Supply
from services.learner.team import ALONE, Team, joined

log = logging.getLogger(__name__)

IDLE_SECONDS = 0.1
# Where loading and publishing run beside training. On a CPU they would only take its cores.
OVERLAPPING_DEVICES = ("cuda",)
# To load experience, to prepare prompts and to publish.
BACKGROUND_THREADS = 3


@dataclass(slots=True)
class _Stretch:
    """Unbroken training, whose last committed version is `parent`."""

    parent: Version
    supply: Supply
    overlapping: bool
    # The child of `parent` while it is being published, and the groups that it was trained on.
    publishing: Future[Version | None] | None = None
    publishing_groups: Collection[int] = ()


class Learner:
    def __init__(
        self,
        config: Config,
        engine: Engine,
        broker: Broker,
        lease: Lease,
        background: Executor,
        team: Team = ALONE,
    ) -> None:
        self._config, self._engine, self._broker = config, engine, broker
        self._lease, self._background, self._order = lease, background, team.order
        self._replica = Replica(config, team, background)
        self._stretch: _Stretch | None = None
        # Trained, but the model store or Postgres was away when it was to be published.
        self._held_up: Draft | None = None
        self._head_watch = HeadWatch(config, engine)
        self._noted_at = 0.0

    def tick(self) -> bool:
        """Does one step of work; False if there was none."""
        if not self._lease.held:
            self._held_up = None
            if self._stretch:
                self._stretch = None
                self._order(self._replica.drop)
            return False
        with self._engine.connect() as db:
            run, paused = active_run(db), current_pause(db)
        if run is None or paused:
            return False
        try:
            return self._advance(run)
        except StoreAway as error:
            self._note(run, str(error))
            raise  # and the loop tries again
        except PaspError as error:
            self._stretch = None
            log.error("Run %d failed: %s", run.id, error)
            with self._engine.begin() as db:
                update_run(db, run.id, phase=Phase.FAILED, note=str(error))
            return False

    def _advance(self, run: Run) -> bool:
        stretch = self._stretch
        if stretch and stretch.publishing:
            if not stretch.publishing.done() and stretch.parent.lineage_id == run.lineage_id:
                return self._improve(run, stretch)
            self._await_publishing(stretch)
        if self._held_up:
            self._commit(self._held_up)
            with self._engine.begin() as db:
                update_run(db, run.id, note="")
        with self._engine.begin() as db:
            check_next_rows(db)
        with self._engine.connect() as db:
            head = head_of(db, run.lineage_id)
            if head is None and sources.without_intent(db, 1):
                return False
        if head is None:
            return self._start_lineage(run)
        if self._stretch is None or self._stretch.parent.id != head.id:
            self._stretch = None  # in case resuming fails
            self._stretch = self._resume(head)
        return self._improve(run, self._stretch)

    def _start_lineage(self, run: Run) -> bool:
        self._stretch = None
        lineage = self._lineage(run)
        with self._engine.connect() as db:
            train = sources.rows_for(db, lineage, Role.TRAIN)
            rows = sources.load_sources(db, train, MAX_EPOCH_ROWS)
        lessons = [
            Lesson(s.id, in_context(s.text, s.context), s.label, s.intent, dataset=s.dataset)
            for s in rows
        ]
        lessons = sft_lessons(self._config.defender, lessons)
        self._note(run, "loading the model, which is downloaded on first use")
        self._replica.on_progress = lambda share: self._note(run, f"{share:.0%}")
        progress = self._order(self._replica.start, lineage, lessons)
        texts = {text for row in rows for text in (row.text, row.context)}
        self._commit(self._draft(lineage, replace(progress, texts=texts)))
        return True

    def _resume(self, head: Version) -> _Stretch:
        with self._engine.connect() as db:
            method = lineage_by_id(db, head.lineage_id).method

        def resume(version: Version, reference: Version) -> None:
            self._order(self._replica.resume, version, reference, method)

        resume_from_intact(self._engine, ModelFiles(self._config), head, resume)
        training = self._replica.training
        device = next(iter(training.model.parameters())).device
        supply = Supply(self._engine, head.lineage_id, training.recipe.groups_per_step)
        return _Stretch(head, supply, device.type in OVERLAPPING_DEVICES)

    def _improve(self, run: Run, stretch: _Stretch) -> bool:
        training = self._replica.training
        used = [*stretch.publishing_groups, *training.consumed]
        groups = stretch.supply.peek(used)
        # Counted from the version in hand, so that a replay finds the same groups stale.
        generation = stretch.parent.generation + bool(stretch.publishing)
        oldest_allowed = generation - self._config.learner.max_policy_lag
        sampled = {key: group for key, group in groups.items() if group.responses}
        if stale := {key: g for key, g in sampled.items() if g.generation < oldest_allowed}:
            stretch.supply.take(stale)
            self._sample_again(run, stale)
            training.counts["stale_groups"] += len(stale)
            return True
        draining = run.phase is Phase.DRAIN
        stepped = len(groups) == training.recipe.groups_per_step or (draining and bool(groups))
        if stepped:
            stretch.supply.take(groups)
            upcoming = []
            if stretch.overlapping:
                upcoming = stretch.supply.read_ahead([*used, *groups], self._background)
            self._order(self._replica.step, groups, 0.0 if run.endless else run.progress, upcoming)
        idle = not (stepped or stretch.publishing)
        if (
            training.version_is_due
            or (draining and training.consumed and not groups)
            or (idle and self._head_watch.is_damaged(stretch.parent))
        ):
            self._publish(run, stretch)
        return stepped

    def _publish(self, run: Run, stretch: _Stretch) -> None:
        if not self._await_publishing(stretch):
            return
        # If anything below fails, the next tick replays from the last published version.
        self._stretch = None
        lineage = self._lineage(run)
        progress = self._order(self._replica.take_progress, stretch.parent)
        draft = self._draft(lineage, progress)
        stretch.publishing_groups = progress.consumed
        stretch.publishing = self._background.submit(self._commit, draft)
        self._stretch = stretch
        if not stretch.overlapping:
            self._await_publishing(stretch)

    def _commit(self, draft: Draft) -> Version | None:
        """A draft outlasts an outage, since it may hold hours of SFT."""
        self._held_up = None
        try:
            return draft.publish(self._engine, self._config, self._lease)
        except Exception as error:
            if isinstance(error, StoreAway) or is_outage(error):
                self._held_up = draft
            raise

    def _await_publishing(self, stretch: _Stretch) -> bool:
        """Unless the version was committed, all that was trained after it is dropped with it."""
        if stretch.publishing:
            self._stretch = None
            version = stretch.publishing.result()
            if version is None:
                return False
            log.info("Published version %d after %d groups", version.id, version.groups)
            stretch.parent, stretch.publishing, stretch.publishing_groups = version, None, ()
            self._stretch = stretch
        return True

    def _draft(self, lineage: Lineage, progress: Progress) -> Draft:
        model, recipe = self._replica.training.model, self._replica.training.recipe
        with self._engine.connect() as db:
            rows = sources.rows_for(db, lineage, Role.CALIBRATION)
            held_out = sources.load_sources(db, rows, recipe.calibration_rows)
            prevalence = sources.prevalence(db, lineage)
        calibrations = self._order(self._replica.calibrate, held_out, prevalence)
        return Draft(lineage, model, recipe, calibrations, progress)

    def _sample_again(self, run: Run, stale: Mapping[int, Group]) -> None:
        """The attacks are still good; only their responses are too old."""
        lessons = tuple(group.lesson for group in stale.values())
        with self._engine.begin() as db:
            if remove_experience(db, stale) != len(stale):
                db.rollback()  # another learner has them
                return
            tickets = add_jobs(db, [ROLLOUT(Lessons(run.lineage_id, min(stale), lessons))])
        self._broker.send(tickets)

    def _lineage(self, run: Run) -> Lineage:
        with self._engine.connect() as db:
            return lineage_by_id(db, run.lineage_id)

    def _note(self, run: Run, note: str) -> None:
        beat()
        if time.monotonic() - self._noted_at > 1:
            # An error here would end SFT on this rank alone.
            with suppress(DBAPIError, PoolTimeout), self._engine.begin() as db:
                update_run(db, run.id, note=note)
            self._noted_at = time.monotonic()


def serve(config: Config, engine: Engine, broker: Broker) -> None:
    with joined() as team:
        if team.rank > 0:
            with ThreadPoolExecutor(1) as background:
                team.follow(Replica(config, team, background))
        with (
            Lease(engine, config.jobs.lease_seconds) as lease,
            ThreadPoolExecutor(BACKGROUND_THREADS) as background,
        ):
            poll(Learner(config, engine, broker, lease, background, team).tick, IDLE_SECONDS)
