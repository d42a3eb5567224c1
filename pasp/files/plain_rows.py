"""A short table of texts as CSV or XLSX, in which none becomes a formula."""

import csv
import io
from collections.abc import Sequence

import xlsxwriter

from pasp.files.writers import _defused, _write_cells

COLUMN_WIDTH = 50


def as_csv(rows: Sequence[Sequence[str]]) -> bytes:
    text = io.StringIO(newline="")
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(_defused, cells) for cells in rows)
    return text.getvalue().encode("utf-8-sig")


def as_xlsx(rows: Sequence[Sequence[str]], name: str) -> bytes:
    """Lines wrap, since people are to read the texts with their layout."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        wrapped = workbook.add_format({"text_wrap": True, "valign": "top"})
        for at, column in enumerate(zip(*rows, strict=True)):
            sheet.set_column(at, at, min(COLUMN_WIDTH, 2 + max(map(len, column))), wrapped)
        for at, cells in enumerate(rows):
            _write_cells(sheet, at, list(cells), name, at + 1)
    return content.getvalue()
