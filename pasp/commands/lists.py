"""`pasp lists`"""

from pathlib import Path
from typing import Annotated

import typer

from common.errors import PaspError
from common.readers.options import ReadOptions
from pasp.commands.actor import command_actor
from pasp.files import options

lists = typer.Typer(help="Allow or deny phrases; the API follows at once.", no_args_is_help=True)

Phrases = Annotated[list[str] | None, typer.Argument(metavar="[PHRASE]...")]
File = Annotated[Path | None, typer.Option(help="A word list: lines, separated words or a table.")]
WordColumn = Annotated[
    str | None,
    typer.Option(
        "--text-column", metavar="NAME", help="The column of words: its name, its number or all."
    ),
]


@lists.command()
def allow(
    phrases: Phrases = None,
    file: File = None,
    text_column: WordColumn = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Clear these phrases, and nothing else, wherever they stand."""
    given = _gather(phrases, file, text_column, sheet, encoding)
    _add(given, None)
    typer.echo(f"Allowed: {len(given):,}.")


@lists.command()
def deny(
    category: Annotated[str, typer.Option(help="The label that a hit gets.")],
    phrases: Phrases = None,
    file: File = None,
    text_column: WordColumn = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Block texts that hold one of these phrases as whole words."""
    given = _gather(phrases, file, text_column, sheet, encoding)
    typer.echo(f"Denied as {_add(given, category)}: {len(given):,}.")


@lists.command()
def remove(
    phrases: Phrases = None,
    file: File = None,
    text_column: WordColumn = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Take phrases off both lists."""
    from common.store.word_lists import unlist_phrases
    from pasp.local import connected

    given = _gather(phrases, file, text_column, sheet, encoding)
    with connected() as (_, engine), engine.begin() as db:
        removed = unlist_phrases(db, command_actor(), given)
    if not removed:
        raise PaspError("Neither list has such a phrase. See `pasp lists show`.")
    typer.echo(f"Removed: {removed:,}.")


@lists.command()
def show() -> None:
    """Print both lists as JSON."""
    import msgspec

    from common.store.word_lists import load_lists
    from pasp.local import connected

    with connected() as (_, engine), engine.connect() as db:
        typer.echo(msgspec.json.format(msgspec.json.encode(load_lists(db))))


def _gather(
    phrases: list[str] | None,
    file: Path | None,
    column: str | None,
    sheet: str | None,
    encoding: str | None,
) -> list[str]:
    from common.readers.word_lists import read_phrases, usable_phrases

    read = read_phrases(file, ReadOptions(column, sheet=sheet, encoding=encoding)) if file else []
    return usable_phrases([*(phrases or []), *read])


def _add(phrases: list[str], category: str | None) -> str | None:
    from common.readers.word_lists import denied_label
    from common.store.policies import policy_in_force
    from common.store.word_lists import list_phrases
    from pasp.local import connected

    with connected() as (_, engine), engine.begin() as db:
        label = None if category is None else denied_label(policy_in_force(db), category)
        list_phrases(db, command_actor(), phrases, label)
    return label
