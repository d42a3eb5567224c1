"""Refuses a workbook that would take too much memory, before any of it is parsed."""

import re
import zipfile
from functools import partial
from typing import IO, BinaryIO

from common.errors import PaspError
from common.readers.records import MAX_COLUMNS, MAX_ROW_CHARS

MAX_EXPANSION = 200
# Any workbook may unpack to this much, however well it was compressed.
FREE_BYTES = 16 * 2**20
# Sheets are streamed and pictures left alone; the rest, chiefly shared text, is held in memory.
MAX_HELD_BYTES = 256 * 2**20
# Styles and a sheet's row are parsed whole, into objects that take many times their size.
MAX_PARSED_BYTES = 16 * 2**20
_EXCEL_COLUMNS = 16_384

_NOT_HELD = re.compile("/(worksheets|media)/")
_ROW = re.compile(rb"<(?:\w+:)?row\b")
_CELL = re.compile(rb"<(?:\w+:)?c\b")


def check_workbook(file: BinaryIO, name: str) -> None:
    with zipfile.ZipFile(file) as archive:
        _check_sizes(archive.infolist(), name)
        for part in archive.infolist():
            if "/worksheets/" in part.filename:
                with archive.open(part) as sheet:
                    _check_rows(sheet, name)


def _check_sizes(parts: list[zipfile.ZipInfo], name: str) -> None:
    unpacked = sum(part.file_size for part in parts)
    held = sum(part.file_size for part in parts if not _NOT_HELD.search(part.filename))
    styles = sum(part.file_size for part in parts if part.filename.endswith("/styles.xml"))
    if unpacked > max(FREE_BYTES, MAX_EXPANSION * sum(part.compress_size for part in parts)):
        problem = f"unpacks to {unpacked // 2**20:,} MiB, over {MAX_EXPANSION} times its size"
    elif held > MAX_HELD_BYTES:
        problem = f"has over {MAX_HELD_BYTES // 2**20} MiB of shared text"
    elif styles > MAX_PARSED_BYTES:
        problem = f"has over {MAX_PARSED_BYTES // 2**20} MiB of styles"
    else:
        return
    raise PaspError(f"{name} {problem}. Save it as CSV.")


def _check_rows(sheet: IO[bytes], name: str) -> None:
    """Only catches a row that is far too large. The exact limits are checked as rows are read."""
    size = cells = 0
    for block in iter(partial(sheet.read, 2**18), b""):
        if _ROW.search(block):
            size = cells = 0
        else:
            size, cells = size + len(block), cells + len(_CELL.findall(block))
        if size > MAX_PARSED_BYTES or cells > _EXCEL_COLUMNS:
            raise PaspError(
                f"{name} has a row of over {MAX_ROW_CHARS:,} characters or {MAX_COLUMNS:,} "
                "columns. Shorten it, or save the sheet as CSV."
            )
