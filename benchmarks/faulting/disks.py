"""A model disk that can be made to refuse writes."""

import os
import resource
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from benchmarks.replicas import Replica

ROOM_BYTES = 4 * 2**30
LEFT_BYTES = 2**20


class Disk(Protocol):
    name: str

    def fill(self, learners: Sequence[Replica]) -> None:
        """Called again and again, since pruning frees space and learners are restarted."""

    def empty(self, learners: Sequence[Replica]) -> None: ...


class SmallDisk:
    """A file system of its own, shrunk to what it holds. A write gets a little way, then ENOSPC."""

    name = "tmpfs"

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def fill(self, learners: Sequence[Replica]) -> None:
        space = os.statvfs(self._folder)
        if space.f_bfree * space.f_frsize > 2 * LEFT_BYTES:
            with suppress(subprocess.CalledProcessError):  # it grew meanwhile
                self._resize((space.f_blocks - space.f_bfree) * space.f_frsize + LEFT_BYTES)

    def empty(self, learners: Sequence[Replica]) -> None:
        self._resize(ROOM_BYTES)

    def _resize(self, size: int) -> None:
        _run("mount", "-o", f"remount,size={size}", self._folder)


class FileSizeLimit:
    """Where nothing may be mounted: the kernel refuses the learners' large writes with EFBIG."""

    name = "file size limit"

    def fill(self, learners: Sequence[Replica]) -> None:
        self._limit(learners, LEFT_BYTES)

    def empty(self, learners: Sequence[Replica]) -> None:
        self._limit(learners, resource.getrlimit(resource.RLIMIT_FSIZE)[0])

    def _limit(self, learners: Sequence[Replica], size: int) -> None:
        most = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
        for learner in learners:
            if learner.process and learner.running:
                with suppress(ProcessLookupError):
                    resource.prlimit(learner.process.pid, resource.RLIMIT_FSIZE, (size, most))


@contextmanager
def model_disk(folder: Path) -> Iterator[Disk]:
    folder.mkdir()
    try:
        _run("mount", "-t", "tmpfs", "-o", f"size={ROOM_BYTES}", "pasp-bench", folder)
        mounted = True
    except (OSError, subprocess.CalledProcessError):
        mounted = False
    try:
        yield SmallDisk(folder) if mounted else FileSizeLimit()
    finally:
        if mounted:
            _run("umount", "--lazy", folder)


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True, capture_output=True)
