"""`pasp forget`"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from common.domain.ids import MAX_ID
from common.errors import PaspError
from pasp.files import options

if TYPE_CHECKING:
    from pasp.upkeep.erasing import Erasure

MAX_RANGES = 20
OUT_OF_REACH = (
    "Out of reach: models' weights and vocabularies, word lists, backups, exports, reports and "
    "the files that you imported, what endpoints were sent, and Postgres's freed pages and log "
    "until they are written over."
)


def forget(
    texts: Annotated[
        list[str] | None, typer.Argument(metavar="[TEXT]...", help="The whole text of a post.")
    ] = None,
    ids: Annotated[
        list[int] | None,
        typer.Option("--id", min=1, max=MAX_ID, help="The id of a stored row. Repeatable."),
    ] = None,
    file: Annotated[
        Path | None, typer.Option("--file", help="Texts, in any format that `pasp import` reads.")
    ] = None,
    datasets: Annotated[
        list[str] | None,
        typer.Option("--dataset", metavar="NAME", help="Every text imported from this file name."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would go, and change nothing.")
    ] = False,
    allow: Annotated[
        bool, typer.Option("--allow-again", help="Let erased texts be stored again.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    text_column: options.TextColumn = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Erase posts for good, with all that was derived from them, and keep them from coming back."""
    import msgspec

    from common.readers.table import open_table
    from common.store.audit import record_change
    from common.store.forgotten import allow_again
    from pasp.commands.actor import command_actor
    from pasp.local import connected
    from pasp.upkeep.copies import Request
    from pasp.upkeep.erasing import erase, preview_erasure

    given = list(texts or [])
    if file:
        reading = options.read_options(text_column, sheet=sheet, encoding=encoding)
        with open_table(file, reading) as table:
            given += [row.text for row in table.rows()]
    if allow and (ids or datasets or dry_run or not given):
        raise PaspError("--allow-again needs a TEXT or --file, and takes no other selection.")
    if not (given or ids or datasets):
        raise PaspError("There is no text to forget. Give a TEXT, --id, --file or --dataset.")
    request = Request(given, ids or (), datasets or ())
    with connected() as (_, engine):
        if allow:
            with engine.begin() as db:
                allowed = allow_again(db, given)
                record_change(db, command_actor(), "forget.allow", texts=allowed)
            said = f"Erased texts that may be stored again: {allowed:,}."
            typer.echo(msgspec.json.encode({"allowed": allowed}) if as_json else said)
            return
        if dry_run:
            with engine.connect() as db:
                erasure = preview_erasure(db, request)
        else:
            erasure = erase(engine, request, command_actor())
    if as_json:
        result = msgspec.to_builtins(erasure) | {"dry_run": dry_run, "out_of_reach": OUT_OF_REACH}
        typer.echo(msgspec.json.encode(result))
    else:
        typer.echo("\n".join(_lines(erasure, dry_run)))


def _lines(erasure: "Erasure", dry_run: bool) -> Iterator[str]:
    if dry_run:
        yield "A dry run: nothing has changed. Without --dry-run:"
    yield f"Texts erased and barred from coming back: {erasure.texts:,}."
    if erasure.unknown_texts:
        yield f"Of them, in no stored row: {erasure.unknown_texts:,}. Only a whole text matches."
    counts = ", ".join(f"{table} {count:,}" for table, count in erasure.deleted.items())
    yield f"Rows deleted: {counts or 'none'}."
    if erasure.blanked_attempts:
        yield f"Padded rewrites whose text is blanked: {erasure.blanked_attempts:,}."
    if erasure.restarted_evaluations:
        yield f"Evaluations that start again: {len(erasure.restarted_evaluations)}."
    for table, ids in erasure.quoting.items():
        yield f"Longer texts that contain one, and stay: {table} {_ranges(ids)}."
    yield f"Versions that may have learnt from them: {_ranges([v.id for v in erasure.versions])}."
    if erasure.versions:
        with_files = _ranges([version.id for version in erasure.versions if version.has_files])
        serving = " The champion is one." if erasure.champion_learnt else ""
        yield (
            f"Those that still have files: {with_files}.{serving} "
            "Any version trained from them keeps what they learnt; "
            "`pasp retrain` starts a lineage that does not."
        )
    yield OUT_OF_REACH


def _ranges(ids: Sequence[int]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(ids), lambda at: at[1] - at[0])]
    named = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:MAX_RANGES]]
    return ", ".join(named + ["and more (see --json)"] * (len(runs) > MAX_RANGES)) or "none"
