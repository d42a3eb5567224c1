"""Writes a release from what Postgres and the model store hold."""

import logging
import shutil
from pathlib import Path

import msgspec
from filelock import FileLock
from sqlalchemy import Connection, Engine

from common.config import Config, home_dir
from common.decision.calibration import read_calibration
from common.decision.moderator import Moderator
from common.domain.lineage import Version
from common.domain.policy import Policy
from common.errors import PaspError
from common.models.checksums import verify
from common.store.model_files import ModelFiles, serving_checksums
from common.store.policies import current_policy
from common.store.runs import lineage_by_id
from common.store.versions import champion
from common.store.word_lists import lists_stamp, load_lists
from services.defender.release import FORMAT, RELEASE_FILE, Release, open_release

log = logging.getLogger(__name__)

_MODEL_PREFIX = "model-"


def policy_for(db: Connection, version: Version) -> Policy:
    """The policy in force, unless it lacks a category that this version gives."""
    lineage, policy = lineage_by_id(db, version.lineage_id), current_policy(db)
    return policy if policy and set(lineage.labels) <= set(policy.labels) else lineage.policy


def write_release(db: Connection, config: Config, version: Version, target: Path) -> Release:
    """Replacing the release file is the one step that changes what `target` serves."""
    model, checksums = target / f"{_MODEL_PREFIX}{version.folder}", serving_checksums(version)
    try:
        verify(model, checksums, "", "")
    except PaspError:
        model.mkdir(parents=True, exist_ok=True)
        try:
            ModelFiles(config).fetch(version, model)
        except BaseException:
            shutil.rmtree(model)
            raise
    policy = policy_for(db, version)
    thresholds = read_calibration(model).thresholds(policy.budgets.review, policy.budgets.block)
    release = Release(
        FORMAT, version.name, model.name, checksums, thresholds, policy, load_lists(db)
    )
    partial = target / f".{RELEASE_FILE}.partial"
    partial.write_bytes(msgspec.json.format(msgspec.json.encode(release)))
    partial.replace(target / RELEASE_FILE)
    for old in target.glob(f"{_MODEL_PREFIX}{'[0-9a-f]' * len(version.folder)}"):
        if old != model:
            shutil.rmtree(old)
    return release


class ChampionCache:
    """The champion's release, kept under PASP_HOME so that it serves while Postgres is away."""

    def __init__(self, config: Config) -> None:
        self._config, self._folder = config, home_dir() / "release"
        self._folder.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self._folder.with_suffix(".lock"))
        self._stamp: tuple[object, ...] = ()
        self._moderator: Moderator | None = None

    def cached(self) -> Moderator | None:
        with self._lock:
            if (self._folder / RELEASE_FILE).exists():
                self._moderator = open_release(self._config, self._folder)
        return self._moderator

    def current(self, engine: Engine) -> Moderator | None:
        """The same object for as long as nothing changes."""
        with engine.connect() as db:
            version = champion(db)
            stamp = (version and version.folder, current_policy(db), lists_stamp(db))
            if version and stamp != self._stamp:
                with self._lock:
                    write_release(db, self._config, version, self._folder)
                    self._moderator = open_release(self._config, self._folder, self._moderator)
                self._stamp = stamp
        return self._moderator
