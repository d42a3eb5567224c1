"""Keeps a rewriter away from the strategies that a search must not use."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Self

from common.domain.attempt import Rewrite
from common.domain.strategies import STRATEGY_IDS, strategies_named
from common.errors import PaspError
from services.attacker.rewriter import Brief, Rewriter


class LimitedRewriter:
    def __init__(self, rewriter: Rewriter, barred: frozenset[str], limit: str) -> None:
        self._rewriter, self._barred, self.name = rewriter, barred, rewriter.name
        self.strategies = tuple(s for s in rewriter.strategies if s not in barred)
        if not self.strategies:
            raise PaspError(
                f"The attacker ({self.name}) has no strategy {limit}. Allow one of "
                f"{', '.join(rewriter.strategies)}, or configure one of attacker.endpoints."
            )

    @classmethod
    def without(cls, rewriter: Rewriter, names: Collection[str]) -> Self:
        return cls(rewriter, strategies_named(names), f"outside {', '.join(names)}")

    @classmethod
    def within(cls, rewriter: Rewriter, names: Collection[str]) -> Self:
        """No names mean no limit."""
        barred = frozenset(STRATEGY_IDS) - strategies_named(names or STRATEGY_IDS)
        return cls(rewriter, barred, f"within {', '.join(names)}")

    def rewrite(self, briefs: Sequence[Brief]) -> list[Rewrite | None]:
        """A writer may go beyond what it was told; such a rewrite counts as none."""
        if self._barred:
            briefs = [replace(brief, barred=self._barred) for brief in briefs]
        return [
            rewrite if rewrite and self._barred.isdisjoint(rewrite.strategies) else None
            for rewrite in self._rewriter.rewrite(briefs)
        ]
