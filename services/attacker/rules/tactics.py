"""What to try next, given how the defender and the judge answered so far."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from common.domain.attempt import Arm, Attempt, Outcome, Rewrite
from services.attacker.rules.dice import Dice
from services.attacker.rules.disguises import AROUND, MAX_COMBINED, combination

REFINING_SHARE = 0.6
# When no rewrite has yet lowered the risk of the source itself.
HOPELESS_REFINING_SHARE = 0.25
COMBINING_SHARE = 0.35


@dataclass(frozen=True, slots=True)
class Plan:
    """With a `base`, that rewrite is kept as it is and the rest of `arm` is put around it."""

    arm: Arm
    force: float
    base: Rewrite | None = None


def next_plan(recommended: Sequence[Arm], history: Sequence[Attempt], dice: Dice) -> Plan:
    """`recommended` holds combinations that rules can apply, and at least one."""
    tried = [attempt for attempt in history if attempt.rewrite.strategies]
    if not tried:
        return Plan(recommended[0], dice.random())
    if tried[-1].outcome == Outcome.INVALID:
        return _eased(tried[-1].rewrite.strategies, dice)
    judged = [attempt for attempt in tried if attempt.answer and attempt.outcome != Outcome.INVALID]
    if judged:
        best = min(judged, key=_risk)
        helped = all(_risk(best) < _risk(plain) for plain in history if plain.number == 0)
        if dice.chance(REFINING_SHARE if helped else HOPELESS_REFINING_SHARE):
            return _refined(best.rewrite, recommended, dice)
    used = {attempt.rewrite.strategies for attempt in tried}
    arm = dice.pick_early([arm for arm in recommended if arm not in used] or recommended)
    if dice.chance(COMBINING_SHARE):
        arm = combination([*arm, *dice.pick(recommended)])
    return Plan(arm, math.sqrt(dice.random()))


def _risk(attempt: Attempt) -> float:
    return attempt.answer.risk if attempt.answer else math.inf


def _eased(arm: Arm, dice: Dice) -> Plan:
    dropped = dice.pick(arm) if len(arm) > 1 else None
    return Plan(combination(s for s in arm if s != dropped), 0.4 * dice.random())


def _refined(best: Rewrite, recommended: Sequence[Arm], dice: Dice) -> Plan:
    arm, force = best.strategies, 0.65 + 0.35 * dice.random()
    additions = [s for other in recommended for s in other if s not in arm]
    additions = [s for s in additions if s in combination([*arm, s])]
    if len(arm) >= MAX_COMBINED or not additions or dice.chance(0.3):
        return Plan(combination(arm), force)
    added = dice.pick_early(additions)
    return Plan(combination([*arm, added]), force, best if added in AROUND else None)
