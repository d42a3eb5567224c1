"""From suspect passages to spans of the text as it was sent."""

from collections.abc import Iterable, Sequence

from common.decision.findings import Finding
from common.domain.verdict import Evidence
from common.models.protocols import Defender
from common.views.text import fold


def locate_suspects(
    defender: Defender, texts: Sequence[str], findings: Sequence[Finding]
) -> list[list[Evidence]]:
    """For each text, the spans that speak for its suspects' labels."""
    asked = [
        (owner, bounds, label)
        for owner, finding in enumerate(findings)
        for bounds, label in finding.suspects
    ]
    spans: list[list[Evidence]] = [[] for _ in texts]
    if asked:
        pieces = [texts[owner][start:end] for owner, (start, end), _ in asked]
        located = defender.locate(pieces, [label for _, _, label in asked])
        for (owner, (offset, _), _), found in zip(asked, located, strict=True):
            spans[owner] += [
                Evidence(span.start + offset, span.end + offset, span.text, span.reading)
                for span in found
            ]
    return spans


def spans_within(text: str, offset: int, spans: Iterable[Evidence]) -> tuple[Evidence, ...]:
    """The parts of `spans` in `text`, which starts at `offset`. Of two that overlap, the first."""
    kept: list[Evidence] = []
    for span in spans:
        start, end = max(span.start - offset, 0), min(span.end - offset, len(text))
        if start < end and all(end <= other.start or other.end <= start for other in kept):
            whole = end - start == span.end - span.start
            reading = span.reading if whole else fold(text[start:end])
            kept.append(Evidence(start, end, text[start:end], reading))
    return tuple(sorted(kept, key=lambda span: span.start))


def whole_text(text: str) -> tuple[Evidence, ...]:
    return (Evidence(0, len(text), text, fold(text)),) if text else ()
