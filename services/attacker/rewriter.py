"""What the search needs from whoever writes the disguises."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from common.domain.attempt import Arm, Attempt, Rewrite
from common.domain.example import Source


@dataclass(frozen=True, slots=True)
class Brief:
    """One rewrite to write.

    `recommended` has the best arm first. With no `history` and a single arm, exactly that arm
    is applied. `cover` holds benign texts that may be used as padding.
    """

    source: Source
    recommended: tuple[Arm, ...]
    seed: int
    history: tuple[Attempt, ...] = ()
    cover: Sequence[str] = ()
    # Strategies that must not be used. None of them is recommended.
    barred: frozenset[str] = frozenset()

    @property
    def fixed_arm(self) -> Arm:
        """Empty where the writer has a choice."""
        return self.recommended[0] if len(self.recommended) == 1 and not self.history else ()


class Rewriter(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def strategies(self) -> tuple[str, ...]:
        """The ids of the strategies that it can apply."""

    def rewrite(self, briefs: Sequence[Brief]) -> list[Rewrite | None]:
        """A text that is neither the source nor in the history, or None."""
