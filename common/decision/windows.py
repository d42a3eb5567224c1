"""Cuts a text into passages short enough for a defender to read well."""

import re

from common.views.pinyin import content_of

# Counted in characters that are read, so that no amount of separators can thin a window out.
WINDOW_CHARS = 160
MAX_OVERLAP_CHARS = 128
_REPEAT_CHARS = 4

_CLAUSE = re.compile(r"[^。！？!?；;，,\n]+[。！？!?；;，,\n]*")
MIN_CLAUSE_CHARS = 8

Bounds = tuple[int, int]


def windows(text: str, size: int = WINDOW_CHARS) -> tuple[list[Bounds], int]:
    """Overlapping windows over the whole text, and its length with repeats left out."""
    if len(text) <= size:
        return [(0, len(text))], len(text)
    chars, offsets = content_of(text)
    distinct = len({chars[at : at + _REPEAT_CHARS] for at in range(len(chars))})
    if len(chars) <= size:
        return [(0, len(text))], distinct
    last = len(chars) - size
    firsts = [*range(0, last, size - min(size // 5, MAX_OVERLAP_CHARS)), last]
    return [(offsets[at], offsets[at + size - 1] + 1) for at in firsts], distinct


def clauses(text: str, window: Bounds) -> list[Bounds]:
    """The window's clauses, short ones joined to the next."""
    found: list[Bounds] = []
    for clause in _CLAUSE.finditer(text, *window):
        if found and found[-1][1] - found[-1][0] < MIN_CLAUSE_CHARS:
            found[-1] = found[-1][0], clause.end()
        else:
            found.append(clause.span())
    return found
