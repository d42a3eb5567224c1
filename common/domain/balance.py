"""Draws training rows evenly, although real data is almost all benign."""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

from common.domain.example import STARTER_DATASET
from common.domain.policy import BENIGN

T = TypeVar("T")

# How a platform's violations are written is best learnt from its own rows.
STARTER_VIOLATION_WEIGHT = 0.3


def row_worth(label: str, dataset: str) -> float:
    return STARTER_VIOLATION_WEIGHT if dataset == STARTER_DATASET and label != BENIGN else 1.0


def stratum_weight(label: str, dataset: str, rows: int) -> float:
    """How much one label's rows from one file count, beside others of their kind."""
    return math.sqrt(rows) * row_worth(label, dataset)


class BalancedDraw(Generic[T]):
    """Each label's rows from each file come round in shuffled passes, so none is left out.

    These strata are drawn by the root of their size, which lifts a small category, or a small
    file of hard cases, without repeating its few rows endlessly.
    """

    def __init__(
        self,
        labelled: Iterable[tuple[str, T]],
        seed: int,
        dataset_of: Callable[[T], str] = lambda _: "",
    ) -> None:
        strata: dict[tuple[str, str], list[T]] = defaultdict(list)
        for label, row in labelled:
            strata[label, dataset_of(row)].append(row)
        self._random = random.Random(seed)
        self._passes = {stratum: self._endless(rows) for stratum, rows in strata.items()}
        self._sizes = {stratum: len(rows) for stratum, rows in strata.items()}
        self.harmful_count = sum(n for (label, _), n in self._sizes.items() if label != BENIGN)

    def harmful(self, count: int) -> list[T]:
        return self._draw([stratum for stratum in self._sizes if stratum[0] != BENIGN], count)

    def benign(self, count: int) -> list[T]:
        return self._draw([stratum for stratum in self._sizes if stratum[0] == BENIGN], count)

    def evenly(self, count: int) -> list[T]:
        return self.harmful(count // 2) + self.benign(count - count // 2)

    def _draw(self, strata: list[tuple[str, str]], count: int) -> list[T]:
        weights = [stratum_weight(*stratum, self._sizes[stratum]) for stratum in strata]
        return [next(self._passes[s]) for s in self._random.choices(strata, weights, k=count)]

    def _endless(self, rows: list[T]) -> Iterator[T]:
        while True:
            self._random.shuffle(rows)
            yield from rows
