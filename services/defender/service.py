"""The defender's process. It loads each new version as jobs ask for it."""

from dataclasses import replace
from functools import lru_cache, partial

from sqlalchemy import Engine

from common.config import Config
from common.domain.policy import Policy
from common.jobs.broker import Broker
from common.jobs.worker import Worker
from common.models.lessons import teachable
from common.models.threads import use_cores
from common.store.model_files import ModelFiles
from common.store.runs import lineage_by_id
from common.store.versions import head_of, version_by_id
from services.defender.backends import open_defender
from services.defender.moderators import moderator_of
from services.defender.work import DefenderWork, Loaded

# The head, and the two versions that a gate compares.
LIVE_VERSIONS = 3


class Replica:
    def __init__(self, config: Config, engine: Engine) -> None:
        self._config, self._engine, self._files = config, engine, ModelFiles(config)
        self._cached = lru_cache(LIVE_VERSIONS)(self._load)

    def load(self, lineage_id: int, version_id: int | None) -> Loaded:
        with self._engine.connect() as db:
            policy = lineage_by_id(db, lineage_id).policy
            if version_id is None:
                head = head_of(db, lineage_id)
                assert head is not None, "play starts after SFT"
                version_id = head.id
        return self._cached(version_id, policy)

    def _load(self, version_id: int, policy: Policy) -> Loaded:
        with self._engine.connect() as db:
            version = version_by_id(db, version_id)
        assert version is not None
        # A disabled category is still trained, so that it can be switched on again at once.
        enabled = tuple(replace(category, enabled=True) for category in policy.violations)
        with self._files.local_copy(version) as folder:
            moderator = moderator_of(
                open_defender(self._config, folder),
                folder,
                replace(policy, violations=enabled),
                version.name,
                intent_line=self._config.defender.vision.intent_line,
            )
        return Loaded(version.id, version.generation, moderator)


def serve(config: Config, engine: Engine, broker: Broker) -> None:
    use_cores(0.5)
    work = DefenderWork(
        Replica(config, engine).load,
        config.defender.group_size,
        partial(teachable, config.defender),
    )
    Worker(work.handlers, engine, broker, config.jobs).serve("defender")
