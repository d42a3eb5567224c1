"""What `pasp audit`, `pasp brands` and `pasp retained` share."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from sqlalchemy import Engine

    from common.config import Config

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
VersionName = Annotated[str, typer.Option("--version", metavar="sft|champion|N")]


def as_document(result: dict[str, Any]) -> bytes:
    """UTF-8, whatever the locale."""
    return json.dumps(result, ensure_ascii=False, allow_nan=False).encode()


def with_interval(value: float | None, interval: Sequence[float] | None, form: str = ".1%") -> str:
    if value is None:
        return "–"
    bounds = f" ({interval[0]:{form}} to {interval[1]:{form}})" if interval else ""
    return f"{value:{form}}{bounds}"


@contextmanager
def version_files(config: "Config", engine: "Engine", name: str) -> Iterator[tuple[str, Path]]:
    """The version's full name, and a copy of its folder."""
    from common.store.model_files import ModelFiles
    from common.store.version_names import find_version

    with engine.connect() as db:
        version = find_version(db, name)
    with ModelFiles(config).local_copy(version) as folder:
        yield version.name, folder
