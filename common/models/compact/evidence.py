"""From each position's margin to spans of the text and their plain readings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from common.domain.verdict import Evidence
from common.models.compact.terms import is_everyday_word
from common.views.pinyin import PinyinView

MAX_SPANS = 4
# A position counts if its margin is at least this share of the strongest one's.
STRONG_SHARE = 0.35
# A term that only sounds right must be this much commoner than one that is written there.
DISGUISE_HANDICAP = 2


@dataclass(frozen=True, slots=True)
class Mention:
    """A known term that sounds like the positions from `first` on. Rank 1 is the commonest."""

    first: int
    term: str
    rank: int
    plain: bool


def explain(
    text: str,
    view: PinyinView,
    units: Sequence[int],
    margins: Sequence[float],
    mentions: Sequence[Mention],
) -> list[Evidence]:
    """For one stretch, which reads the view's `units` in that order. The strongest comes first."""
    if not units:
        return []
    strongest = max(margins)
    floor = min(strongest, STRONG_SHARE * strongest)
    strong = {at for at, margin in enumerate(margins) if margin >= floor}
    readings = [view.units[unit] for unit in units]
    chosen: set[int] = set()
    for mention in sorted(mentions, key=lambda m: m.rank * (1 if m.plain else DISGUISE_HANDICAP)):
        span = range(mention.first, mention.first + len(mention.term))
        if span.stop <= len(units) and chosen.isdisjoint(span) and not strong.isdisjoint(span):
            # An everyday word is itself, whatever else it sounds like.
            if not is_everyday_word("".join(readings[span.start : span.stop])):
                readings[span.start : span.stop] = mention.term
            chosen.update(span)
    # A position's margin includes its pair with the next one.
    chosen.update(at + step for at in strong - chosen for step in (0, 1) if at + step < len(units))
    evidence = []
    for span in sorted(_runs(chosen), key=lambda s: -sum(margins[s.start : s.stop]))[:MAX_SPANS]:
        start = min(view.starts[units[at]] for at in span)
        end = max(view.ends[units[at]] for at in span)
        reading = "".join(readings[span.start : span.stop])
        evidence.append(Evidence(start, end, text[start:end], reading))
    return evidence


def _runs(positions: set[int]) -> Iterator[range]:
    for start in sorted(at for at in positions if at - 1 not in positions):
        end = start
        while end in positions:
            end += 1
        yield range(start, end)
