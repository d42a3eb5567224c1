"""The memory and the disk that a local stack uses at one moment."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import redis
import sqlalchemy as sa
from sqlalchemy import Connection

MIB = 2**20
FOLDERS = {"wal": "postgres/pg_wal", "models": "models", "logs": "logs", "release": "release"}
_TABLES = sa.text("SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables")


@dataclass(frozen=True)
class Sample:
    """Sizes are in MiB. `tables` are the parts of the database's, with their indexes and TOAST."""

    seconds: float
    memory: dict[str, float]
    disk: dict[str, float]
    tables: dict[str, float]


def memory_of(pids: Mapping[str, int], broker_url: str) -> dict[str, float]:
    """Anonymous resident memory, children included, which other programs cannot shift."""
    sizes = dict.fromkeys(pids, 0.0)
    for name, pid in pids.items():
        with suppress(psutil.Error):
            root = psutil.Process(pid)
            for process in (root, *root.children(recursive=True)):
                with suppress(psutil.Error):
                    memory = process.memory_info()
                    sizes[name] += (memory.rss - memory.shared) / MIB
    with redis.Redis.from_url(broker_url) as client:
        sizes["redis_data"] = client.info("memory")["used_memory"] / MIB
    return {name: size for name, size in sizes.items() if size}


def disk_of(db: Connection, home: Path, scratch: Path) -> dict[str, float]:
    database = db.execute(sa.text("SELECT pg_database_size(current_database())")).scalar_one()
    folders = {name: home / path for name, path in FOLDERS.items()} | {"scratch": scratch}
    return {"database": database / MIB} | {name: _size(path) for name, path in folders.items()}


def tables_of(db: Connection) -> dict[str, float]:
    return {name: size / MIB for name, size in db.execute(_TABLES)}


def _size(folder: Path) -> float:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += os.lstat(Path(parent, name)).st_size
    return total / MIB
