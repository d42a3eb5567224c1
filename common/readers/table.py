"""Any supported file as a stream of rows."""

import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from common.domain.example import MAX_CONTEXT_CHARS, MAX_TEXT_CHARS
from common.errors import PaspError
from common.readers.columns import find_columns, missing_column
from common.readers.decoding import decoded
from common.readers.delimited import delimited_records
from common.readers.json_rows import JSON_SUFFIXES, json_records, looks_like_json
from common.readers.options import NO_OPTIONS, ReadOptions
from common.readers.records import BadRow, Records, excerpt

log = logging.getLogger(__name__)

_ZIP = b"PK\x03\x04"
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    b"\x1f\x8b": "compressed with gzip",
    b"PAR1\x15": "a Parquet file",
    b"%PDF-": "a PDF",
}
_MAX_SHAPES = 1024


@dataclass(slots=True)
class Row:
    """`label` is the cell as it stands, and None where there is no such cell."""

    line: int
    text: str
    context: str
    label: Any
    fields: dict[str, Any]


class Table:
    """An open file. Each call of `rows` reads it from the start."""

    def __init__(self, file: BinaryIO, path: Path, options: ReadOptions, stack: ExitStack) -> None:
        self.name = str(path)
        self.size = file.seek(0, os.SEEK_END)
        self._file, self._options, self._stack = file, options, stack
        self._suffix = path.suffix.lower()
        self._noticed: set[str] = set()
        self._has_context = False
        self._records: Records | None = self._open()
        # Each key of `Row.fields` with its heading as written; empty for JSON.
        self.header = self._records.header
        if self.header:
            self._keys(tuple(self.header), self.name)
            self._check_context(self.header)

    def bytes_read(self) -> int:
        return self._file.tell()

    def rows(self) -> Iterator[Row]:
        records, self._records = self._records or self._open(), None
        # JSON rows may differ in their keys.
        shapes: dict[tuple[str, ...], tuple[str, Any, Any]] = {}
        fields: dict[str, Any] = {}
        for line, fields in records.rows:
            shape = tuple(fields)
            if (keys := shapes.get(shape)) is None:
                if len(shapes) == _MAX_SHAPES:
                    shapes.clear()
                keys = shapes[shape] = self._keys(shape, f"{self.name}, line {line}")
            text, context = fields[keys[0]], fields.get(keys[2], "")
            if type(text) is not str or len(text) > MAX_TEXT_CHARS:
                text = self._checked(text, "text", MAX_TEXT_CHARS, line)
            if context != "":
                context = self._checked(context, "context", MAX_CONTEXT_CHARS, line)
            yield Row(line, text, context, fields.get(keys[1]), fields)
        if fields:
            self._check_context(fields)

    def _open(self) -> Records:
        if is_workbook(self._file, self.name, self._suffix):
            from common.readers.workbooks import workbook_records

            return workbook_records(self._file, self.name, self._options)
        stream = self._stack.enter_context(decoded(self._file, self.name, self._options.encoding))
        if self._suffix in JSON_SUFFIXES or looks_like_json(stream):
            return json_records(stream, self.name, self._suffix)
        return delimited_records(stream, self.name, self._suffix, self._options)

    def _keys(self, shape: tuple[str, ...], where: str) -> tuple[str, Any, Any]:
        """The keys of the text, the label and the context; None for one that is absent."""
        columns = find_columns(shape, self._options)
        if not columns.text and self.header and len(shape) < len(self.header):
            raise PaspError(
                f"{where}: the row ends before the text column. Fill in its cells, and put "
                "quotation marks around a text that holds a line break."
            )
        if not columns.text:
            raise missing_column(where, "text", self._options.text_column, shape)
        for part, fitting in (("text", columns.text), ("label", columns.label)):
            if len(fitting) > 1 and part not in self._noticed:
                self._noticed.add(part)
                used, other = map(excerpt, fitting[:2])
                log.warning(
                    "%s: the %s is taken from %s, not %s. Choose with --%s-column.",
                    *(self.name, part, used, other, part),
                )
        self._has_context |= bool(columns.context)
        return columns.text[0], next(iter(columns.label), None), next(iter(columns.context), None)

    def _check_context(self, found: dict[str, Any]) -> None:
        if self._options.context_column is not None and not self._has_context:
            raise missing_column(self.name, "context", self._options.context_column, found)

    def _checked(self, value: Any, part: str, limit: int, line: int) -> str:
        if isinstance(value, dict | list):
            raise BadRow(self.name, line, f"the {part} is a list or an object. Make it a string.")
        text = "" if value is None else str(value)
        if len(text) > limit:
            problem = f"the {part} has {len(text):,} characters; the limit is {limit:,}. Split it."
            raise BadRow(self.name, line, problem)
        return text


def is_workbook(file: BinaryIO, name: str, suffix: str) -> bool:
    """Raises for a binary format that cannot be read."""
    file.seek(0)
    start = file.read(8)
    for signature, kind in _UNSUPPORTED.items():
        if start.startswith(signature):
            raise PaspError(f"{name} is {kind}. Save it as XLSX, CSV or JSON Lines.")
    return start.startswith(_ZIP) or suffix == ".xlsx"


@contextmanager
def open_seekable(path: Path) -> Iterator[BinaryIO]:
    """The file's bytes. A pipe is copied to disk first, since the start is read twice."""
    with path.open("rb") as file:
        if file.seekable():
            yield file
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            yield copy


@contextmanager
def open_table(path: Path, options: ReadOptions = NO_OPTIONS) -> Iterator[Table]:
    with open_seekable(path) as file, ExitStack() as stack:
        yield Table(file, path, options, stack)
