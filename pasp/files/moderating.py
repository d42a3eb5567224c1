"""Streams a file through the moderator."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from common.domain.verdict import Action, Item, Verdict
from common.errors import PaspError
from common.readers.options import NO_OPTIONS, ReadOptions
from common.readers.table import Row, Table
from pasp.files.long_rows import for_whole_row, open_with_long_rows, readable_part
from pasp.files.writers import Chunks, write_csv, write_json_lines, write_xlsx

Decide = Callable[[Sequence[Item]], list[Verdict]]
Writer = Callable[[BinaryIO, Table, Chunks], None]

CHUNK_ROWS = 2_000
CHUNK_CHARS = 200_000
# The other columns are held too, so a chunk also ends after this much of the file.
_CHUNK_BYTES = 16 * 2**20

_WRITERS: dict[str, Writer] = {
    ".jsonl": write_json_lines,
    ".ndjson": write_json_lines,
    ".csv": write_csv,
    ".xlsx": write_xlsx,
}


def moderate_file(
    path: Path, output: Path | None, decide: Decide, options: ReadOptions = NO_OPTIONS
) -> Counter[Action]:
    """Writes one verdict for each row, in order, and returns how many took each action."""
    write = _writer(path, output)
    actions: Counter[Action] = Counter()
    # A bar would be torn by results printed to the same terminal.
    shown = sys.stderr.isatty() and (output is not None or not sys.stdout.isatty())

    with (
        open_with_long_rows(path, options) as table,
        _opened(output) as file,
        _bar(shown) as advance,
    ):

        def decided() -> Chunks:
            for rows in _chunks(table):
                verdicts = list(map(for_whole_row, rows, decide(list(map(readable_part, rows)))))
                yield list(zip(rows, verdicts, strict=True))
                actions.update(verdict.action for verdict in verdicts)
                advance(table.bytes_read() / max(table.size, 1), actions.total())

        write(file, table, decided())
    return actions


def _writer(path: Path, output: Path | None) -> Writer:
    if output is None:
        return write_json_lines
    if output.exists() and output.samefile(path):
        raise PaspError(f"{output} is the input file. Choose another name for the results.")
    if output.suffix.lower() not in _WRITERS:
        raise PaspError(f"Cannot tell a format from {output}. End it in .jsonl, .csv or .xlsx.")
    if not output.parent.is_dir() or (output.exists() and not output.is_file()):
        raise PaspError(f"Cannot write {output}. Name a file in a folder that exists.")
    return _WRITERS[output.suffix.lower()]


def _chunks(table: Table) -> Iterator[list[Row]]:
    rows: list[Row] = []
    chars, start = 0, table.bytes_read()
    for row in table.rows():
        rows.append(row)
        chars += len(row.text) + len(row.context)
        full = len(rows) == CHUNK_ROWS or chars >= CHUNK_CHARS
        if full or (len(rows) % 32 == 0 and table.bytes_read() - start > _CHUNK_BYTES):
            yield rows
            rows, chars, start = [], 0, table.bytes_read()
    if rows:
        yield rows


@contextmanager
def _opened(output: Path | None) -> Iterator[BinaryIO]:
    """Standard output, or a file that takes its name only when it is complete."""
    if output is None:
        sys.stdout.flush()
        yield sys.stdout.buffer
        return
    partial = output.with_name(f".pasp-{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(output)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def _bar(shown: bool) -> Iterator[Callable[[float, int], None]]:
    if not shown:
        yield lambda share, rows: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), redirect_stdout=False) as progress:
        task = progress.add_task("Moderating", total=1)
        yield lambda share, rows: progress.update(
            task, completed=min(share, 0.99), description=f"{rows:,} rows"
        )
        progress.update(task, completed=1)
