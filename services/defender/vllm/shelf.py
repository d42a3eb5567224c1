"""The folder from which the servers read adapters.

An adapter is named after its content, appears whole and never changes, because vLLM reads it
again after evicting it and keeps its prefix cache under its name. Each process that uses one
holds a shared lock on it, which also ends when the process is killed.
"""

import fcntl
import hashlib
import logging
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import IO

from filelock import FileLock

from common.config import VllmConfig, home_dir
from common.errors import ModelFailure
from common.models.checksums import checksum

log = logging.getLogger(__name__)

ADAPTER_FILES = ("adapter_config.json", "adapter_model.safetensors")
_PREFIX = "pasp-"
_HOLDERS = ".holders"
_PARTIAL = ".partial"


class Shelf:
    def __init__(self, config: VllmConfig) -> None:
        self._folder = (config.adapters_dir or home_dir() / "adapters").absolute()
        self._folder.mkdir(parents=True, exist_ok=True)
        self._as_served = (config.server_adapters_dir or str(self._folder)).rstrip("/")
        self._lock = FileLock(self._folder / ".lock")

    def server_path(self, name: str) -> str:
        return f"{self._as_served}/{name}"

    def hold(self, version: Path) -> tuple[str, IO[bytes]]:
        """The adapter's name, and a file that keeps it on the shelf while it is open."""
        content = "".join(checksum(version / file) for file in ADAPTER_FILES)
        name = _PREFIX + hashlib.sha256(content.encode()).hexdigest()[:24]
        with self._lock:
            if not (self._folder / name).exists():
                self._put(version, name)
            holder = (self._folder / name / _HOLDERS).open("r+b")
            fcntl.flock(holder, fcntl.LOCK_SH)
        return name, holder

    def retire_unheld(self, unload: Callable[[str], None]) -> None:
        """One that a server may still have stays until the next call."""
        with self._lock:
            for folder in self._folder.glob(f"{_PREFIX}{'[0-9a-f]' * 24}"):
                try:
                    with (folder / _HOLDERS).open("r+b") as holder:
                        fcntl.flock(holder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                try:
                    unload(folder.name)
                except ModelFailure as error:
                    log.warning("Keeping old adapters for now: %s", error)
                    return
                shutil.rmtree(folder.rename(self._cleared_partial()))

    def _put(self, version: Path, name: str) -> None:
        partial = self._cleared_partial()
        partial.mkdir()
        partial.chmod(0o755)  # the servers run as another user
        for file in ADAPTER_FILES:
            shutil.copyfile(version / file, partial / file)
            (partial / file).chmod(0o444)
        (partial / _HOLDERS).touch()
        partial.rename(self._folder / name)

    def _cleared_partial(self) -> Path:
        shutil.rmtree(self._folder / _PARTIAL, ignore_errors=True)
        return self._folder / _PARTIAL
