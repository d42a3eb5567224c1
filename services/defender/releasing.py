"""Writes a release from what Postgres and the model store hold."""

import shutil
from pathlib import Path

import msgspec
from sqlalchemy import Connection

from common.config import Config
from common.decision.calibration import read_calibration
from common.domain.lineage import Version
from common.errors import PaspError
from common.models.checksums import verify
from common.store.model_files import ModelFiles, serving_checksums
from common.store.policies import policy_for
from common.store.word_lists import load_lists
from services.defender.release import FORMAT, RELEASE_FILE, Release

_MODEL_PREFIX = "model-"


def write_release(db: Connection, config: Config, version: Version, target: Path) -> Release:
    release = stage_release(db, config, version, target)
    commit_release(release, target)
    return release


def stage_release(db: Connection, config: Config, version: Version, target: Path) -> Release:
    """Copies the model beside the one that `target` serves, which goes on serving."""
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
    return Release(FORMAT, version.name, model.name, checksums, thresholds, policy, load_lists(db))


def commit_release(release: Release, target: Path, spare: str | None = None) -> None:
    """Replacing the release file is the one step that changes what `target` serves.

    Other models are deleted, but for the folder named `spare`.
    """
    partial = target / f".{RELEASE_FILE}.partial"
    partial.write_bytes(msgspec.json.format(msgspec.json.encode(release)))
    partial.replace(target / RELEASE_FILE)
    digits = len(release.folder.removeprefix(_MODEL_PREFIX))
    for model in target.glob(_MODEL_PREFIX + "[0-9a-f]" * digits):
        if model.name not in (release.folder, spare):
            shutil.rmtree(model)
