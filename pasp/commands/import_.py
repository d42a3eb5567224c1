"""`pasp import`"""

import logging
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from common.domain.example import Example
from pasp.files import options

log = logging.getLogger(__name__)


class Split(StrEnum):
    TRAIN = "train"
    EVAL = "eval"


def import_(
    files: Annotated[list[Path], typer.Argument(help="CSV, TSV, XLSX, JSON, JSON Lines or text.")],
    split: Annotated[Split, typer.Option(help="Eval rows only produce reports.")] = Split.TRAIN,
    policy_file: Annotated[
        Path | None, typer.Option("--policy", help="A policy file to put in force.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the files and store nothing.")
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the report, or a dry run's rows, as JSON.")
    ] = False,
    relabel: Annotated[
        bool, typer.Option("--relabel", help="These labels replace those stored for a text.")
    ] = False,
    text_column: options.TextColumn = None,
    label_column: options.LabelColumn = None,
    context_column: options.ContextColumn = None,
    label_map: options.LabelMap = None,
    label: options.Label = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Load labelled text: all of it, or nothing if a row is bad."""
    import msgspec

    from common.readers.examples import read_examples, storable
    from common.readers.policy_file import (
        default_policy,
        load_policy,
        remember_policy,
        remembered_policy,
    )

    reading = options.read_options(
        text_column, label_column, context_column, label_map, label, sheet, encoding
    )
    given = load_policy(policy_file) if policy_file else None
    if dry_run:
        policy = given or remembered_policy() or default_policy()
        _show([row for path in files for row in read_examples(path, policy, reading)], as_json)
        return

    from common.store.audit import record_change
    from common.store.importing import Batch, import_examples
    from common.store.policies import change_policy, current_policy
    from pasp.commands.actor import command_actor
    from pasp.local import connected

    for path in files:
        path.stat()  # a mistyped name should not have to wait for Postgres
    with connected() as (_, engine), engine.begin() as db:
        policy = given or current_policy(db) or default_policy()
        batches = [
            Batch(path.name, split.value, read_examples(path, policy, reading)) for path in files
        ]
        if given:
            change_policy(db, command_actor(), given)
        report = import_examples(db, batches, relabel)
        record_change(
            db,
            command_actor(),
            "import",
            files=[storable(path.name) for path in files],
            split=split.value,
            added=report.added,
            known=report.known,
            relabelled=report.relabelled,
        )
    if given:
        remember_policy(given)
    summary, *notices = report.notices()
    for notice in notices:
        log.warning("%s", notice)
    typer.echo(msgspec.json.encode(asdict(report)) if as_json else summary)


def _show(examples: Sequence[Example], as_json: bool) -> None:
    import msgspec

    if as_json:
        rows = [
            {"text": row.text, "label": row.label}
            | ({"context": row.context} if row.context else {})
            for row in examples
        ]
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(rows))
        return
    typer.echo(f"Read {len(examples):,} rows and stored none.")
    for label, count in Counter(row.label for row in examples).most_common():
        typer.echo(f"{count:>9,}  {label}")
