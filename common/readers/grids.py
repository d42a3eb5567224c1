"""A grid of cells, from CSV or a sheet, into records under its header."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from common.errors import PaspError
from common.readers.columns import find_columns, missing_column
from common.readers.options import ReadOptions
from common.readers.records import MAX_COLUMNS, BadRow, Cells, Records, excerpt, too_many_columns

log = logging.getLogger(__name__)

# How far down a header is looked for.
HEAD_ROWS = 30

Head = Sequence[tuple[int, list[Any]]]


def is_blank(cells: Iterable[Any]) -> bool:
    return not any(cell != "" and not str(cell).isspace() for cell in cells)


def headings(cells: list[Any]) -> list[str]:
    return [str(cell).strip() for cell in cells]


def filled(cells: list[Any]) -> int:
    return sum(map(bool, headings(cells)))


def find_header(head: Head, options: ReadOptions) -> int | None:
    """The index of the row that names a text column. Rows above it are a title."""
    candidates = []
    for index, (_, cells) in enumerate(head):
        names = headings(cells[:MAX_COLUMNS])
        columns = find_columns(names, options)
        if columns.text and columns.label:
            return index
        if not columns.text:
            continue
        # Further down, it may be data that happens to read "text".
        set_apart = index < 2 or _ends_a_title(head[index - 1][1])
        wordy = filled(cells) > 1 and not any(name.isdecimal() for name in names)
        if options.text_column or index == 0 or wordy or (set_apart and filled(cells) == 1):
            candidates.append(index)
    return max(candidates, key=lambda index: filled(head[index][1]), default=None)


def _ends_a_title(cells: list[Any]) -> bool:
    return is_blank(cells) or str(cells[0]).startswith("# ")


def grid_records(head: Head, cells: Cells, name: str, options: ReadOptions) -> Records:
    """`cells` is the whole grid, and `head` its first rows."""
    index = find_header(head, options)
    if index is None or is_numbered(options):
        header = _numbered_header(head, name, options)
    else:
        line, row = head[index]
        header = _keyed(headings(row), name, line, options)
        if not all(is_blank(above) for _, above in head[:index]):
            log.info("%s: the header is on line %d; what is above it is left out.", name, line)
        for number, _ in cells:
            if number == line:
                break
    return Records(_rows(cells, header, name), header)


def is_numbered(options: ReadOptions) -> bool:
    return (options.text_column or "").isdecimal()


def _numbered_header(head: Head, name: str, options: ReadOptions) -> dict[str, str]:
    if is_numbered(options):
        line, widest = max(head, key=lambda row: len(row[1]), default=(1, []))
        if len(widest) > MAX_COLUMNS:
            raise too_many_columns(name, line)
        return {str(number): str(number) for number in range(1, len(widest) + 1)}
    if options.text_column is None and all(is_blank(cells[1:]) for _, cells in head):
        log.info(
            "%s has no known header in its first %d rows, so every row is read as a text.",
            name,
            HEAD_ROWS,
        )
        return {"text": "text"}
    raise missing_header(head, name, options)


def missing_header(head: Head, name: str, options: ReadOptions) -> PaspError:
    line, widest = max(head, key=lambda row: filled(row[1]), default=(1, []))
    if len(widest) > MAX_COLUMNS:
        return too_many_columns(name, line)
    missing = missing_column(f"{name}, line {line}", "text", options.text_column, headings(widest))
    return PaspError(f"{missing} A header must be within the first {HEAD_ROWS} rows.")


def _keyed(names: list[str], name: str, line: int, options: ReadOptions) -> dict[str, str]:
    if len(names) > MAX_COLUMNS:
        raise too_many_columns(name, line)
    columns = find_columns(names, options)
    for used in columns.text[:1] + columns.label[:1] + columns.context[:1]:
        if names.count(used) > 1:
            raise PaspError(f"{name} has two columns named {excerpt(used)}. Rename one.")
    header: dict[str, str] = {}
    for number, heading in enumerate(names, 1):
        key = heading
        while not key or key in header or (key != heading and key in names):
            key = f"{key or 'column'}_{number}"
        header[key] = heading
    return header


def _rows(cells: Cells, header: dict[str, str], name: str) -> Iterator[tuple[int, dict[str, Any]]]:
    keys, width = list(header), len(header)
    for line, row in cells:
        # In a single column, an empty row is a blank text.
        if width > 1 and is_blank(row):
            continue
        if len(row) > width and not is_blank(row[width:]):
            raise BadRow(
                name,
                line,
                f"the row has {len(row)} cells but the header has {width}. Give every column a "
                "heading, and put quotation marks around a text that holds the separator.",
            )
        yield line, dict(zip(keys, row, strict=False))
