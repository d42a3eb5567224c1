"""`pasp export`"""

from pathlib import Path
from typing import Annotated

import typer

from common.errors import PaspError


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="New, empty or an earlier export.")],
    version: Annotated[str, typer.Option(metavar="sft|champion|N")] = "champion",
) -> None:
    """Write a folder that serves without Postgres, Redis or a network."""
    from common.store.version_names import find_version
    from pasp.local import connected
    from services.defender.release import RELEASE_FILE
    from services.defender.releasing import write_release

    if folder.exists() and any(folder.iterdir()) and not (folder / RELEASE_FILE).exists():
        raise PaspError(f"{folder} holds other files. Choose a new or an empty folder.")
    with connected() as (config, engine), engine.connect() as db:
        release = write_release(db, config, find_version(db, version), folder)
    typer.echo(f"Exported {release.model} under {release.policy.version} to {folder}.")
