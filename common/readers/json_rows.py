"""JSON arrays and JSON Lines, one row at a time.

The standard decoder runs over a sliding window. Unlike the streaming parsers, it can say on
which line a row starts, bound a row's size, and read lone surrogates and very long integers.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from common.readers.decoding import rewind
from common.readers.records import MAX_NESTING, MAX_ROW_CHARS, BadRow, Records, row_too_long

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

_LOOKS_LIKE_JSON = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')
# Database tools export {"RECORDS": [...]}.
_OPENING = re.compile(
    r'\s*(\{\s*"(?:data|records|rows|items|examples)"\s*:\s*(?=\[\s*\{))?\[', re.I
)
_GAP = re.compile(r"[\s,\ufeff]*")
# pandas writes a missing value as NaN.
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)


def looks_like_json(stream: TextIO) -> bool:
    start = stream.read(1024)
    rewind(stream)
    return bool(_LOOKS_LIKE_JSON.match(start))


def json_records(stream: TextIO, name: str, suffix: str) -> Records:
    return Records(_rows(stream, name, may_be_wrapped=suffix == ".json"))


def _rows(stream: TextIO, name: str, may_be_wrapped: bool) -> Iterator[tuple[int, dict[str, Any]]]:
    window = stream.read(2 * MAX_ROW_CHARS)
    line_end = "\n" if "\n" in window or "\r" not in window else "\r"
    opening = _OPENING.match(window)
    position, closing = 0, ""
    if opening and (may_be_wrapped or not opening[1]):
        position, closing = opening.end(), "]}" if opening[1] else "]"
    line, counted, more, closed = 1, 0, True, False

    while True:
        position = _GAP.match(window, position).end()  # type: ignore[union-attr]
        line += window.count(line_end, counted, position)
        counted = position
        if more and len(window) - position <= MAX_ROW_CHARS:
            block = stream.read(MAX_ROW_CHARS)
            window, position, counted, more = window[position:] + block, 0, 0, bool(block)
            continue
        if position == len(window):
            break
        if closing and window[position] == closing[0]:
            position, closing, closed = position + 1, closing[1:], True
            continue
        if closed:
            raise BadRow(
                name, line, "more follows the array. Keep one array, or one object a line."
            )
        try:
            value, end = _DECODER.raw_decode(window, position)
        except RecursionError:
            raise _too_deep(name, line) from None
        except ValueError as error:
            raise _invalid(error, name, line, position, cut=more) from error
        if end - position > MAX_ROW_CHARS:
            raise row_too_long(name, line)
        position = end
        yield line, _record(value, name, line)
    if closing:
        raise BadRow(name, line, "the file ends before its array does. Export it again.")


def _record(value: Any, name: str, line: int) -> dict[str, Any]:
    if type(value) is str:
        return {"text": value}
    if type(value) is not dict:
        raise BadRow(name, line, 'a row must be an object, such as {"text": "你好"}.')
    for item in value.values():
        if type(item) in (dict, list) and _is_deeper(item, MAX_NESTING - 1):
            raise _too_deep(name, line)
    return value


def _is_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(item, levels - 1) for item in items)


def _too_deep(name: str, line: int) -> BadRow:
    return BadRow(name, line, f"the row is nested over {MAX_NESTING} levels deep. Flatten it.")


def _invalid(error: ValueError, name: str, line: int, start: int, cut: bool) -> BadRow:
    if not isinstance(error, json.JSONDecodeError):
        return BadRow(name, line, "a number is too long to read. Put it in quotation marks.")
    if cut and (error.pos - start > MAX_ROW_CHARS or error.msg.startswith("Unterminated")):
        return row_too_long(name, line)
    reason = error.msg.removesuffix(" starting at").lower()
    return BadRow(name, line, f"the row that starts here is not valid JSON ({reason}). Mend it.")
