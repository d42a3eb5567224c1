"""What the readers of all formats share: their limits, and how they name a bad row."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from common.errors import PaspError

MAX_ROW_CHARS = 1_000_000
MAX_NESTING = 32
MAX_COLUMNS = 2_000
EXCEL_ROWS = 1_048_576

# Rows of a grid, each with the line on which it starts.
Cells = Iterator[tuple[int, list[Any]]]


@dataclass(frozen=True)
class Records:
    """Rows by column key, each with the line on which it starts."""

    rows: Iterator[tuple[int, dict[str, Any]]]
    # Each key's heading as written, which may be blank or repeated. JSON has no header.
    header: dict[str, str] = field(default_factory=dict)


class BadRow(PaspError):
    def __init__(self, name: str, line: int, problem: str) -> None:
        super().__init__(f"{name}, line {line}: {problem}")


def row_too_long(name: str, line: int) -> BadRow:
    return BadRow(
        name,
        line,
        f"the row is longer than {MAX_ROW_CHARS:,} characters. "
        "Shorten it, or close the quotation mark or bracket that it opens.",
    )


def too_many_columns(name: str, line: int) -> BadRow:
    return BadRow(name, line, f"there are over {MAX_COLUMNS:,} columns. Remove some.")


def excerpt(value: str) -> str:
    """A label or heading, short and printable enough for a message."""
    return repr(value if len(value) <= 30 else value[:30] + "…")
