"""`pasp moderate`"""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from common.domain.example import MAX_CONTEXT_CHARS, MAX_TEXT_CHARS
from common.domain.verdict import Item, Verdict
from common.errors import PaspError
from pasp.commands.serve import ModelFolder
from pasp.files import options

if TYPE_CHECKING:
    from common.decision.moderator import Moderator

log = logging.getLogger(__name__)

NO_MODEL = "There is no trained model yet. Run `pasp run`, or give an export with --model."


def moderate(
    text: Annotated[str | None, typer.Argument(help="One text to judge.")] = None,
    file: Annotated[Path | None, typer.Option(help="Judge every row of this file.")] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Write a file's results as .jsonl, .csv or .xlsx."),
    ] = None,
    context: Annotated[str, typer.Option(help="A title or earlier turns, for TEXT.")] = "",
    model: ModelFolder = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print TEXT's verdict as JSON, as a file's always are.")
    ] = False,
    text_column: options.TextColumn = None,
    context_column: options.ContextColumn = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Judge a text or a file."""
    import msgspec

    if (text is None) == (file is None):
        raise PaspError("Give either a text or --file.")
    if (file and context) or (output and not file):
        raise PaspError("--context goes with a text, and --output with --file.")
    if file:
        from pasp.files.moderating import moderate_file

        file.stat()  # a mistyped name should not have to wait for the model
        reading = options.read_options(
            text_column, None, context_column, None, None, sheet, encoding
        )
        actions = moderate_file(file, output, _moderator(model).moderate, reading)
        counts = ", ".join(f"{actions[a]:,} {a}" for a in ("pass", "review", "block"))
        log.info("Judged %s rows: %s.", f"{actions.total():,}", counts)
        return
    item = Item(_argument(text or "", MAX_TEXT_CHARS), _argument(context, MAX_CONTEXT_CHARS))
    (verdict,) = _moderator(model).moderate([item])
    typer.echo(msgspec.json.encode(verdict) if as_json else _describe(verdict))


def _argument(text: str, max_chars: int) -> str:
    if len(text) > max_chars:
        raise PaspError(f"{len(text):,} characters are over the limit of {max_chars:,}. Split it.")
    try:
        return os.fsencode(text).decode()
    except UnicodeDecodeError as error:
        raise PaspError(
            "The text is not UTF-8. Switch the terminal to it, or use --file."
        ) from error


def _moderator(folder: Path | None) -> "Moderator":
    from common.config import load_config
    from services.defender.release import open_release

    if folder:
        return open_release(load_config(), folder)

    from sqlalchemy.exc import OperationalError

    from pasp.local import connected
    from services.defender.champion_cache import ChampionCache

    cache = ChampionCache(load_config())
    try:
        with connected() as (_, engine):
            moderator = cache.current(engine)
    except OperationalError:
        if (moderator := cache.cached()) is None:
            raise
        log.warning("Postgres is away, so the cached release %s answers.", moderator.model_name)
    if moderator is None:
        raise PaspError(NO_MODEL)
    return moderator


def _describe(verdict: Verdict) -> str:
    ranked = sorted(verdict.scores.items(), key=lambda score: -score[1])
    lines = [f"{verdict.action}: {verdict.label} ({verdict.label_name})"]
    for place, spans in (("text", verdict.evidence), ("context", verdict.context_evidence)):
        lines += [f"  {place} {e.start}-{e.end}: {e.text!r} → {e.reading}" for e in spans]
    if verdict.intent:
        lines.append(f"  intent: {verdict.intent}")
    lines.append("  scores: " + ", ".join(f"{label} {score:.3f}" for label, score in ranked))
    return "\n".join([*lines, f"  model {verdict.model}, policy {verdict.policy}"])
