"""`pasp backup` and `pasp restore`"""

import logging
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from common.errors import PaspError

if TYPE_CHECKING:
    from pasp.upkeep.archive import Manifest

log = logging.getLogger(__name__)

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def backup(
    target: Annotated[
        Path, typer.Argument(metavar="PATH", help="A new file, or a folder to put a dated one in.")
    ],
    skip_damaged: Annotated[
        bool, typer.Option("--skip-damaged", help="Leave out versions whose files are damaged.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Save the database and the model files in one file. Play and serving go on meanwhile."""
    from common.store.model_files import ModelFiles
    from pasp.local import connected
    from pasp.local.signals import interruptible
    from pasp.upkeep.backing_up import back_up

    if target.is_dir():
        target /= f"pasp-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.zip"
    if target.exists():
        raise PaspError(f"{target} exists, and a backup replaces nothing. Give a new name.")
    if not target.parent.is_dir():
        raise PaspError(f"There is no folder {target.parent}. Make it, or give another path.")
    # Unmigrated, so that a backup before an upgrade is one that the old pasp can restore.
    with interruptible(), connected(migrating=False) as (config, engine):
        manifest = back_up(engine, ModelFiles(config), target, skip_damaged=skip_damaged)
    _show("Saved", target, manifest, as_json)


def restore(
    source: Annotated[Path, typer.Argument(metavar="FILE", help="Written by `pasp backup`.")],
    check: Annotated[
        bool, typer.Option("--check", help="Only verify the file, which needs no database.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Fill an empty home from a backup: all of it, or nothing."""
    from common.readers.policy_file import remember_policy
    from common.store.model_files import ModelFiles
    from common.store.policies import current_policy
    from pasp.commands.actor import command_actor
    from pasp.local import connected
    from pasp.local.signals import interruptible
    from pasp.upkeep.archive import verified
    from pasp.upkeep.restoring import restore_backup

    with interruptible(), verified(source) as found:
        if not check:
            with connected(migrating=False) as (config, engine):
                restore_backup(engine, ModelFiles(config), found, command_actor())
                with engine.connect() as db:
                    if policy := current_policy(db):
                        remember_policy(policy)
            log.info(
                "Settings are not in a backup: bring config.toml and the PASP_* variables along. "
                "Repeat any `pasp forget` that was run since it was taken."
            )
    _show("Verified" if check else "Restored", source, found.manifest, as_json)


def _show(done: str, path: Path, manifest: "Manifest", as_json: bool) -> None:
    import msgspec

    summary = manifest.summary()
    if as_json:
        typer.echo(msgspec.json.encode({"file": str(path), "bytes": path.stat().st_size} | summary))
    else:
        typer.echo(
            f"{done} {path}: {summary['rows']:,} rows and {summary['models']} models, "
            f"as of {manifest.taken_at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC."
        )
