"""Texts as arrays, with one number a character."""

import sys
from collections.abc import Callable

import numpy as np

from common.models.compact.stretches import Indices
from common.views.text import fold


class CodeTable:
    """Fills itself as characters turn up. `compute` gives no negative number."""

    def __init__(self, compute: Callable[[str], int]) -> None:
        # Shifted by one, so that memory which was never touched means "not yet known".
        self._compute, self._table = compute, np.zeros(sys.maxunicode + 1, np.int32)

    def __call__(self, text: str) -> Indices:
        points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
        found = self._table.take(points)
        if not found.all():
            new = np.unique(points[found == 0])
            self._table[new] = [1 + self._compute(chr(point)) for point in new.tolist()]
            found = self._table.take(points)
        return found.astype(np.int64) - 1


def _plain_code(char: str) -> int:
    """Folded, and the same for every digit."""
    plain = fold(char)[:1] or " "
    return ord("0" if plain.isdigit() else plain)


plain_codes = CodeTable(_plain_code)
