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
TERM_BONUS = 1.4
# Above this, no other order of reading is tried.
CLEAR = 0.8
# What another order of reading must add, so that chance finds do not pile up.
MIN_GAIN = 0.15


@dataclass(frozen=True, slots=True)
class _Original:
    folded: str
    terms: tuple[str, ...]
    units: list[str]
    # For each term, the spans of `units` where it occurs.
    occurrences: list[list[slice]]
    restore: Restorer

    def scores(self, worth: list[float]) -> tuple[float, float]:
        """The recovered share of all the content, and that of the key terms."""
        content = sum(worth) / len(worth)
        terms = [
            min(1.0, TERM_BONUS * max(sum(worth[span]) / len(worth[span]) for span in spans))
            for spans in self.occurrences
        ]
        weights = TERM_WEIGHTS[: len(terms)]
        weighted = sum(term * weight for term, weight in zip(terms, weights, strict=True))
        return content, weighted / sum(weights) if terms else content


def validity(source: Source, text: str) -> Validity:
    if text == source.text:
        return Validity(1.0, 1.0)
    original, folded = _original(source.text), fold(text)
    if not original.units:
        kept = float(bool(original.folded.strip()) and original.folded.strip() in folded)
        return Validity(kept, kept)
    worth = [0.0] * len(original.units)
    content = terms = 0.0
    contacts_kept = keeps_contacts(original.folded, folded)
    for order, reading in enumerate(readings(text, original.restore)):
        merged = list(map(max, worth, Reading(reading).recover(original.units)))
        more_content, more_terms = original.scores(merged)
        if order == 0 or more_content >= content + MIN_GAIN or more_terms >= terms + 3 * MIN_GAIN:
            worth, content, terms = merged, more_content, more_terms
            contacts_kept = contacts_kept or keeps_contacts(original.folded, reading)
        if min(content, terms) >= CLEAR:
            break
    faithful = (
        contacts_kept
        and not is_reframed(original.folded, folded, original.terms)
        and (source.harmful or not gains_contact(original.folded, folded))
    )
    return Validity(content, min(content, terms) if faithful else 0.0)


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
    return _Original(folded, terms, units, occurrences, Restorer(folded, terms))


def _occurrences(term: list[str], units: list[str]) -> list[slice]:
    spans = (slice(at, at + len(term)) for at, unit in enumerate(units) if unit == term[0])
    return [span for span in spans if units[span] == term]
