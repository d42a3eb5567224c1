"""Rows with their verdicts as JSON Lines, CSV or XLSX."""

import csv
import dataclasses
import io
import json
import math
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, count
from typing import Any, BinaryIO

import msgspec

from common.domain.verdict import Evidence, Verdict
from common.errors import PaspError
from common.readers.decoding import without_surrogates
from common.readers.records import EXCEL_ROWS, MAX_COLUMNS, BadRow
from common.readers.table import Row, Table

Chunks = Iterable[Sequence[tuple[Row, Verdict]]]

EXCEL_CELL_UNITS = 32_767
# Excel shows a longer number as 1.2E+11, and from 16 digits on it drops some.
_LARGEST_NUMBER = 10**11

_VERDICT_FIELDS = frozenset(field.name for field in dataclasses.fields(Verdict))
_FORMULA = re.compile(r"[\t\r\n]|[\s\0\ufeff]*[-=+@－＝＋＠]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")
_encode = msgspec.json.Encoder().encode


def write_json_lines(file: BinaryIO, table: Table, chunks: Chunks) -> None:
    for chunk in chunks:
        file.write(b"".join([_json_line(row.fields, verdict) for row, verdict in chunk]))
        file.flush()


def _json_line(fields: dict[str, Any], verdict: Verdict) -> bytes:
    if not _VERDICT_FIELDS.isdisjoint(fields):
        fields = dict(zip(_unclashed(tuple(fields)), fields.values(), strict=True))
    try:
        return b"%b,%b\n" % (_encode(verdict)[:-1], _encode(fields)[1:])
    except UnicodeEncodeError:
        line = _as_json(dataclasses.asdict(verdict) | fields)
        return f"{without_surrogates(line)}\n".encode()


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


@lru_cache(maxsize=256)
def _unclashed(keys: tuple[str, ...]) -> list[str]:
    def moved(key: str) -> str:
        key = f"input_{key}"
        return moved(key) if key in keys else key

    return [moved(key) if key in _VERDICT_FIELDS else key for key in keys]


def write_csv(file: BinaryIO, table: Table, chunks: Chunks) -> None:
    # Without the byte-order mark, Excel reads the file in the system's code page.
    stream = io.TextIOWrapper(file, "utf-8-sig", newline="")
    try:
        writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows(map(defused, cells) for _, cells in _grid(table, chunks))
    finally:
        stream.detach()


def defused(cell: Any) -> Any:
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NEGATIVE_NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def write_xlsx(file: BinaryIO, table: Table, chunks: Chunks) -> None:
    """Rows past Excel's last continue on another sheet, under the same header."""
    import xlsxwriter

    rows = _grid(table, chunks)
    _, header = next(rows)
    with tempfile.TemporaryDirectory() as scratch:
        options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        with xlsxwriter.Workbook(file, options) as workbook:

            def new_sheet() -> Any:
                sheet = workbook.add_worksheet()
                sheet.freeze_panes(1, 0)
                write_cells(sheet, 0, header, table.name, 1)
                return sheet

            sheet, position = new_sheet(), 1
            for line, cells in rows:
                if position == EXCEL_ROWS:
                    sheet, position = new_sheet(), 1
                write_cells(sheet, position, cells, table.name, line)
                position += 1


def write_cells(sheet: Any, row: int, cells: list[Any], name: str, line: int) -> None:
    for column, cell in enumerate(cells):
        if isinstance(cell, bool):
            sheet.write_boolean(row, column, cell)
        elif not isinstance(cell, str) and abs(cell) < _LARGEST_NUMBER and math.isfinite(cell):
            sheet.write_number(row, column, cell)
        elif text := str(cell):
            # XlsxWriter copies a string of this shape into the sheet as XML, formulas and all.
            if text.startswith("<r>") and text.endswith("</r>"):
                failed = sheet.write_rich_string(row, column, text[0], text[1], text[2:])
            else:
                failed = sheet.write_string(row, column, text)
            if failed or len(text.encode("utf-16-le")) > 2 * EXCEL_CELL_UNITS:
                raise BadRow(
                    name,
                    line,
                    f"a cell is longer than the {EXCEL_CELL_UNITS:,} characters that Excel "
                    "holds. Write the results to a .jsonl or .csv file.",
                )


def _grid(table: Table, chunks: Chunks) -> Iterator[tuple[int, list[Any]]]:
    """The header, then each row with its line: the input's columns first, then ours."""
    header = table.header or _all_keys(table)
    results = chain.from_iterable(chunks)
    first = next(results, None)
    categories = list(first[1].scores) if first else []
    ours = [
        *("label", "label_name", "flagged", "action"),
        *(f"score_{category}" for category in categories),
        *("intent", "evidence", "context_evidence", "model", "policy"),
    ]
    taken = {heading.casefold() for heading in header.values()}
    prefixes = chain(["pasp_"], (f"pasp{number}_" for number in count(2)))
    prefix = next(p for p in prefixes if taken.isdisjoint((p + name).casefold() for name in ours))
    yield 1, list(map(_cell, [*header.values(), *(prefix + name for name in ours)]))

    for row, verdict in chain([first] if first else [], results):
        cells = [
            *map(row.fields.get, header),
            *(verdict.label, verdict.label_name, verdict.flagged, verdict.action),
            *map(verdict.scores.get, categories),
            verdict.intent,
            *map(_readable, (verdict.evidence, verdict.context_evidence)),
            *(verdict.model, verdict.policy),
        ]
        yield row.line, list(map(_cell, cells))


def _all_keys(table: Table) -> dict[str, str]:
    """A pass of its own, since the last row of a JSON file may bring a new key."""
    keys: dict[str, Any] = {}
    for row in table.rows():
        keys.update(row.fields)
        if len(keys) > MAX_COLUMNS:
            raise PaspError(
                f"{table.name} has over {MAX_COLUMNS:,} different keys. "
                "Write the results to a .jsonl file."
            )
    return {key: key for key in keys}


def _readable(evidence: tuple[Evidence, ...]) -> str:
    return "; ".join(
        span.text if span.reading == span.text else f"{span.text} → {span.reading}"
        for span in evidence
    )


def _cell(value: Any) -> str | int | float:
    if value is None:
        return ""
    if isinstance(value, int | float):
        return value
    return without_surrogates(value if isinstance(value, str) else _as_json(value))
