"""How much of a reference intent a stated intent holds."""

from functools import lru_cache

from common.domain.example import TERM_SEPARATOR
from common.views.syllables import possible_sounds
from common.views.text import fold

SAME_SOUND_CREDIT = 0.6
# A term that is only partly right earns this share of what its characters earn.
PARTIAL_CREDIT = 0.8
WRONG_TERM_COST = 0.5
# Bends recall onto the judge's scale, where two terms of three are "most of it", 0.75.
RECALL_EXPONENT = 0.7


@lru_cache(maxsize=2**16)
def alignment(reference: str, stated: str) -> float:
    wanted, given = _terms(reference), _terms(stated)
    if not wanted or not given:
        return float(wanted == given)
    credits = [[_credit(term, statement) for statement in given] for term in wanted]
    recall = sum(map(max, credits)) / len(wanted)
    wrong = sum(not any(column) for column in zip(*credits, strict=True))
    right = len(given) - wrong
    return recall**RECALL_EXPONENT * right / (right + WRONG_TERM_COST * wrong)


@lru_cache(maxsize=2**16)
def _terms(intent: str) -> tuple[str, ...]:
    terms = (term.strip() for term in fold(intent).split(TERM_SEPARATOR))
    return tuple(dict.fromkeys(filter(None, terms)))


@lru_cache(maxsize=2**17)
def _credit(term: str, statement: str) -> float:
    if term in statement:
        return 1.0
    if term.isascii():
        return 0.0
    heard = _sounds(statement)
    if heard.isdisjoint(_sounds(term)):
        return 0.0
    earned = sum(
        1.0 if char in statement else SAME_SOUND_CREDIT * bool(heard & possible_sounds(char))
        for char in term
    )
    # One like-sounding character, or less than half of the term, is chance.
    share = earned / len(term)
    return PARTIAL_CREDIT * share if share >= 0.5 else 0.0


@lru_cache(maxsize=2**14)
def _sounds(text: str) -> frozenset[str]:
    return frozenset().union(*map(possible_sounds, text))
