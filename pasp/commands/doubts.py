"""`pasp doubts`"""

import logging
from dataclasses import astuple, fields
from pathlib import Path
from typing import Annotated

import typer

from common.errors import PaspError

log = logging.getLogger(__name__)

SHOWN_CHARS = 80


def doubts(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a row.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A new .csv, .xlsx or .jsonl file.")
    ] = None,
) -> None:
    """List your training rows whose labels look wrong."""
    from common.store.doubts import DoubtedRow, doubted_rows
    from common.store.sources import has_user_rows
    from pasp.files.plain_rows import check_output, write_rows
    from pasp.local import connected
    from services.learner.label_checks import check_next_rows

    if as_json and output:
        raise PaspError("--json prints, and --output writes a file. Give only one of them.")
    if output:
        check_output(output)
    with connected() as (_, engine), engine.connect() as db:
        if not has_user_rows(db, "train"):
            raise PaspError("There are no training rows of yours to check. See `pasp import`.")
        while check_next_rows(db):
            db.commit()
        rows = doubted_rows(db)
    if as_json or output:
        write_rows(output, [field.name for field in fields(DoubtedRow)], list(map(astuple, rows)))
    else:
        for row in rows:
            said = f"{row.confidence:4.0%}  {row.label} -> {row.predicted}"
            typer.echo(f"{said:32}  {_one_line(row.file)}  {_one_line(row.text)}")
    if rows:
        log.info(
            "Rows in doubt, which self-play leaves out: %d. Correct any wrong label in its file, "
            "then run `pasp import FILE --relabel`.",
            len(rows),
        )
    else:
        log.info("No label is in doubt.")


def _one_line(text: str) -> str:
    """Control characters would let a text steer the terminal."""
    shown = "".join(char if char.isprintable() else " " for char in text[:SHOWN_CHARS])
    return shown + "…" * (len(text) > SHOWN_CHARS)
