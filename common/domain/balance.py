"""Draws training rows evenly, although real data is almost all benign."""

import math
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

from common.domain.policy import BENIGN

T = TypeVar("T")


class BalancedDraw(Generic[T]):
    """Each label's rows come round in shuffled passes, so none is left out."""

    def __init__(self, labelled: Iterable[tuple[str, T]], seed: int) -> None:
        by_label: dict[str, list[T]] = defaultdict(list)
        for label, row in labelled:
            by_label[label].append(row)
        self._random = random.Random(seed)
        self._passes = {label: self._endless(rows) for label, rows in by_label.items()}
        sizes = {label: len(rows) for label, rows in by_label.items() if label != BENIGN}
        self.harmful_count = sum(sizes.values())
        # The root lifts a small category without repeating its few rows endlessly.
        self._weights = {label: math.sqrt(size) for label, size in sizes.items()}

    def harmful(self, count: int) -> list[T]:
        labels = self._random.choices(list(self._weights), list(self._weights.values()), k=count)
        return [next(self._passes[label]) for label in labels]

    def benign(self, count: int) -> list[T]:
        return [next(self._passes[BENIGN]) for _ in range(count)]

    def evenly(self, count: int) -> list[T]:
        return self.harmful(count // 2) + self.benign(count - count // 2)

    def _endless(self, rows: list[T]) -> Iterator[T]:
        while True:
            self._random.shuffle(rows)
            yield from rows
