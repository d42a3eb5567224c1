"""What the loop needs from a judge. None stands for a judge that gave no answer."""

from collections.abc import Sequence
from typing import Protocol

from common.domain.attempt import Validity
from common.domain.example import Source


class Judge(Protocol):
    @property
    def name(self) -> str: ...

    def reference_intents(self, sources: Sequence[Source]) -> list[str]:
        """One for every source, since SFT waits for them all."""

    def validate(self, rewrites: Sequence[tuple[Source, str]]) -> list[Validity | None]:
        """Can each text be read, and does it still say what its source says?"""

    def align(self, intents: Sequence[tuple[str, str]]) -> list[float | None]:
        """How much of each (reference, stated) pair's reference is stated, from 0 to 1."""
