"""The short patterns of characters and of sounds that the compact model weighs."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from common.models.compact.stretches import Indices

SLOTS = 2**22 - 3  # a prime
MAX_KNOWN = 2**18
# Patterns that the first training rows lacked share these rows, and can still be learnt later.
SHARED_ROWS = 2**15
SHARED_WEIGHT = 0.2
# A pattern seen once would only let the model learn its row by heart.
MIN_COUNT = 2
REPEAT_REACH = 5
# A pattern in a violation is worth a row of its own as much as one in this many benign rows.
VIOLATION_WORTH = 3


class Kind(NamedTuple):
    by_sound: bool
    # How far off the second unit is; 0 if there is none.
    reach: int = 0
    ordered: bool = True


# Unordered pairs survive swaps and reversal, and with a reach of 2 also inserted characters.
KINDS = (
    Kind(False),
    Kind(False, 1),
    Kind(False, 1, ordered=False),
    Kind(False, 2, ordered=False),
    Kind(True),
    Kind(True, 1),
    Kind(True, 1, ordered=False),
    Kind(True, 2, ordered=False),
)


def gram_slots(characters: Indices, sounds: Indices) -> Indices:
    """[positions, kinds] of hashes. Slot 0 is for a pattern that touches a blank."""
    slots = np.empty((len(characters), len(KINDS)), np.int64)
    for column, (by_sound, reach, ordered) in enumerate(KINDS):
        first = sounds if by_sound else characters
        second = np.roll(first, -reach)
        if not ordered:
            first, second = np.minimum(first, second), np.maximum(first, second)
        family = 4 * by_sound + 2 * bool(reach) + ordered
        hashed = ((first * 65_599 + second) * 8 + family) * 2_654_435_761 % (SLOTS - 1) + 1
        slots[:, column] = hashed * ((first > 0) & (second > 0))
    return slots


def choose_grams(
    batches: Iterable[tuple[Indices, NDArray[np.bool_]]], texts: int
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """The slots that get rows of their own, and the rarity of each.

    A batch is some slots, and for each of its positions whether it is in a violation.
    """
    counts = np.zeros((2, SLOTS), np.int32)
    for slots, harmful in batches:
        np.add.at(counts, (harmful[:, None].astype(int), slots), np.int32(1))
    counts[:, 0] = 0
    worth = counts[0] + VIOLATION_WORTH * counts[1]
    seen = np.flatnonzero(counts.sum(axis=0) >= MIN_COUNT)
    known = seen[np.argsort(-worth[seen], kind="stable")[:MAX_KNOWN]]
    rarity = 1 + np.log((texts + 1) / (counts[:, known].sum(axis=0) + 1)).clip(min=0)
    return known.astype(np.int32), (rarity / (0.8 * (1 + math.log(texts + 1)))).astype(np.float32)


class GramTable:
    """Finds each pattern's row of weights: 0 for blanks, then shared rows, then known ones."""

    def __init__(self, known: NDArray[np.int32], rarity: NDArray[np.float32]) -> None:
        self.size = 1 + SHARED_ROWS + len(known)
        self._rows = np.resize(np.arange(1, 1 + SHARED_ROWS, dtype=np.int32), SLOTS)
        self._rows[0] = 0
        self._rows[known] = np.arange(1 + SHARED_ROWS, self.size)
        self.rarity = np.concatenate(
            [[0], np.full(SHARED_ROWS, SHARED_WEIGHT), rarity], dtype=np.float32
        )

    def look_up(self, slots: Indices) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """The rows, and their weights: a pattern that has just occurred counts no more."""
        rows = self._rows[slots]
        fresh = np.ones(slots.shape, bool)
        same_reading = np.ones(len(slots), bool)
        for back in range(1, REPEAT_REACH + 1):
            same_reading[back:] &= rows[:-back, 0] > 0
            fresh[back:] &= (slots[back:] != slots[:-back]) | ~same_reading[back:, None]
        return rows, self.rarity[rows] * fresh
