"""Removes model folders that a kill left behind, in mid-publish or in mid-prune."""

import json
import logging

import sqlalchemy as sa
from sqlalchemy import Engine

from common.domain.lineage import Version
from common.store.database import all_as
from common.store.model_files import PROVENANCE_FILE, ModelFiles
from common.store.tables import versions

log = logging.getLogger(__name__)


def remove_orphans(engine: Engine, files: ModelFiles, grace_minutes: float) -> None:
    # Before the rows are read, so that a version published in between has its row.
    ages = files.folder_ages()
    with engine.connect() as db:
        known = all_as(Version, db, sa.select(versions))
    needed = {version.folder for version in known if not version.pruned}
    pruned = {version.folder for version in known if version.pruned}
    names = {version.name for version in known}
    for folder in ages.keys() - needed:
        if folder in pruned or (
            ages[folder] > 60 * grace_minutes and not _is_anothers(files, folder, names)
        ):
            log.info("Removing the abandoned model folder %s", folder)
            files.remove(folder)


def _is_anothers(files: ModelFiles, folder: str, names: set[str]) -> bool:
    """Another database may use the same store. Its versions name no parent of ours."""
    try:
        return json.loads(files.read(folder, PROVENANCE_FILE) or b"")["parent"] not in names
    except ValueError:
        return False  # it was never written to its end
