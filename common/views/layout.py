"""What the eye finds and a left-to-right reading misses: acrostics, columns, marked characters."""

import re
from bisect import bisect_left
from itertools import accumulate, pairwise

from common.views.pinyin import PinyinView

MIN_PIECES = 3
# A message hides in one of the first few places of each line, or in the last.
LEADING_COLUMNS = 4
MAX_GRID_WIDTH = 16

_OPENING, _CLOSING = r'(\[{<（【「『《〔〈“"', r')\]}>）】」』》〕〉”"'
_BRACKETED = re.compile(rf"[{_OPENING}]([^{_OPENING}\n]{{1,12}}?)[{_CLOSING}]")
_AFTER_COLON = re.compile(r"[:：]([^:：\n;；]+)")


def other_readings(text: str, view: PinyinView) -> list[list[int]]:
    """Further orders in which to read the view's units, as lists of their indices."""
    readings = _downwards(_lines(text, view)) if "\n" in text else []
    for pattern in (_BRACKETED, _AFTER_COLON):
        pieces = [match.span(1) for match in pattern.finditer(text)]
        if len(pieces) >= 2:
            spans = (range(*(bisect_left(view.starts, at) for at in piece)) for piece in pieces)
            readings.append([unit for span in spans for unit in span])
    return [reading for reading in readings if len(reading) >= MIN_PIECES]


def _lines(text: str, view: PinyinView) -> list[range]:
    ends = accumulate(map(len, text.splitlines(keepends=True)), initial=0)
    edges = [bisect_left(view.starts, end) for end in ends]
    lines = [range(first, last) for first, last in pairwise(edges) if last > first]
    if 2 * sum(view.units[line[0]].isdigit() for line in lines) > len(lines):  # numbered
        return [_without_number(line, view) for line in lines]
    return lines


def _without_number(line: range, view: PinyinView) -> range:
    return range(next((at for at in line if not view.units[at].isdigit()), line.start), line.stop)


def _downwards(lines: list[range]) -> list[list[int]]:
    if len(lines) < 2:
        return []
    typical = sorted(map(len, lines))[len(lines) // 2]
    readings = []
    if len(lines) >= MIN_PIECES and typical > 1:
        places = [*range(min(LEADING_COLUMNS, typical - 1)), -1]
        readings += [[line[at] for line in lines if at < len(line)] for at in places]
        # The first line may be a heading rather than the start of the diagonal.
        for verse in (lines, lines[1:]):
            readings.append([line[at % len(line)] for at, line in enumerate(verse)])
    grid = [line for line in lines if abs(len(line) - typical) <= 1]
    if len(grid) >= max(2, len(lines) / 2) and 1 < typical <= MAX_GRID_WIDTH:
        columns = [[line[at] for line in grid if at < len(line)] for at in range(typical + 1)]
        for ordered in (columns, columns[::-1]):
            readings.append([unit for column in ordered for unit in column])
    return readings
