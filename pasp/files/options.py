"""Command-line options shared by every command that reads a user's file."""

from pathlib import Path
from typing import Annotated

import typer

from common.domain.policy import label_key
from common.errors import PaspError
from common.readers.options import ReadOptions


def _column(part: str) -> typer.models.OptionInfo:
    help_ = f"The column that holds the {part}; its number if there is no header."
    return typer.Option(f"--{part}-column", metavar="NAME", help=help_)


Data = Annotated[
    list[Path] | None, typer.Option("--data", help="Labelled text to train on. Repeatable.")
]
Evaluation = Annotated[
    list[Path] | None, typer.Option("--eval", help="Labelled text to report on. Repeatable.")
]
TextColumn = Annotated[str | None, _column("text")]
LabelColumn = Annotated[str | None, _column("label")]
ContextColumn = Annotated[str | None, _column("context")]
LabelMap = Annotated[
    list[str] | None,
    typer.Option(
        "--label-map", metavar="LABEL=CATEGORY", help="Reads a label as a category. Repeatable."
    ),
]
Label = Annotated[
    str | None,
    typer.Option("--label", metavar="CATEGORY", help="The category of a file without labels."),
]
Sheet = Annotated[
    str | None, typer.Option("--sheet", metavar="NAME", help="The sheet of a workbook to read.")
]
Encoding = Annotated[
    str | None,
    typer.Option("--encoding", metavar="NAME", help="For a file not in UTF-8, GB18030 or UTF-16."),
]


def read_options(
    text_column: str | None = None,
    label_column: str | None = None,
    context_column: str | None = None,
    label_map: list[str] | None = None,
    label: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> ReadOptions:
    if label is not None and (label_column is not None or label_map):
        raise PaspError("--label is for files without labels. Drop --label-column and --label-map.")
    mapping = _parse_label_map(label_map or [])
    return ReadOptions(text_column, label_column, context_column, mapping, label, sheet, encoding)


def _parse_label_map(values: list[str]) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for value in values:
        for pair in value.replace("，", ",").split(",") if value.count("=") > 1 else [value]:
            spelling, _, category = (part.strip() for part in pair.rpartition("="))
            if not spelling or not category:
                raise PaspError(f"--label-map {pair!r} lacks a side. Write it as LABEL=CATEGORY.")
            if mapping.setdefault(label_key(spelling), category) != category:
                raise PaspError(f"--label-map gives {spelling!r} two categories. Keep one.")
    return mapping
