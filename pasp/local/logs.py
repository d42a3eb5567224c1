"""One log for each process, under `PASP_HOME/logs`."""

import os
from pathlib import Path
from typing import IO

from common.config import home_dir
from common.watching.logs import readable

MAX_LOG_BYTES = 5 * 2**20


def log_path(name: str) -> Path:
    return home_dir() / "logs" / f"{name}.log"


def open_log(name: str) -> IO[bytes]:
    log_path(name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    rotate_log(name)
    return log_path(name).open("ab")


def rotate_log(name: str) -> None:
    """Moves a full log's end to `.log.1`, emptying it in place since its writer holds it open."""
    path = log_path(name)
    if path.exists() and path.stat().st_size > MAX_LOG_BYTES:
        path.with_suffix(".log.1").write_bytes(_last_bytes(path, MAX_LOG_BYTES))
        os.truncate(path, 0)


def log_ending(name: str, lines: int = 15) -> str:
    """The last lines of a log, to close an error message."""
    ending = _last_bytes(log_path(name), 4096).decode(errors="replace").splitlines()[-lines:]
    return "\n  ".join([f"The end of {log_path(name)}:", *map(readable, ending)])


def _last_bytes(path: Path, count: int) -> bytes:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - count))
        return file.read(count)
