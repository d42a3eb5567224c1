"""A backup's file: a zip of tables in COPY's text format and of model files, with a manifest."""

import hashlib
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import IO, Annotated

import msgspec

from common.errors import PaspError
from common.store.database import known_revisions

FORMAT = 1
MANIFEST = "manifest.json"
CHUNK_BYTES = 2**20
MAX_MANIFEST_BYTES = 64 * 2**20

# One part of a path, which cannot lead out of its folder.
Name = Annotated[str, msgspec.Meta(pattern=r"\A\w[\w.-]*\Z")]
# What zipfile raises for bytes that it cannot make sense of.
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError)


@dataclass(frozen=True)
class Dump:
    columns: list[Name]
    rows: int
    sha256: str


@dataclass(frozen=True)
class Manifest:
    """`models` has the SHA-256 of each file, by folder."""

    format: int
    schema: str
    taken_at: datetime
    tables: dict[Name, Dump]
    sequences: dict[Name, int]
    models: dict[Name, dict[Name, str]]

    def members(self) -> dict[str, str]:
        tables = {table_member(name): dump.sha256 for name, dump in self.tables.items()}
        return tables | {
            model_member(folder, name): digest
            for folder, files in self.models.items()
            for name, digest in files.items()
        }

    def summary(self) -> dict[str, object]:
        return {
            "schema": self.schema,
            "taken_at": self.taken_at,
            "rows": sum(dump.rows for dump in self.tables.values()),
            "models": len(self.models),
        }


def table_member(table: str) -> str:
    return f"tables/{table}.copy"


def model_member(folder: str, name: str) -> str:
    return f"models/{folder}/{name}"


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(CHUNK_BYTES), b"")


class Writer:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive

    def add(self, member: str, chunks: Iterable[bytes], *, compressed: bool = True) -> str:
        """Gives the member's SHA-256."""
        self._archive.compression = zipfile.ZIP_DEFLATED if compressed else zipfile.ZIP_STORED
        digest = hashlib.sha256()
        with self._archive.open(member, "w", force_zip64=True) as file:
            for chunk in chunks:
                digest.update(chunk)
                file.write(chunk)
        return digest.hexdigest()

    def finish(self, manifest: Manifest) -> None:
        self.add(MANIFEST, [msgspec.json.format(msgspec.json.encode(manifest))])


@contextmanager
def writing(path: Path) -> Iterator[Writer]:
    """The file appears whole or not at all, and only its owner may read it."""
    descriptor, draft = tempfile.mkstemp(".partial", f".{path.name}.", path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            with zipfile.ZipFile(file, "w", compresslevel=1) as archive:
                yield Writer(archive)
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


@dataclass(frozen=True)
class Backup:
    archive: zipfile.ZipFile
    manifest: Manifest

    def chunks(self, member: str) -> Iterator[bytes]:
        with self.archive.open(member) as file:
            yield from chunks_of(file)


@contextmanager
def verified(path: Path) -> Iterator[Backup]:
    """Reads all of it first, so that nothing is done with a backup that cannot be restored."""
    with path.open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            backup = Backup(archive, _manifest(archive, path))
            for member, expected in backup.manifest.members().items():
                digest = hashlib.sha256()
                for chunk in backup.chunks(member):
                    digest.update(chunk)
                if digest.hexdigest() != expected:
                    raise zipfile.BadZipFile(f"{member} fails its checksum")
        except (*_UNREADABLE, KeyError, msgspec.MsgspecError) as error:
            raise PaspError(
                f"{path} is damaged, or is not a backup by pasp ({error}). Use another copy."
            ) from error
        yield backup


class _Stamp(msgspec.Struct):
    """All that every later format must keep."""

    format: int
    schema: str


def _manifest(archive: zipfile.ZipFile, path: Path) -> Manifest:
    with archive.open(MANIFEST) as file:
        content = file.read(MAX_MANIFEST_BYTES)
    stamp = msgspec.json.decode(content, type=_Stamp)
    if stamp.format > FORMAT or stamp.schema not in known_revisions():
        raise PaspError(f"{path} was written by a newer pasp. Upgrade pasp, then restore it.")
    return msgspec.json.decode(content, type=Manifest)
