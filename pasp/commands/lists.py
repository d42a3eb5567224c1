"""`pasp lists`"""

import logging
from pathlib import Path
from typing import Annotated

import typer

from common.errors import PaspError
from common.readers.options import ReadOptions
from pasp.files import options

log = logging.getLogger(__name__)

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
    from common.store.word_lists import add_phrases
    from pasp.local import connected

    given = _gather(phrases, file, ReadOptions(text_column, sheet=sheet, encoding=encoding))
    with connected() as (_, engine), engine.begin() as db:
        add_phrases(db, "allow", given, None)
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
    from common.readers.policy_file import default_policy
    from common.store.policies import current_policy
    from common.store.word_lists import add_phrases
    from pasp.local import connected

    given = _gather(phrases, file, ReadOptions(text_column, sheet=sheet, encoding=encoding))
    with connected() as (_, engine), engine.begin() as db:
        policy = current_policy(db) or default_policy()
        label, known = policy.resolve(category), policy.labels[1:]
        if label not in known:
            raise PaspError(f"{category!r} is no violation. Choose from: {', '.join(known)}.")
        add_phrases(db, "deny", given, label)
    typer.echo(f"Denied as {label}: {len(given):,}.")


@lists.command()
def remove(
    phrases: Phrases = None,
    file: File = None,
    text_column: WordColumn = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Take phrases off both lists."""
    from common.store.word_lists import remove_phrases
    from pasp.local import connected

    given = _gather(phrases, file, ReadOptions(text_column, sheet=sheet, encoding=encoding))
    with connected() as (_, engine), engine.begin() as db:
        removed = remove_phrases(db, given)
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


def _gather(phrases: list[str] | None, file: Path | None, reading: ReadOptions) -> list[str]:
    from common.readers.examples import storable
    from common.readers.word_lists import MAX_PHRASE_CHARS, read_phrases
    from common.views.pinyin import has_content

    read = read_phrases(file, reading) if file else []
    given = dict.fromkeys(storable(phrase).strip() for phrase in [*(phrases or []), *read])
    if any(len(phrase) > MAX_PHRASE_CHARS for phrase in given):
        raise PaspError(f"A phrase is over {MAX_PHRASE_CHARS} characters. Put one on each line.")
    usable = [phrase for phrase in given if has_content(phrase)]
    if not usable:
        raise PaspError("There is no phrase with a letter, digit or emoji. Give some, or --file.")
    if len(usable) < len(given):
        log.warning("Skipped %d that are only punctuation.", len(given) - len(usable))
    return usable
