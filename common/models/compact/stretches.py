"""The parts of a reading that are judged on their own, so that padding cannot dilute them."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]

# Where there is no punctuation to go by, stretches of these sizes slide along the reading.
SLIDING_SIZES = (6, 12, 24, 48)
SLIDES_PER_SIZE = 4
MAX_CLAUSES = 6
MIN_UNITS = 3


class Gap(IntEnum):
    """What stands before a unit."""

    NONE = 0
    CLAUSE = 1
    SENTENCE = 2
    EDGE = 3


def counting(sizes: Indices) -> Indices:
    """0, 1, ... up to each size in turn."""
    return np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)


def find_stretches(firsts: Indices, sizes: Indices, ways: Indices, gaps: Indices) -> Indices:
    """Each whole reading, its runs of clauses and of sentences, and its sliding stretches.

    The five rows are a stretch's first position, the one past its last, the `Gap` at either end,
    and its reading's entry in `ways`.
    """
    lasts = firsts + sizes
    gaps = gaps.copy()
    gaps[firsts] = gaps[lasts] = Gap.EDGE
    starts, ends = [firsts], [lasts]
    for weakest in (Gap.CLAUSE, Gap.SENTENCE):
        cuts = np.flatnonzero(gaps >= weakest)
        reading = np.searchsorted(firsts, cuts, side="right")
        for count in range(1, MAX_CLAUSES + 1):
            start, end = cuts[:-count], cuts[count:]
            kept = (reading[:-count] == reading[count:]) & (end - start >= MIN_UNITS)
            starts.append(start[kept])
            ends.append(end[kept])
    for size in SLIDING_SIZES:
        stride = size // SLIDES_PER_SIZE
        counts = np.where(sizes > size, -(-(sizes - size) // stride) + 1, 0)
        start = np.repeat(firsts, counts) + counting(counts) * stride
        start = np.minimum(start, np.repeat(lasts - size, counts))
        starts.append(start)
        ends.append(start + size)
    start, end = np.concatenate(starts), np.concatenate(ends)
    reading = np.searchsorted(firsts, start, side="right") - 1
    return np.stack([start, end, gaps[start], gaps[end], ways[reading]])
