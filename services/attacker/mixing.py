"""Shares briefs among language models and the rule rewriter, by weight."""

import random
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from common.domain.attempt import Rewrite
from common.domain.example import TERM_SEPARATOR
from common.models.compact.terms import terms_of
from services.attacker.rewriter import Brief, Rewriter


class MixedRewriter:
    """`models` must each apply every strategy; they take the briefs that `rules` cannot."""

    def __init__(
        self, rules: Rewriter, rules_weight: float, models: Sequence[tuple[Rewriter, float]]
    ) -> None:
        self._rules, self._by_rules = rules, frozenset(rules.strategies)
        self._models, self._weights = [m for m, _ in models], [weight for _, weight in models]
        self._rules_share = rules_weight / (rules_weight + sum(self._weights))
        members = [*self._models, *([rules] if rules_weight else [])]
        self.name = " + ".join(member.name for member in members)
        self.strategies = members[0].strategies

    def rewrite(self, briefs: Sequence[Brief]) -> list[Rewrite | None]:
        shares: dict[Rewriter, dict[int, Brief]] = defaultdict(dict)
        for at, brief in enumerate(briefs):
            writer = self._writer(brief)
            shares[writer][at] = self._for_rules(brief) if writer is self._rules else brief

        def write(writer: Rewriter) -> dict[int, Rewrite | None]:
            own = shares[writer]
            return dict(zip(own, writer.rewrite(list(own.values())), strict=True))

        with ThreadPoolExecutor(len(shares) or 1) as writers:
            written = {at: one for part in writers.map(write, shares) for at, one in part.items()}
        return [written[at] for at in range(len(briefs))]

    def _writer(self, brief: Brief) -> Rewriter:
        """By the brief's seed, so that a job that is run again finds its stored answers."""
        if not self._models:
            return self._rules
        dice = random.Random(f"writer {brief.seed}")
        (model,) = dice.choices(self._models, self._weights)
        able = any(map(self._by_rules.issuperset, brief.recommended))
        return self._rules if able and dice.random() < self._rules_share else model

    def _for_rules(self, brief: Brief) -> Brief:
        """Rules hide key terms, not a sentence, and can only build on their own strategies."""
        able = self._by_rules.issuperset
        return replace(
            brief,
            source=replace(brief.source, intent=TERM_SEPARATOR.join(terms_of(brief.source.intent))),
            recommended=tuple(filter(able, brief.recommended)),
            history=tuple(a for a in brief.history if able(a.rewrite.strategies)),
        )
