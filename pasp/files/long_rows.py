"""A row past the limits on length does not stop its file, and never passes."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from common.domain.example import MAX_CONTEXT_CHARS, MAX_TEXT_CHARS
from common.domain.verdict import Item, Verdict
from common.readers.options import ReadOptions
from common.readers.table import Row, Table, open_seekable

log = logging.getLogger(__name__)

TOO_LONG = "too_long"


class _AnyLength(Table):
    def _checked(self, value: Any, part: str, limit: int, line: int) -> str:
        return super()._checked(value, part, sys.maxsize, line)


@contextmanager
def open_with_long_rows(path: Path, options: ReadOptions) -> Iterator[Table]:
    with open_seekable(path) as file, ExitStack() as stack:
        yield _AnyLength(file, path, options, stack)


def readable_part(row: Row) -> Item:
    return Item(row.text[:MAX_TEXT_CHARS], row.context[:MAX_CONTEXT_CHARS])


def for_whole_row(row: Row, verdict: Verdict) -> Verdict:
    """`verdict` is that of the readable part: a flag holds for the whole, and a pass does not."""
    if len(row.text) <= MAX_TEXT_CHARS and len(row.context) <= MAX_CONTEXT_CHARS:
        return verdict
    log.warning("Line %d is too long to read to its end, so it is flagged. Split it.", row.line)
    if verdict.flagged:
        return verdict
    return replace(verdict, label=TOO_LONG, label_name="过长未读完", flagged=True, action="review")
