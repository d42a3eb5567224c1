"""What the eye finds and a left-to-right reading misses: acrostics, columns, marked characters."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, groupby

from common.views.characters import LazyTable, is_han, is_invisible
from common.views.pieces import Span, gathered
from common.views.pinyin import is_content
from common.views.text import fold

# A reading needs this many different characters, which a dialogue's line heads lack.
MIN_CHARS = 3
MIN_LINES = 3
# Clauses of one length are lines too, but prose often has a few.
MIN_VERSES = 5
MAX_VERSE_CHARS = 16
# A message hides in one of the first few places of each line, or in the last.
LEADING_COLUMNS = 4
# A taller block is taken for verse, unless it is ruled or too narrow for that.
MAX_GRID_WIDTH, MAX_GRID_HEIGHT, MIN_VERSE_WIDTH = 24, 12, 4

Order = list[int]


def _kind_of(char: str) -> str:
    """Han, letter, digit, emoji, invisible, line break, clause end, or any other mark."""
    plain = fold(char)[:1]
    if is_invisible(char) or not plain:
        return "i"
    if is_content(plain):
        return "h" if is_han(plain) else "d" if plain.isdigit() else "l" if plain.isalpha() else "e"
    return "\n" if plain == "\n" else "," if plain in ",。!?;" else "."


_KINDS = LazyTable(_kind_of)


@lru_cache(maxsize=4)
def kinds_of(text: str) -> str:
    """One letter a character; see `_kind_of`. Several readers ask about one text in turn."""
    return text.translate(_KINDS)


_LINE, _CLAUSE = re.compile("[^\n]+"), re.compile("[^\n,]+")
_WORD = re.compile("l+|d+|[he]")
_NUMBERING = re.compile("[.i]*d+[.,]")
_RULED = re.compile(r".( [|│] |[\W_]{1,3}?)(?:.\1)*.?")


def other_readings(text: str) -> list[Order]:
    """Further orders in which to read the text, as the offsets of its characters."""
    kinds = kinds_of(text)
    lines = [line.span() for line in _LINE.finditer(kinds)]
    orders = chain(
        _edges(kinds, lines),
        *(_edges(kinds, stanza) for stanza in _stanzas(kinds, lines)),
        _edges(kinds, _verses(kinds)),
        *(_through(block) for block in _blocks(text, kinds, lines)),
        gathered(text),
    )
    readable = (
        o for o in orders if len({text[at] for at in o if kinds[at] in "hlde"}) >= MIN_CHARS
    )
    return [list(order) for order in dict.fromkeys(map(tuple, readable))]


def _stanzas(kinds: str, lines: list[Span]) -> Iterator[list[Span]]:
    """Runs of short lines without the prose around them, and of numbered ones."""
    if len(lines) > MIN_LINES:
        for short, run in groupby(lines, lambda line: line[1] - line[0] <= MAX_VERSE_CHARS):
            yield list(run) if short else []
        yield [line for line in lines if _NUMBERING.match(kinds, *line)]


def _verses(kinds: str) -> list[Span]:
    """Runs of clauses of one length, on one line."""
    if kinds.count(",") < MIN_VERSES - 1:
        return []
    clauses = (clause.span() for clause in _CLAUSE.finditer(kinds))
    runs = (list(run) for _, run in groupby(clauses, lambda span: len(_WORD.findall(kinds, *span))))
    return [span for run in runs if len(run) >= MIN_VERSES for span in run]


def _edges(kinds: str, lines: list[Span]) -> Iterator[Order]:
    """The first word of each line, then the last."""
    if len(lines) < MIN_LINES:
        return
    numbers = [_NUMBERING.match(kinds, *line) for line in lines]
    numbered = sum(map(bool, numbers)) >= MIN_LINES
    words = [
        list(_WORD.finditer(kinds, number.end() if number and numbered else start, end))
        for (start, end), number in zip(lines, numbers, strict=True)
    ]
    for edge in (0, -1):
        yield [at for line in words if line for at in range(*line[edge].span())]


def _blocks(text: str, kinds: str, lines: list[Span]) -> list[list[Order]]:
    """Runs of lines of one width, whose last column may be short. Rules between cells are gone."""
    blocks: list[list[Order]] = []
    for line in lines if len(lines) > 1 else ():
        cells = [at for at in range(*line) if kinds[at] != "i"]
        if ruled := _RULED.fullmatch("".join(map(text.__getitem__, cells))):
            cells = cells[:: 1 + len(ruled[1])]
        if blocks and len(blocks[-1][0]) - 1 <= len(cells) <= len(blocks[-1][-1]):
            blocks[-1].append(cells)
        else:
            blocks.append([cells])
    return [block for block in blocks if len(block) > 1 and 1 < len(block[0]) <= MAX_GRID_WIDTH]


def _through(block: list[Order]) -> Iterator[Order]:
    width = len(block[0])
    columns = [[line[at] for line in block if at < len(line)] for at in range(width)]
    ruled = block[0][1] - block[0][0] > 1
    if len(block) <= MAX_GRID_HEIGHT or ruled or width < MIN_VERSE_WIDTH:
        yield list(chain(*columns))
        yield list(chain(*columns[::-1]))
    if len(block) >= MIN_LINES and width > 2:
        yield from (*columns[:LEADING_COLUMNS], columns[-1])
        # The first line may be a heading rather than the start of the diagonal.
        for verse in (block, block[1:]):
            yield [line[at % len(line)] for at, line in enumerate(verse)]
