"""`pasp export`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from common.errors import PaspError
from pasp.commands.moderate import NO_MODEL

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from common.domain.lineage import Version


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="New, empty or an earlier export.")],
    version: Annotated[str, typer.Option(metavar="sft|champion|N")] = "champion",
) -> None:
    """Write a folder that serves without Postgres, Redis or a network."""
    from pasp.local import connected
    from services.defender.release import RELEASE_FILE
    from services.defender.releasing import write_release

    if folder.exists() and any(folder.iterdir()) and not (folder / RELEASE_FILE).exists():
        raise PaspError(f"{folder} holds other files. Choose a new or an empty folder.")
    with connected() as (config, engine), engine.connect() as db:
        release = write_release(db, config, find_version(db, version), folder)
    typer.echo(f"Exported {release.model} under {release.policy.version} to {folder}.")


def find_version(db: "Connection", name: str) -> "Version":
    """`sft` is that of the champion's lineage. A verdict's model name works as a number."""
    from common.store.versions import champion, sft_of, version_by_id

    serving = champion(db)
    if serving is None:
        raise PaspError(NO_MODEL)
    number = name.lower().removeprefix("v").partition("-")[0]
    if name.lower() in ("champion", "sft"):
        found = serving if name.lower() == "champion" else sft_of(db, serving.lineage_id)
    else:
        found = version_by_id(db, int(number)) if number.isdecimal() and len(number) < 18 else None
    if found is None:
        raise PaspError(f"There is no version {name!r}. Give sft, champion or a version's number.")
    if found.pruned:
        raise PaspError(f"The files of version {found.id} were deleted. Choose a recent version.")
    return found
