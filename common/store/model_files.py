"""The files of published versions, in any store that fsspec reaches."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import fsspec

from common.config import Config, home_dir
from common.domain.lineage import Version
from common.models.checksums import checksum, verify
from common.store.scratch import scratch_folder

OPTIMISER_FILE = "optimiser.pt"


def serving_checksums(version: Version) -> dict[str, str]:
    return {name: value for name, value in version.checksums.items() if name != OPTIMISER_FILE}


class ModelFiles:
    def __init__(self, config: Config) -> None:
        self._store, self._root = fsspec.url_to_fs(config.models_url or str(home_dir() / "models"))

    def write(self, source: Path) -> tuple[str, dict[str, str]]:
        """Copies the files to a new folder; gives its name and their checksums."""
        folder = uuid.uuid4().hex
        paths = sorted(source.iterdir())
        try:
            self._store.makedirs(f"{self._root}/{folder}", exist_ok=True)
            for path in paths:
                self._store.put_file(str(path), f"{self._root}/{folder}/{path.name}")
        except OSError:
            self.remove(folder)
            raise
        return folder, {path.name: checksum(path) for path in paths}

    def fetch(self, version: Version, target: Path, *, for_training: bool = False) -> None:
        checksums = version.checksums if for_training else serving_checksums(version)
        remote = f"{self._root}/{version.folder}"
        for name in checksums:
            with suppress(FileNotFoundError):  # reported below
                self._store.get_file(f"{remote}/{name}", str(target / name))
        remedy = "Check PASP_MODELS_URL, or restore the folder from a backup."
        verify(target, checksums, f"version {version.id} in {remote}", remedy)

    @contextmanager
    def local_copy(self, version: Version, *, for_training: bool = False) -> Iterator[Path]:
        with scratch_folder() as folder:
            self.fetch(version, folder, for_training=for_training)
            yield folder

    def remove(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            self._store.rm(f"{self._root}/{folder}", recursive=True)
