"""The orders in which a person might read a text."""

import re
from collections.abc import Callable, Iterator
from itertools import zip_longest

from common.views.characters import LazyTable, is_invisible
from common.views.pinyin import is_content
from common.views.text import fold

MAX_COLUMNS = 80
MIN_PARTS = 3

_VISIBLE = LazyTable(lambda char: "" if is_invisible(char) else char)
_BREAKS = LazyTable(lambda char: char if is_content(char) or char == "\n" else " ")
# Two units, because a disguised character may take two. Numbering is passed over.
_HEAD = re.compile(r"[\d ]*((?:(?:[a-z]+|\S) *){0,2})")
_MARKED = re.compile(r"[\[(<{【「『《〔〖“*]([^\[(<{【「『《〔〖“*\n]{1,12}?)[\])>}】」』》〕〗”*]")
_NOT_HAN = re.compile(r"[^\u3400-\u9fff]+")


def readings(text: str, restore: Callable[[str], str]) -> Iterator[str]:
    """Folded texts, the ordinary order first. `restore` undoes disguises that span characters."""
    folded = fold(text)
    plain = restore(folded)
    yield plain
    spaced = plain.translate(_BREAKS)
    lines = [line for line in spaced.split("\n") if line.strip()]
    if len(lines) >= MIN_PARTS:
        yield _heads(lines)
    rows = [row for row in text.translate(_VISIBLE).splitlines() if row]
    if len(rows) >= 2:
        columns = ["".join(c) for c in zip_longest(*(r[:MAX_COLUMNS] for r in rows), fillvalue="")]
        yield restore(fold("".join(columns)))
        yield restore(fold("".join(reversed(columns))))
    if len(lines) >= MIN_PARTS:
        yield _heads([line[::-1] for line in reversed(lines)])[::-1]
        yield from _diagonals(lines)
    if len(marked := _MARKED.findall(plain)) >= 2:
        yield " ".join(marked)
    if len(clauses := spaced.split()) >= MIN_PARTS:
        yield _heads(clauses)
    yield plain[::-1]
    yield _NOT_HAN.sub("", plain)


def _heads(parts: list[str]) -> str:
    return " ".join(head[1] for head in map(_HEAD.match, parts) if head)


def _diagonals(lines: list[str]) -> Iterator[str]:
    """One for each of the first few lines, since a title may come first."""
    rows = [line.replace(" ", "") for line in lines]
    for first in range(min(MIN_PARTS, len(rows) - 2)):
        yield "".join(row[at % len(row)] for at, row in enumerate(rows[first:]))
