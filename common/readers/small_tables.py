"""A file held in memory as rows of strings, for readers that find their own columns."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from common.readers.decoding import decoded
from common.readers.delimited import FENCE, delimited_cells
from common.readers.examples import storable
from common.readers.json_rows import JSON_SUFFIXES, json_records, looks_like_json
from common.readers.options import ReadOptions
from common.readers.records import MAX_COLUMNS, Cells, Records, too_many_columns
from common.readers.table import is_workbook, open_seekable

log = logging.getLogger(__name__)

# A header is looked for among this many rows that are not blank.
TITLE_ROWS = 6
# "sep=;" is Excel's hint at the delimiter.
_WRAPPER = re.compile(f"sep=.?$|{FENCE.pattern}")


@dataclass(frozen=True, slots=True)
class Line:
    number: int
    cells: list[str]

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


def read_lines(path: Path, options: ReadOptions) -> list[Line]:
    """Every row that holds something, with its cells trimmed. JSON's keys come first."""
    with open_seekable(path) as file:
        lines = (Line(at, list(map(_clean, row))) for at, row in _cells(file, path, options))
        return [line for line in lines if any(line.cells) and not _WRAPPER.match(line.cells[0])]


def split_header(
    lines: list[Line], name: str, is_header: Callable[[int, list[str]], bool]
) -> tuple[list[str], list[Line]]:
    """The headings, which are none without a header, and the rows below them."""
    for index, line in enumerate(lines[:TITLE_ROWS]):
        if is_header(index, line.cells):
            if index:
                log.info("%s: what is above the header on line %d is left out.", name, line.number)
            return line.cells, lines[index + 1 :]
    return [], lines


def _cells(file: BinaryIO, path: Path, options: ReadOptions) -> Cells:
    name, suffix = str(path), path.suffix.lower()
    if is_workbook(file, name, suffix):
        from common.readers.workbooks import workbook_cells

        yield from workbook_cells(file, name, options)[1]
        return
    with decoded(file, name, options.encoding) as stream:
        if suffix in JSON_SUFFIXES or looks_like_json(stream):
            yield from _under_keys(json_records(stream, name, suffix), name)
        else:
            yield from delimited_cells(stream, name, suffix)


def _under_keys(records: Records, name: str) -> Cells:
    rows = list(records.rows)
    keys: dict[str, Any] = {}
    for at, fields in rows:
        keys.update(fields)
        if len(keys) > MAX_COLUMNS:
            raise too_many_columns(name, at)
    yield 1, list(keys)
    yield from ((at, [fields.get(key) for key in keys]) for at, fields in rows)


def _clean(cell: object) -> str:
    if isinstance(cell, list):
        return "\n".join(map(_clean, cell))
    # Lists are often joined from files that each begin with a byte-order mark.
    return "" if cell is None else storable(str(cell)).replace("\ufeff", "").strip()
