"""The learner's process: SFT once for a lineage, then GRPO on experience as it arrives."""

import logging
import time
from collections.abc import Mapping

import torch
from sqlalchemy import Engine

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
from common.models.loading import create_model, load_model
from common.models.threads import use_cores
from common.store import sources
from common.store.experience import oldest_experience, remove_experience
from common.store.model_files import OPTIMISER_FILE, ModelFiles
from common.store.runs import active_run, lineage_by_id, update_run
from common.store.versions import head_of, sft_of
from services.learner.publishing import Progress, publish
from services.learner.sft import MAX_EPOCH_ROWS, fine_tune
from services.learner.training import Training, recipe_for

log = logging.getLogger(__name__)

IDLE_SECONDS = 0.1


class Learner:
    def __init__(self, config: Config, engine: Engine, broker: Broker) -> None:
        self._config, self._engine, self._broker = config, engine, broker
        self._files = ModelFiles(config)
        self._training: Training | None = None
        self._head_id: int | None = None
        self._noted_at = 0.0

    def tick(self) -> bool:
        """Does one step of work; False if there was none."""
        with self._engine.connect() as db:
            run = active_run(db)
            if run is None:
                return False
            head = head_of(db, run.lineage_id)
            if head is None and sources.without_intent(db, 1):
                return False
        try:
            return self._improve(run, head) if head else self._start_lineage(run)
        except PaspError as error:
            log.error("Run %d failed: %s", run.id, error)
            with self._engine.begin() as db:
                update_run(db, run.id, phase=Phase.FAILED, note=str(error))
            return False

    def _start_lineage(self, run: Run) -> bool:
        use_cores(1.0)  # nobody else has work before the first version
        self._training = self._head_id = None
        lineage = self._lineage(run)
        with self._engine.connect() as db:
            train = sources.rows_for(db, lineage, Role.TRAIN)
            rows = sources.load_sources(db, train, MAX_EPOCH_ROWS)
        lessons = [Lesson(s.id, in_context(s.text, s.context), s.label, s.intent) for s in rows]
        self._note(run, "loading the model")
        model = create_model(self._config.defender, lineage, lessons, self._config.seed)
        recipe = recipe_for(model, self._config.learner)
        fine_tune(model, recipe, lessons, self._config.seed, lambda x: self._note(run, f"{x:.0%}"))
        publish(self._engine, self._config, lineage, model, recipe, Progress(None, {}))
        return True

    def _improve(self, run: Run, head: Version) -> bool:
        if self._training is None or self._head_id != head.id:
            self._training, self._head_id = self._resume(head), head.id
        training = self._training
        wanted = training.recipe.groups_per_step
        with self._engine.connect() as db:
            groups = oldest_experience(db, run.lineage_id, wanted, training.consumed)
        oldest_allowed = head.generation - self._config.learner.max_policy_lag
        if stale := {key: g for key, g in groups.items() if g.generation < oldest_allowed}:
            self._sample_again(run, stale)
            training.counts["stale_groups"] += len(stale)
            return True
        draining = run.phase is Phase.DRAIN
        stepped = len(groups) == wanted or (draining and bool(groups))
        if stepped:
            training.step(groups, 0.0 if run.endless else run.progress)
        if training.version_is_due or (draining and training.consumed and not groups):
            self._publish(run, head, training)
        return stepped

    def _publish(self, run: Run, head: Version, training: Training) -> None:
        # If anything below fails, the next tick replays from the last published version.
        self._head_id = None
        progress = training.take_progress(head)
        version = publish(
            self._engine,
            self._config,
            self._lineage(run),
            training.model,
            training.recipe,
            progress,
        )
        if version:
            self._head_id = version.id
            log.info("Published version %d after %d groups", version.id, version.groups)

    def _resume(self, head: Version) -> Training:
        use_cores(0.5)
        self._training = None  # frees the old model first
        with self._engine.connect() as db:
            sft = sft_of(db, head.lineage_id)
        assert sft is not None
        with self._files.local_copy(head, for_training=True) as folder:
            steps = int(head.metrics.get("steps", 0))
            training = Training(load_model(folder), self._config.learner, steps)
            if OPTIMISER_FILE in head.checksums:
                training.optimiser.load_state_dict(torch.load(folder / OPTIMISER_FILE))
        with self._files.local_copy(sft) as folder:
            training.model.attach_reference(folder)
        return training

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
            self._noted_at = time.monotonic()
            with self._engine.begin() as db:
                update_run(db, run.id, note=note)


def serve(config: Config, engine: Engine, broker: Broker) -> None:
    poll(Learner(config, engine, broker).tick, IDLE_SECONDS)
