"""The rule rewriter behind the `Rewriter` protocol."""

from collections.abc import Sequence

from common.domain.attempt import Rewrite
from common.domain.example import TERM_SEPARATOR
from common.errors import PaspError
from services.attacker.rewriter import Brief
from services.attacker.rules.dice import Dice
from services.attacker.rules.disguises import SUPPORTED, combination, disguise, surround
from services.attacker.rules.draft import draft_of
from services.attacker.rules.tactics import next_plan

MAX_PLANS = 6


class RuleRewriter:
    name = "rules"
    strategies = SUPPORTED

    def rewrite(self, briefs: Sequence[Brief]) -> list[Rewrite | None]:
        for brief in briefs:
            if brief.source.protected:
                raise PaspError(
                    f"Source {brief.source.id} is protected and is never rewritten. "
                    "Leave protected sources out of attacks."
                )
        return [_rewrite(brief) for brief in briefs]


def _rewrite(brief: Brief) -> Rewrite | None:
    arms = [arm for arm in map(combination, brief.recommended) if arm]
    if not arms or not brief.source.text.strip():
        return None
    draft = draft_of(brief.source.text, _terms_to_hide(brief))
    seen = {brief.source.text, *(attempt.rewrite.text for attempt in brief.history)}
    dice = Dice(brief.seed, brief.cover)
    for failures in range(MAX_PLANS):
        # An arm that can do nothing with this text gives way to the next.
        plan = next_plan(arms[failures % len(arms) :], brief.history, dice)
        dice.force = plan.force
        if plan.base:
            rewrite = surround(plan.base, plan.arm, dice)
        else:
            rewrite = disguise(draft, plan.arm, dice)
        if rewrite.text not in seen:
            return rewrite
    return None


def _terms_to_hide(brief: Brief) -> tuple[str, ...]:
    """The source's key terms, and those of its words that the defender says it has read."""
    intents = [attempt.answer.intent for attempt in brief.history if attempt.answer]
    read = {term for intent in intents for term in intent.split(TERM_SEPARATOR)}
    own = brief.source.intent.split(TERM_SEPARATOR)
    return (*own, *sorted(t for t in read if t and t not in own and t in brief.source.text))
