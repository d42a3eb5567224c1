"""The defender's process. It loads each new version as jobs ask for it."""

from dataclasses import dataclass, replace
from functools import partial

from sqlalchemy import Engine

from common.config import Config
from common.domain.example import in_context
from common.domain.policy import Policy
from common.domain.reading import Reading
from common.jobs.broker import Broker
from common.jobs.tasks import READ, Handlers, Question, Reply, Result
from common.jobs.worker import Worker
from common.models.lessons import teachable
from common.models.threads import use_cores
from common.store.model_files import ModelFiles
from common.store.policies import policy_for
from common.store.runs import lineage_by_id
from common.store.versions import head_of, version_by_id
from common.store.word_lists import load_lists
from services.defender.backends import open_defender
from services.defender.moderators import Ways, calibrated_ways, moderator_from
from services.defender.seeing import seen_by
from services.defender.version_cache import VersionCache
from services.defender.work import DefenderWork, Loaded, patient


@dataclass(frozen=True, slots=True)
class _Held(Loaded):
    ways: Ways


class Replica:
    def __init__(self, config: Config, engine: Engine) -> None:
        self._config, self._engine, self._files = config, engine, ModelFiles(config)
        self._moderator = partial(moderator_from, intent_line=config.defender.vision.intent_line)
        self._cache = VersionCache(self._load)

    @property
    def handlers(self) -> Handlers:
        defender = self._config.defender
        fitting = partial(teachable, defender)
        work = DefenderWork(self.load, defender.group_size, fitting, self.load_tried)
        return {**work.handlers, READ: patient(self.read)}

    def load(self, lineage_id: int, version_id: int | None) -> Loaded:
        return self._cache.live(self._key(lineage_id, version_id))

    def load_tried(self, lineage_id: int, version_id: int | None) -> _Held:
        return self._cache.guest(self._key(lineage_id, version_id))

    def read(self, question: Question) -> Result:
        """As the API would answer if it served this version: with today's policy and lists."""
        with self._engine.connect() as db:
            version = version_by_id(db, question.version_id)
            assert version is not None
            policy, lists = policy_for(db, version), load_lists(db)
        held, item = self.load_tried(version.lineage_id, version.id), question.item
        moderator = self._moderator(held.ways, policy, version.name, lists)
        (verdict,) = moderator.moderate([item])
        views = seen_by(moderator.defender, in_context(item.text, item.context))
        return Result(reply=Reply(question.evaluation_id, Reading(verdict, views)))

    def _key(self, lineage_id: int, version_id: int | None) -> tuple[int, Policy]:
        with self._engine.connect() as db:
            policy = lineage_by_id(db, lineage_id).policy
            if version_id is None:
                head = head_of(db, lineage_id)
                assert head is not None, "play starts after SFT"
                version_id = head.id
        return version_id, policy

    def _load(self, key: tuple[int, Policy]) -> _Held:
        version_id, policy = key
        with self._engine.connect() as db:
            version = version_by_id(db, version_id)
        assert version is not None
        with self._files.local_copy(version) as folder:
            ways = calibrated_ways(open_defender(self._config, folder), folder)
        # A disabled category is still trained, so that it can be switched on again at once.
        enabled = tuple(replace(category, enabled=True) for category in policy.violations)
        moderator = self._moderator(ways, replace(policy, violations=enabled), version.name)
        return _Held(version.id, version.generation, moderator, ways)


def serve(config: Config, engine: Engine, broker: Broker) -> None:
    use_cores(0.5)
    Worker(Replica(config, engine).handlers, engine, broker, config.jobs).serve("defender")
