"""CSV, TSV and plain lines."""

import csv
import logging
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import TextIO

from common.readers.columns import find_columns
from common.readers.decoding import numbered_lines, rewind
from common.readers.grids import (
    HEAD_ROWS,
    Head,
    filled,
    find_header,
    grid_records,
    headings,
    is_blank,
    is_numbered,
    missing_header,
)
from common.readers.options import ReadOptions
from common.readers.records import MAX_COLUMNS, MAX_ROW_CHARS, BadRow, Cells, Records, row_too_long

log = logging.getLogger(__name__)

TABLE_SUFFIXES = (".csv", ".tsv", ".tab")
_DELIMITERS = "\t,;|"
# Around a table that was copied from a chat.
FENCE = re.compile(r"```\w*\s*$")

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_CHARS))


def delimited_records(stream: TextIO, name: str, suffix: str, options: ReadOptions) -> Records:
    first = list(islice(_unfenced_lines(stream, name), HEAD_ROWS))
    rewind(stream)
    lines = _unfenced_lines(stream, name)
    heads = {delimiter: _preview(first, delimiter) for delimiter in _DELIMITERS}
    declared = suffix in TABLE_SUFFIXES

    found = [
        (delimiter, index)
        for delimiter, head in heads.items()
        if (index := find_header(head, options)) is not None
        and (declared or _is_table(head, index, delimiter, options))
    ]
    if found:
        delimiter, index = max(found, key=lambda pair: len(heads[pair[0]][pair[1]][1]))
        head = heads[delimiter]
        if len(head[index][1]) > 1:
            padded = f"{delimiter} " in first[index][1]
            # A title is free text, so its quotation marks need not pair up.
            cells = _cells(islice(lines, index, None), name, delimiter, padded)
        else:
            log.info("%s: line %d is read as a heading.", name, head[index][0])
            cells = _single_column(lines, name) if declared else _whole(lines)
        return grid_records(head, cells, name, options)

    if not declared and options.text_column is None:
        return _plain_lines(numbered_lines(stream, name))
    delimiter = max(_DELIMITERS, key=lambda d: sum(len(cells) > 1 for _, cells in heads[d]))
    head = [row for row in heads[delimiter] if not is_blank(row[1])]
    if is_numbered(options):
        return grid_records(head, _cells(lines, name, delimiter, False), name, options)
    if options.text_column is None and 2 * sum(filled(c) > 1 for _, c in head) <= len(head):
        return grid_records([], _single_column(lines, name), name, options)
    raise missing_header(head, name, options)


def delimited_cells(stream: TextIO, name: str, suffix: str) -> Cells:
    """Every row, header or not, split at the delimiter that most of the first lines have."""
    filled_lines = (line for _, line in numbered_lines(stream, name) if line.strip())
    first = list(islice(filled_lines, HEAD_ROWS))
    rewind(stream)
    lines = numbered_lines(stream, name)
    counts = {d: sum(d in line for line in first) for d in _DELIMITERS + "，；"}
    delimiter = max(counts, key=counts.__getitem__)
    if 2 * counts[delimiter] > len(first):
        return _cells(lines, name, delimiter, any(f'{delimiter} "' in line for line in first))
    return _single_column(lines, name) if suffix in TABLE_SUFFIXES else _whole(lines)


def _unfenced_lines(stream: TextIO, name: str) -> Iterator[tuple[int, str]]:
    """Without a fence that opens and closes the file. One inside it is part of a text."""
    lines = numbered_lines(stream, name)
    opening = list(islice(lines, 1))
    if not (opening and FENCE.match(opening[0][1])):
        yield from chain(opening, lines)
        return
    # A fence and the blank lines below it, until more text shows that it is not the last.
    closing: list[tuple[int, str]] = []
    for number, line in lines:
        if line.strip():
            yield from closing
            closing = []
        if closing or FENCE.match(line):
            closing.append((number, line))
        else:
            yield number, line


def _plain_lines(lines: Iterator[tuple[int, str]]) -> Records:
    rows = ((number, {"text": line.rstrip("\r\n")}) for number, line in lines)
    return Records(rows, {"text": "text"})


def _preview(lines: list[tuple[int, str]], delimiter: str) -> Head:
    """One column past the limit is enough to refuse a row."""
    split = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    return [(number, next(split([line]))[: MAX_COLUMNS + 1]) for number, line in lines]


def _is_table(head: Head, index: int, delimiter: str, options: ReadOptions) -> bool:
    """Whether a file that may be plain lines has a header, not a post that looks like one."""
    names = headings(head[index][1])
    if options.text_column is not None or find_columns(names, options).label:
        return True
    if len(names) > 1 and delimiter == "\t":
        return True
    below = [cells for _, cells in head[index + 1 :] if not is_blank(cells)]
    regular = len(names) == 1 or (bool(below) and all(len(row) == len(names) for row in below))
    return regular and all(is_blank(cells) for _, cells in head[:index])


def _whole(lines: Iterator[tuple[int, str]]) -> Cells:
    return ((number, [line.rstrip("\r\n")]) for number, line in lines)


def _single_column(lines: Iterator[tuple[int, str]], name: str) -> Cells:
    return _cells(lines, name, None, False)


def _cells(
    lines: Iterator[tuple[int, str]], name: str, delimiter: str | None, padded: bool
) -> Cells:
    """Splits each row at `delimiter`, if any. `padded` says that a space follows it."""
    for number, line in lines:
        bare = line.rstrip("\r\n")
        if not delimiter and not line.startswith('"'):
            yield number, [bare]
        elif delimiter and '"' not in line and not padded:
            yield number, bare.split(delimiter)
        else:
            taken: list[str] = []
            rest = _continuation(lines, taken, name, number)
            reader = csv.reader(
                chain([line], rest),
                delimiter=delimiter or ",",
                skipinitialspace=padded,
                strict=True,
            )
            try:
                cells = next(reader)
                yield number, cells if delimiter else [",".join(cells)]
            except csv.Error as error:
                # Tab-separated exports and lists often quote nothing: "so" he said.
                if taken or delimiter not in (None, "\t"):
                    raise BadRow(
                        name,
                        number,
                        "a quotation mark is not closed, or text follows the closing one. Put "
                        'the whole cell in quotation marks and double those inside it ("").',
                    ) from error
                yield number, bare.split(delimiter) if delimiter else [bare]


def _continuation(
    lines: Iterator[tuple[int, str]], taken: list[str], name: str, start: int
) -> Iterator[str]:
    """The further lines of a quoted cell, each noted in `taken`."""
    size = 0
    for _, line in lines:
        size += len(line)
        if size > MAX_ROW_CHARS:
            raise row_too_long(name, start)
        taken.append(line)
        yield line
