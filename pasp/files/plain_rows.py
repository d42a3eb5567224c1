"""A short table as CSV, XLSX or JSON Lines, in which no text becomes a formula."""

import csv
import io
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import xlsxwriter

from common.errors import PaspError
from pasp.files.writers import defused, write_cells

COLUMN_WIDTH = 50

Rows = Sequence[Sequence[Any]]


def check_output(output: Path, endings: Sequence[str] = (".csv", ".xlsx", ".jsonl")) -> None:
    if output.suffix.lower() not in endings:
        raise PaspError(f"Cannot tell a format from {output}. End it in {' or '.join(endings)}.")
    if not output.parent.is_dir():
        raise PaspError(f"Cannot write {output}. Name a file in a folder that exists.")
    if output.exists():
        raise PaspError(f"{output} exists, and may hold someone's edits. Give another name.")


def write_rows(output: Path | None, header: Sequence[str], rows: Rows) -> None:
    """Without an `output`, JSON Lines go to standard output."""
    if output:
        check_output(output)
    if output is None or output.suffix.lower() == ".jsonl":
        objects = [dict(zip(header, row, strict=True)) for row in rows]
        content = msgspec.json.Encoder().encode_lines(objects)
    elif output.suffix.lower() == ".csv":
        content = _as_csv([header, *rows])
    else:
        content = _as_xlsx([header, *rows], str(output))
    if output is None:
        sys.stdout.buffer.write(content)
        return
    partial = output.with_name(f".{output.name}.partial")
    partial.write_bytes(content)
    partial.replace(output)


def _as_csv(rows: Rows) -> bytes:
    text = io.StringIO(newline="")
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(defused, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _as_xlsx(rows: Rows, name: str) -> bytes:
    """Lines wrap, since people are to read the texts with their layout."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        wrapped = workbook.add_format({"text_wrap": True, "valign": "top"})
        for at, column in enumerate(zip(*rows, strict=True)):
            widest = max(len(str(cell)) for cell in column)
            sheet.set_column(at, at, min(COLUMN_WIDTH, 2 * widest + 2), wrapped)
        for at, cells in enumerate(rows):
            write_cells(sheet, at, list(cells), name, at + 1)
    return content.getvalue()
