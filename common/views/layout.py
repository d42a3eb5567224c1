"""What the grid shows and a left-to-right reading misses: acrostics and vertical writing."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, pairwise

MIN_LINES = 3


def downward_readings(text: str, starts: Sequence[int]) -> list[list[int]]:
    """Other orders in which to read the units that begin at `starts`, as lists of indices."""
    written = text.splitlines(keepends=True)
    if len(written) < 2:
        return []
    edges = [bisect_left(starts, edge) for edge in accumulate(map(len, written), initial=0)]
    lines = [range(first, last) for first, last in pairwise(edges) if last > first]
    if len(lines) < 2 or max(map(len, lines)) == 1:
        return []
    typical = sorted(map(len, lines))[len(lines) // 2]
    grid = [line for line in lines if abs(len(line) - typical) <= 1 and len(line) <= 16]
    readings = []
    if len(lines) >= MIN_LINES:
        readings += [[line[0] for line in lines], [line[-1] for line in lines]]
    if len(grid) >= max(2, 0.6 * len(lines)):
        width = max(map(len, grid))
        readings.append([line[at] for at in range(width) for line in grid if at < len(line)])
    return readings
