"""Allow and deny lists."""

from pathlib import Path

from common.readers.examples import storable
from common.readers.options import NO_OPTIONS, ReadOptions
from common.readers.table import open_table


def read_phrases(path: Path, options: ReadOptions = NO_OPTIONS) -> list[str]:
    """Each phrase once, in order: one a line, or a table's text column."""
    with open_table(path, options) as table:
        # Lists are often joined from files that each begin with a byte-order mark.
        phrases = (storable(row.text).replace("\ufeff", "").strip() for row in table.rows())
        return list(dict.fromkeys(filter(None, phrases)))
