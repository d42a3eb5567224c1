"""The random choices behind one rewrite."""

from collections.abc import Sequence
from random import Random
from typing import TypeVar

from services.attacker.rules.draft import Draft, Kind

T = TypeVar("T")

WHOLE_TEXT_SHARE = 0.3


class Dice:
    """`force`, from 0 to 1, is how heavy the disguise is. The label is never known here."""

    def __init__(self, seed: int, cover: Sequence[str] = ()) -> None:
        self.random = Random(seed).random
        self.cover = cover
        self.force = self.random()

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self.random() * len(options))]

    def pick_early(self, options: Sequence[T]) -> T:
        """Favours the first options."""
        return options[int(self.random() ** 2 * len(options))]

    def between(self, low: int, high: int) -> int:
        return low + int(self.random() * (high - low + 1))

    def scaled(self, gentle: float, heavy: float) -> float:
        return gentle + (heavy - gentle) * self.force

    def targets(self, draft: Draft) -> list[int]:
        """The words to disguise: the key terms and some others, or now and then all."""
        others = 1.0 if self.chance(WHOLE_TEXT_SHARE) else 0.6 * self.force**2
        return [
            at
            for at, word in enumerate(draft)
            if word.kind == Kind.KEY or (word.kind == Kind.WORD and self.random() < others)
        ]
