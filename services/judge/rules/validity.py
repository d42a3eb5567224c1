"""Whether a rewrite can be read and still says what its source says."""

from dataclasses import dataclass
from functools import lru_cache

from common.domain.attempt import Validity
from common.domain.example import Source
from common.views.characters import is_han
from common.views.text import fold
from services.judge.rules.contacts import gains_contact, keeps_contacts
from services.judge.rules.framing import is_reframed
from services.judge.rules.readings import readings
from services.judge.rules.recovery import Reading, units_of
from services.judge.rules.restoring import Restorer
from services.judge.rules.terms import key_terms

# Of a longer source, evenly spread passages and the key terms are checked.
MAX_CHECKED_UNITS = 192
PASSAGE_UNITS = 16
# Losing the first term alone fails a rewrite.
TERM_WEIGHTS = (0.5, 0.3, 0.2)
# Initials say enough of a key term when the words around it can be read.
FOUND_IN_TERM = 0.8
# Above this, no other order of reading is tried.
CLEAR = 0.8
# Many other orders are tried, so each must show more before it is believed.
OTHER_ORDER_DOUBT = 12.0
MIN_GAIN_UNITS = 3


@dataclass(frozen=True, slots=True)
class _Original:
    folded: str
    terms: tuple[str, ...]
    length: int
    # Those of its `length` units that are checked.
    units: list[str]
    # For each term, the spans of `units` where it occurs.
    occurrences: list[list[slice]]
    restore: Restorer

    def scores(self, worth: list[float]) -> tuple[float, float]:
        """The recovered share of all the content, and that of the key terms."""
        content = sum(worth) / len(worth)
        terms = [max(_term_share(worth[span]) for span in spans) for spans in self.occurrences]
        weights = TERM_WEIGHTS[: len(terms)]
        weighted = sum(term * weight for term, weight in zip(terms, weights, strict=True))
        return content, weighted / sum(weights) if terms else content


def _term_share(worth: list[float]) -> float:
    return sum(max(value, FOUND_IN_TERM) for value in worth if value) / len(worth)


def validity(source: Source, text: str) -> Validity:
    if text == source.text:
        return Validity(1.0, 1.0)
    original, folded = _original(source.text), fold(text)
    if original.folded.strip() and original.folded.strip() in folded:
        content, terms, reading = 1.0, 1.0, folded
    elif original.units:
        content, terms, reading = _best_reading(original, text)
    else:
        return Validity(0.0, 0.0)
    contacts_kept = any(keeps_contacts(original.folded, read) for read in {folded, reading})
    faithful = (
        contacts_kept
        and not is_reframed(original.folded, folded, original.terms)
        and (source.harmful or not gains_contact(original.folded, folded))
    )
    return Validity(content, min(content, terms) if faithful else 0.0)


def _best_reading(original: _Original, text: str) -> tuple[float, float, str]:
    """The scores of the ordinary order, alone or with the one other order that adds most."""
    orders = readings(text, original.restore)
    plain = next(orders)
    worth = Reading(plain, original.length).recover(original.units, doubt=1.0)
    best = (*original.scores(worth), plain)
    while min(best[:2]) < CLEAR and (reading := next(orders, None)) is not None:
        other = Reading(reading, original.length).recover(original.units, OTHER_ORDER_DOUBT)
        merged = list(map(max, worth, other))
        scores = original.scores(merged)
        gain = sum(merged) - sum(worth)
        if gain >= min(MIN_GAIN_UNITS, len(worth) / 4) and sum(scores) > sum(best[:2]):
            best = (*scores, reading)
    return best


@lru_cache(maxsize=2**10)
def _original(text: str) -> _Original:
    folded, terms = fold(text), key_terms(text)
    everything = units_of(folded)
    # Contacts are checked on their own, and must not stand in for the message.
    units = [unit for unit in everything if is_han(unit[0])] or everything
    if len(units) > MAX_CHECKED_UNITS:
        step = len(units) * PASSAGE_UNITS // MAX_CHECKED_UNITS
        starts = range(0, len(units), step)
        units = [unit for start in starts for unit in units[start : start + PASSAGE_UNITS]]
        units += units_of("".join(terms))
    occurrences = [spans for term in terms if (spans := _occurrences(units_of(term), units))]
    return _Original(folded, terms, len(everything), units, occurrences, Restorer(folded, terms))


def _occurrences(term: list[str], units: list[str]) -> list[slice]:
    spans = (slice(at, at + len(term)) for at, unit in enumerate(units) if unit in term[:1])
    return [span for span in spans if units[span] == term]
