"""The files of published versions, in a folder or in any store that fsspec reaches."""

import os
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import fsspec

from common import metrics
from common.config import Config, home_dir
from common.domain.lineage import Version
from common.errors import PaspError
from common.models.checksums import checksum, verify
from common.store.scratch import scratch_folder

OPTIMISER_FILE = "optimiser.pt"
PROVENANCE_FILE = "provenance.json"

_FOLDER_NAME = re.compile("[0-9a-f]{32}")
_S3_OPTIONS = {
    # Other hosts add and delete folders.
    "use_listings_cache": False,
    # s3fs tries five times itself, and botocore's own tries would multiply that.
    "config_kwargs": {
        "connect_timeout": 3,
        "read_timeout": 15,
        "retries": {"total_max_attempts": 1},
    },
}
_S3_REMEDY = (
    "Check PASP_MODELS_URL, that the bucket exists, AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID "
    "and AWS_SECRET_ACCESS_KEY."
)


class StoreAway(PaspError, OSError):
    """The store is unreachable, full or refusing, so the same call may succeed later."""


class DamagedVersion(PaspError):
    """A file is missing or fails its checksum. The message names the version's folder."""


def serving_checksums(version: Version) -> dict[str, str]:
    return {name: value for name, value in version.checksums.items() if name != OPTIMISER_FILE}


class ModelFiles:
    """Making one contacts nothing."""

    def __init__(self, config: Config) -> None:
        url = config.models_url or str(home_dir() / "models")
        self._in_s3 = url.startswith(("s3://", "s3a://"))
        self._store, self._root = _open(url, _S3_OPTIONS if self._in_s3 else {})
        if self._in_s3 and not self._root:
            raise PaspError("PASP_MODELS_URL names no bucket. Write it as s3://bucket/folder.")

    def write(self, source: Path, folder: str | None = None) -> tuple[str, dict[str, str]]:
        """Copies the files to a new folder, or to `folder`; gives its name and their checksums."""
        name = folder or uuid.uuid4().hex
        paths, remote = sorted(source.iterdir()), f"{self._root}/{name}"
        try:
            with self._reaching("write to"):
                if not self._in_s3:  # which has no folders, and where this would make a bucket
                    self._store.makedirs(remote, exist_ok=True)
                for path in paths:
                    self._store.put_file(str(path), f"{remote}/{path.name}")
                if "file" in self._store.protocol:
                    _flush(Path(remote))
        except StoreAway:
            metrics.count_store_failure("write")
            if folder is None:
                with suppress(StoreAway):
                    self.remove(name)
            raise
        return name, {path.name: checksum(path) for path in paths}

    def fetch(self, version: Version, target: Path, *, for_training: bool = False) -> None:
        checksums = version.checksums if for_training else serving_checksums(version)
        remote = f"{self._root}/{version.folder}"
        remedy = "Check PASP_MODELS_URL, or restore the folder from a backup."
        try:
            for name in checksums:
                with self._reaching("read from"), suppress(FileNotFoundError):  # reported below
                    self._store.get_file(f"{remote}/{name}", str(target / name))
            verify(target, checksums, f"version {version.id} in {remote}", remedy)
        except PaspError as error:
            metrics.count_store_failure("read")
            if isinstance(error, StoreAway):
                raise
            raise DamagedVersion(str(error)) from error

    @contextmanager
    def local_copy(self, version: Version, *, for_training: bool = False) -> Iterator[Path]:
        with scratch_folder() as folder:
            self.fetch(version, folder, for_training=for_training)
            yield folder

    def remove(self, folder: str) -> None:
        with self._reaching("delete from"), suppress(FileNotFoundError):
            self._store.rm(f"{self._root}/{folder}", recursive=True)

    def folder_ages(self) -> dict[str, float]:
        """Seconds since each folder was last written to. Names that `write` never gives are left
        out, so that nothing else in the store is taken for a version."""
        written: dict[str, float] = {}
        with self._reaching("list"), suppress(FileNotFoundError):
            found = self._store.find(self._root, withdirs=not self._in_s3, detail=True)
            for path, details in found.items():
                folder = path.removeprefix(self._root).lstrip("/").partition("/")[0]
                if _FOLDER_NAME.fullmatch(folder):
                    written[folder] = max(written.get(folder, 0.0), _written_at(details))
        return {folder: time.time() - moment for folder, moment in written.items()}

    def read(self, folder: str, name: str) -> bytes | None:
        """A small file, unchecked. None if it is missing."""
        with self._reaching("read from"), suppress(FileNotFoundError):
            return bytes(self._store.cat_file(f"{self._root}/{folder}/{name}"))
        return None

    def check(self) -> None:
        """Raises StoreAway unless a version could be published now."""
        with scratch_folder() as folder:
            (folder / "probe").write_text("pasp")
            self.remove(self.write(folder)[0])

    @contextmanager
    def _reaching(self, verb: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the errors of botocore and aiohttp share no base class
            remedy = _S3_REMEDY if self._in_s3 else "Check its disk and its permissions."
            cause = str(error).rstrip(".") or type(error).__name__
            raise StoreAway(
                f"Cannot {verb} the model store at {self._root}: {cause}. {remedy}"
            ) from error


def _open(url: str, options: dict[str, Any]) -> tuple[Any, str]:
    try:
        store, root = fsspec.url_to_fs(url, **options)
    except ImportError as error:
        raise PaspError(
            f"PASP_MODELS_URL needs a library that is missing ({error}). "
            "For S3, install pasp with its s3 extra."
        ) from error
    except ValueError as error:
        raise PaspError(
            f"PASP_MODELS_URL is unusable ({error}). Give a folder, or s3://bucket/folder."
        ) from error
    return store, root.rstrip("/")


def _flush(folder: Path) -> None:
    """Or a power cut could leave a version's row without its files."""
    for path in (*folder.iterdir(), folder, folder.parent):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _written_at(details: dict[str, Any]) -> float:
    """A store that does not tell has only new files, which nobody clears away."""
    if "LastModified" in details:
        return float(details["LastModified"].timestamp())
    moment = details.get("mtime")
    return moment if isinstance(moment, float) else time.time()
