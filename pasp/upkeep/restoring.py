"""Fills an empty home from a backup. The database changes in one transaction, which ends last."""

from contextlib import suppress

import sqlalchemy as sa
from sqlalchemy import Connection, Engine

from common.errors import PaspError
from common.store.audit import record_change
from common.store.database import driver_cursor, lock, migrate, schema_revision
from common.store.model_files import ModelFiles
from common.store.scratch import scratch_folder
from pasp.upkeep.archive import Backup, model_member, table_member
from pasp.upkeep.catalogue import copy_target, lasting_tables, stored_tables

_SET_SEQUENCE = sa.text("SELECT setval(to_regclass(quote_ident(:name)), :value)")


def restore_backup(engine: Engine, files: ModelFiles, backup: Backup, actor: str) -> None:
    with engine.begin() as db:
        lock(db, "migrate")
        _require_empty(db)
        _load(db, backup)
        migrate(db)
        db.exec_driver_sql(f"ANALYZE {', '.join(table.name for table in stored_tables(db))}")
        record_change(db, actor, "restore", taken_at=backup.manifest.taken_at.isoformat())
        _write_models(files, backup)


def _require_empty(db: Connection) -> None:
    if schema_revision(db) is None:
        return
    for table in lasting_tables(db):
        # So that it stays empty. Readers may go on.
        db.exec_driver_sql(f"LOCK {table.name} IN EXCLUSIVE MODE")
        if db.scalar(sa.select(sa.exists().select_from(table))):
            raise PaspError(
                f"This home is not empty: its database has {table.name}. Restore into a new "
                "PASP_HOME or a new database, before any other command has used it."
            )


def _load(db: Connection, backup: Backup) -> None:
    manifest = backup.manifest
    if (schema_revision(db) or "") > manifest.schema:
        # A command such as `pasp status` has made the tables, in a later shape than the backup's.
        names = ", ".join(table.name for table in stored_tables(db))
        db.exec_driver_sql(f"DROP TABLE {names}, alembic_version; DROP SEQUENCE episode_ids")
    migrate(db, manifest.schema)
    for table in stored_tables(db):
        if dump := manifest.tables.get(table.name):
            target = copy_target(db, table.name, dump.columns)
            with driver_cursor(db) as cursor, cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for chunk in backup.chunks(table_member(table.name)):
                    copy.write(chunk)
    for name, value in manifest.sequences.items():
        db.execute(_SET_SEQUENCE, {"name": name, "value": value})


def _write_models(files: ModelFiles, backup: Backup) -> None:
    """A store may have outlived its database. What was there stays, even if this fails."""
    models = backup.manifest.models
    new = models.keys() - files.folder_ages().keys()
    try:
        for folder, names in models.items():
            with scratch_folder() as scratch:
                for name in names:
                    with (scratch / name).open("wb") as file:
                        file.writelines(backup.chunks(model_member(folder, name)))
                files.write(scratch, folder)
    except BaseException:
        with suppress(OSError):
            for folder in new:
                files.remove(folder)
        raise
