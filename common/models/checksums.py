"""Guards model files against being served half-written or damaged."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from common.errors import PaspError


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def verify(folder: Path, checksums: Mapping[str, str], origin: str, remedy: str) -> None:
    for name, expected in checksums.items():
        if not (folder / name).is_file() or checksum(folder / name) != expected:
            raise PaspError(f"{name} of {origin} is missing or fails its checksum. {remedy}")
