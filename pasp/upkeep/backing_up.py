"""Writes the database and the model files as they were at one moment, while play goes on."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection, Engine

from common.domain.lineage import Version
from common.errors import PaspError
from common.store.database import all_as, driver_cursor, lock, schema_revision
from common.store.locks import BACKUP_LOCK
from common.store.model_files import DamagedVersion, ModelFiles
from pasp.upkeep import archive
from pasp.upkeep.archive import Dump, Manifest, Writer
from pasp.upkeep.catalogue import copy_target, lasting_tables, sequence_values

log = logging.getLogger(__name__)

_WITH_FILES = sa.text("SELECT DISTINCT ON (folder) * FROM versions WHERE NOT pruned")
# Whatever the server's own settings, any other server then reads the same values back.
_PORTABLE = "SET LOCAL DateStyle = ISO; SET LOCAL extra_float_digits = 3"


def back_up(
    engine: Engine, files: ModelFiles, path: Path, *, skip_damaged: bool = False
) -> Manifest:
    with engine.begin() as holder, archive.writing(path) as writer:
        # Before the snapshot, so that every version in it keeps its files to the end.
        lock(holder, BACKUP_LOCK)
        lock(holder, "migrate")
        # The snapshot ends before the files are copied, since it keeps dead rows from the vacuum.
        with engine.connect().execution_options(isolation_level="REPEATABLE READ") as db:
            db.exec_driver_sql(_PORTABLE)
            if (schema := schema_revision(db)) is None:
                raise PaspError(
                    "There is nothing to back up. Check PASP_HOME or PASP_DATABASE_URL."
                )
            taken_at = db.execute(sa.select(sa.func.now())).scalar_one()
            tables = {str(table.name): _dump(db, writer, table) for table in lasting_tables(db)}
            sequences, whole = sequence_values(db), all_as(Version, db, _WITH_FILES)
        models = {}
        for version in whole:
            try:
                models[version.folder] = _add_model(writer, files, version)
            except DamagedVersion as error:
                if not skip_damaged:
                    raise PaspError(f"{error} Or leave it out with --skip-damaged.") from error
                log.warning("Left out the files of version %d, which are damaged.", version.id)
        manifest = Manifest(archive.FORMAT, schema, taken_at, tables, sequences, models)
        writer.finish(manifest)
    return manifest


def _dump(db: Connection, writer: Writer, table: sa.Table) -> Dump:
    columns = [str(column.name) for column in table.c if column.computed is None]
    with driver_cursor(db) as cursor:
        with cursor.copy(f"COPY {copy_target(db, table.name, columns)} TO STDOUT") as copy:
            digest = writer.add(archive.table_member(table.name), _gathered(copy))
        return Dump(columns, cursor.rowcount, digest)


def _gathered(rows: Any) -> Iterator[bytes]:
    """COPY gives a row at a time, which is slow to compress."""
    chunk = bytearray()
    for row in rows:
        chunk += row
        if len(chunk) >= archive.CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)


def _add_model(writer: Writer, files: ModelFiles, version: Version) -> dict[str, str]:
    digests = {}
    with files.local_copy(version, for_training=True) as folder:
        for name in version.checksums:
            with (folder / name).open("rb") as file:
                member = archive.model_member(version.folder, name)
                digests[name] = writer.add(member, archive.chunks_of(file), compressed=False)
    return digests
