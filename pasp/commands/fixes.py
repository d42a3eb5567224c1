"""`pasp fixes`"""

import logging
from collections.abc import Sequence
from typing import Annotated

import typer

from common.domain.fix import Fix, FixState
from common.errors import PaspError
from pasp.commands.actor import command_actor

log = logging.getLogger(__name__)

fixes = typer.Typer(help="List, approve and undo fixes.", no_args_is_help=True)

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object a fix.")]
Id = Annotated[int, typer.Argument(metavar="ID", help="From `pasp fixes list`.")]
Ids = Annotated[list[int], typer.Argument(metavar="ID...", help="From `pasp fixes list`.")]


@fixes.command("list")
def list_(
    state: Annotated[FixState | None, typer.Option(help="Only those in this state.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10**6, help="How far back to go.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List fixes, newest first."""
    from common.store.fixes import newest_fixes
    from pasp.local import connected

    with connected() as (_, engine), engine.connect() as db:
        found = newest_fixes(db, [state] if state else list(FixState), limit)
    print_fixes(found, as_json, in_full=False)
    if not found:
        log.info("There is no %sfix. Give one with `pasp fix`.", f"{state} " if state else "")


@fixes.command()
def show(fix_id: Id, as_json: AsJson = False) -> None:
    """Show a fix, with its figures before and after."""
    from common.store.fixes import existing_fix
    from pasp.local import connected

    with connected() as (_, engine), engine.connect() as db:
        print_fixes([existing_fix(db, fix_id)], as_json, in_full=True)


@fixes.command()
def approve(ids: Ids) -> None:
    """Let the loop train on feedback that is waiting."""
    from common.store.fixes import approve_fix
    from pasp.local import connected

    with connected() as (_, engine), engine.begin() as db:
        approved = [approve_fix(db, fix_id, command_actor()) for fix_id in dict.fromkeys(ids)]
    print_fixes(approved, False, in_full=False)


@fixes.command()
def reject(ids: Ids) -> None:
    """Turn down feedback that is waiting."""
    from common.store.fixes import reject_fix
    from pasp.local import connected

    with connected() as (_, engine), engine.begin() as db:
        rejected = [reject_fix(db, fix_id, command_actor()) for fix_id in dict.fromkeys(ids)]
    print_fixes(rejected, False, in_full=False)


@fixes.command()
def undo(
    fix_id: Id,
    keep_champion: Annotated[
        bool, typer.Option("--keep-champion", help="Only unpin it and stop training on it.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Even if more is taken back with it.")] = False,
) -> None:
    """Take a fix back, and serve the last champion that never learnt from it."""
    from common.store.fix_undoing import undo_fix
    from common.store.model_files import ModelFiles
    from pasp.local import connected

    with connected() as (config, engine), engine.begin() as db:
        files = ModelFiles(config)
        done = undo_fix(db, files, fix_id, command_actor(), keep_champion=keep_champion)
        cost = f"champions: {done.champions}; other fixes, until shipped again: {done.other_fixes}"
        if (done.champions > 1 or done.other_fixes) and not yes:
            raise PaspError(
                f"Undoing fix {fix_id} would serve version {done.version_id} and take more back "
                f"({cost}). Add --yes, or --keep-champion to leave what was learnt."
            )
    served = f"Version {done.version_id} is the champion again ({cost})."
    typer.echo(f"Fix {fix_id} is undone. {served if done.version_id else 'The champion stays.'}")


def print_fixes(found: Sequence[Fix], as_json: bool, *, in_full: bool) -> None:
    import msgspec

    from pasp.reporting.fixes import fix_line, fix_report

    for at, fix in enumerate(found):
        if as_json:
            typer.echo(msgspec.json.encode(fix))
        else:
            typer.echo("\n" * bool(at) + fix_report(fix) if in_full else fix_line(fix))
