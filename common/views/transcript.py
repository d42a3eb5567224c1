"""A text written out again as somebody might read it, with the way back to the original."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Transcript:
    """`text[i]` was read from `original[starts[i]:ends[i]]`."""

    text: str
    starts: Sequence[int]
    ends: Sequence[int]

    @classmethod
    def of(cls, original: str) -> "Transcript":
        return cls(original, range(len(original)), range(1, len(original) + 1))

    def picked(self, places: Sequence[int]) -> "Transcript":
        """Only these characters, in this order."""
        return Transcript(
            "".join(map(self.text.__getitem__, places)),
            list(map(self.starts.__getitem__, places)),
            list(map(self.ends.__getitem__, places)),
        )
