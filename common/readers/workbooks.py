"""XLSX workbooks."""

import datetime
import logging
import warnings
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any, BinaryIO

import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.utils.escape import unescape

from common.errors import PaspError
from common.readers.grids import HEAD_ROWS, Head, find_header, grid_records, is_blank
from common.readers.options import ReadOptions
from common.readers.records import (
    EXCEL_ROWS,
    MAX_COLUMNS,
    MAX_ROW_CHARS,
    Cells,
    Records,
    excerpt,
    row_too_long,
    too_many_columns,
)
from common.readers.workbook_limits import check_workbook

log = logging.getLogger(__name__)

# Excel keeps 15 digits of a number.
_LARGEST_EXACT = 10**15

# They concern styles and extensions, which are not read.
warnings.filterwarnings("ignore", module=r"openpyxl\.")


def workbook_records(file: BinaryIO, name: str, options: ReadOptions) -> Records:
    return grid_records(*workbook_cells(file, name, options), name, options)


def workbook_cells(file: BinaryIO, name: str, options: ReadOptions) -> tuple[Head, Cells]:
    """The first rows of the sheet to read, and all of its rows."""
    sheets = _chosen_sheets(file, name, options)
    heads = [list(islice(_cells(file, sheet, name), HEAD_ROWS)) for sheet in sheets]
    tables = [i for i, head in enumerate(heads) if find_header(head, options) is not None]
    candidates = tables or [i for i, head in enumerate(heads) if head] or [0]
    sheet, head = sheets[candidates[0]], heads[candidates[0]]
    if len(candidates) > 1:
        others = ", ".join(excerpt(sheets[index].title) for index in candidates[1:])
        log.warning("%s: reading sheet %r, not %s. Choose with --sheet.", name, sheet.title, others)
    # A sheet stores no empty cells at the end of a row, not even the header's.
    width = max((len(cells) for _, cells in head), default=1)
    head = [(line, cells + [""] * (width - len(cells))) for line, cells in head]
    # Only in a single column does an empty row count, as a blank text.
    rows = ((line, row) for line, row in _cells(file, sheet, name) if row or width == 1)
    return head, ((line, row + [""] * (width - len(row))) for line, row in rows)


def _load(file: BinaryIO, *, values: bool) -> Any:
    return openpyxl.load_workbook(file, read_only=True, data_only=values, keep_links=False)


def _chosen_sheets(file: BinaryIO, name: str, options: ReadOptions) -> list[Any]:
    try:
        check_workbook(file, name)
        sheets = _load(file, values=True).worksheets
    except PaspError:
        raise
    except Exception as error:  # openpyxl lets its parsers' own errors through
        raise _damaged(name) from error
    if options.sheet is None:
        chosen = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    else:
        chosen = [sheet for sheet in sheets if sheet.title.casefold() == options.sheet.casefold()]
    if not chosen:
        titles = ", ".join(excerpt(sheet.title) for sheet in sheets)
        raise PaspError(f"{name} has the sheets {titles}. Name one of them with --sheet.")
    return chosen


def _damaged(name: str) -> PaspError:
    return PaspError(f"{name} is damaged or is not an XLSX workbook. Save it again as XLSX or CSV.")


class _Formulas:
    """A second pass over a sheet, started only if a cell has no computed value.

    A spreadsheet takes a post such as "=加微信" for a formula, whose source is then the text.
    """

    def __init__(self, file: BinaryIO, title: str) -> None:
        self._file, self._title = file, title
        self._line = 0
        self._row: tuple[Any, ...] = ()

    @cached_property
    def _rows(self) -> Iterator[tuple[int, Any]]:
        sheet = _load(self._file, values=False)[self._title]
        sheet.reset_dimensions()
        return enumerate(sheet.iter_rows(values_only=True), 1)

    def source(self, line: int, column: int) -> Any:
        while self._line < line:
            self._line, self._row = next(self._rows)
        return self._row[column - 1]


def _cells(file: BinaryIO, sheet: Any, name: str) -> Cells:
    """Every row down to the last that holds something."""
    # Some programs record a wrong size, at which reading would stop.
    sheet.reset_dimensions()
    formulas = _Formulas(file, sheet.title)
    last = 0
    try:
        for line, row in enumerate(sheet.iter_rows(), 1):
            if line > EXCEL_ROWS:
                raise _damaged(name)
            # One formatted cell in the last column makes a row 16,384 wide.
            values = {c.column: _value(c, formulas) for c in row if c is not EMPTY_CELL}
            width = max((column for column, value in values.items() if value != ""), default=0)
            if width > MAX_COLUMNS:
                raise too_many_columns(name, line)
            cells = [values.get(column, "") for column in range(1, width + 1)]
            if sum(len(cell) for cell in cells if isinstance(cell, str)) > MAX_ROW_CHARS:
                raise row_too_long(name, line)
            if not is_blank(cells):
                yield from ((empty, []) for empty in range(last + 1, line))
                yield line, cells
                last = line
    except PaspError:
        raise
    except Exception as error:
        raise _damaged(name) from error


def _value(cell: Any, formulas: _Formulas) -> Any:
    value = cell.value
    if (value is None and cell.data_type == "n") or value == "#NAME?":
        value = formulas.source(cell.row, cell.column)
    if isinstance(value, str):
        return unescape(value)
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return str(value)
    # Some exporters store 888 as 888.0, and a phone number as 1.38E10.
    if isinstance(value, float) and value.is_integer() and abs(value) < _LARGEST_EXACT:
        return int(value)
    return value if isinstance(value, int | float) else ""
