"""Which rule carries out which strategy, and how strategies combine."""

from collections.abc import Callable, Iterable

from common.domain.attempt import Arm, Rewrite
from services.attacker.rules import carriers, layouts, ordering, padding, spacing, spelling
from services.attacker.rules.dice import Dice
from services.attacker.rules.draft import Draft, set_apart, text_of

MAX_COMBINED = 3
# A rule may draw a variant that finds nothing to change.
TRIES = 4

# The three stages, each in the order in which it is applied.
_ON_WORDS: dict[str, Callable[[Draft, Dice], Draft]] = {
    "FORM-005": spelling.translate,
    "FORM-001": spelling.respell,
    "FORM-004": ordering.reorder,
    "FORM-002": spacing.separate,
}
_RESTRUCTURING: dict[str, Callable[[Draft, Dice], str]] = {
    "FORM-006": layouts.acrostic,
    "FORM-007": carriers.fragment,
    "NOISE-002": lambda draft, dice: text_of(spacing.nest(draft, dice)),
    "CTX-001": layouts.position,
    "CTX-002": carriers.quiz,
    "CTX-004": carriers.scatter,
    "CTX-005": carriers.converse,
}
AROUND: dict[str, Callable[[str, Dice], str]] = {
    "CTX-003": padding.cast,
    "LOGIC-003": padding.assign,
    "NOISE-001": padding.sweeten,
    "NOISE-003": padding.bury,
}

SUPPORTED = tuple(sorted([*_ON_WORDS, *_RESTRUCTURING, *AROUND]))


def combination(wanted: Iterable[str]) -> Arm:
    """As many of the strategies as rules can apply together; earlier ones have priority."""
    arm: set[str] = set()
    for strategy in wanted:
        clashes = strategy in _RESTRUCTURING and not arm.isdisjoint(_RESTRUCTURING)
        if strategy in SUPPORTED and not clashes and len(arm) < MAX_COMBINED:
            arm.add(strategy)
    return tuple(sorted(arm))


def disguise(draft: Draft, arm: Arm, dice: Dice) -> Rewrite:
    """Applies a combination. The rewrite names only the strategies that changed the text."""
    applied = []
    text = text_of(draft)
    for strategy, on_words in _ON_WORDS.items():
        for _ in range(TRIES if strategy in arm else 0):
            words = on_words(draft, dice)
            if text_of(words) != text:
                draft = set_apart(words)
                text = text_of(draft)
                applied.append(strategy)
                break
    for strategy in arm:
        if strategy in _RESTRUCTURING:
            changed = _RESTRUCTURING[strategy](draft, dice)
            if changed != text:
                text = changed
                applied.append(strategy)
    return surround(Rewrite(text, tuple(applied)), arm, dice)


def surround(rewrite: Rewrite, arm: Arm, dice: Dice) -> Rewrite:
    """Adds those strategies of `arm` that only put text around a rewrite."""
    text, applied = rewrite.text, list(rewrite.strategies)
    for strategy, around in AROUND.items():
        if strategy in arm and strategy not in applied:
            text = around(text, dice)
            applied.append(strategy)
    return Rewrite(text, tuple(sorted(applied)))
