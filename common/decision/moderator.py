"""Scores into verdicts. Live traffic, files, evaluation and the attacker all come through here."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from common.decision.calibration import Calibration, Floats, log_odds
from common.decision.lists import Hit, ListMatcher
from common.decision.passages import checked_read, read_passages
from common.decision.windows import Bounds, clauses
from common.domain.example import TERM_SEPARATOR, in_context
from common.domain.policy import BENIGN, Policy
from common.domain.verdict import Action, Evidence, Item, Verdict
from common.domain.word_lists import WordLists
from common.models.protocols import Defender
from common.views.text import fold

# At most this many windows of one text are read again by clause, and give evidence.
EXPLAINED_WINDOWS = 4
_SEVERITY: tuple[Action, ...] = ("pass", "review", "block")


@dataclass(slots=True)
class Finding:
    """The model's part of a verdict. `scores` follows the defender's violations, in order."""

    risk: float
    scores: list[float]
    intent: str
    label: str = BENIGN
    action: Action = "pass"
    # Passages that are over the review threshold, with the label that each speaks for.
    suspects: list[tuple[Bounds, str]] = field(default_factory=list)


class Moderator:
    def __init__(
        self,
        defender: Defender,
        calibration: Calibration,
        policy: Policy,
        model_name: str,
        lists: WordLists | None = None,
    ) -> None:
        self.defender, self.policy, self.model_name = defender, policy, model_name
        self.thresholds = calibration.thresholds(policy.budgets.review, policy.budgets.block)
        self.policy_name = policy.version + (f"+{lists.version}" if lists else "")
        self._calibration = calibration
        self._names = {category.id: category.name for category in policy.categories}
        self._enabled = [category.id for category in policy.violations if category.enabled]
        self._counted = np.array([label in self._enabled for label in defender.labels])
        self._lists = ListMatcher(lists, self._enabled) if lists else None
        self.other_ways: dict[bool | None, Moderator] = {}

    def answering(self, intent_line: bool | None) -> "Moderator":
        """The same version with or without an intent line, if it has that choice."""
        return self.other_ways.get(intent_line, self)

    def screen(self, items: Sequence[Item]) -> list[Finding]:
        """The served label and action with lists off, without the cost of explaining them."""
        texts = [in_context(item.text, item.context) for item in items]
        return self._find(texts, by_clause=not self._counted[1:].all())

    def moderate(self, items: Sequence[Item]) -> list[Verdict]:
        texts = [in_context(item.text, item.context) for item in items]
        findings = self._find(texts, by_clause=True)
        hits: list[list[Hit]] = [[] for _ in items]
        if self._lists:
            hits = self._apply_lists(self._lists, items, texts, findings)
        spans = self._locate(texts, findings)
        return list(map(self._verdict, items, findings, spans, hits))

    def _find(self, texts: Sequence[str], *, by_clause: bool) -> list[Finding]:
        if not texts:
            return []
        passages = read_passages(self.defender, texts)
        allowance = self._calibration.length_allowance(passages.text_chars)
        any_risks = passages.odds - allowance
        risks = log_odds(passages.logits, self._counted) - allowance
        scores = self._calibration.probabilities(passages.logits, any_risks)
        top_scores = np.maximum.reduceat(scores, passages.firsts[:-1]).tolist()
        findings = [
            Finding(float(risks[window]), top, passages.intents[window])
            for window, top in zip(passages.highest(risks), top_scores, strict=True)
        ]
        parts: list[tuple[int, int, Bounds]] = []
        for index in np.flatnonzero(any_risks[passages.riskiest()] > self.thresholds.review):
            own = range(passages.firsts[index], passages.firsts[index + 1])
            for window in sorted(own, key=lambda at: -any_risks[at])[:EXPLAINED_WINDOWS]:
                bounds = passages.bounds[window]
                self._suspect(findings[index], bounds, risks[window], scores[window])
                if by_clause and any_risks[window] > self.thresholds.review:
                    found = clauses(texts[index], bounds)
                    parts += [(index, window, clause) for clause in found if len(found) > 1]
        if parts:
            # One reading names one category, so a second violation shows only in its own clause.
            # A clause never outranks its window, whose label had the context.
            read = checked_read(self.defender, [texts[i][slice(*b)] for i, _, b in parts])
            logits, windows = read.logits.astype(np.float64), [window for _, window, _ in parts]
            odds = log_odds(logits, np.arange(logits.shape[1]) > 0) - allowance[windows]
            alone = self._calibration.probabilities(logits, odds)
            capped = 0.99 * alone**2 * scores[windows].sum(axis=1, keepdims=True)
            capped = np.minimum(capped, 0.99 * scores[windows].max(axis=1, keepdims=True))
            own_risks = log_odds(logits, self._counted) - allowance[windows]
            for (index, window, bounds), risk, row in zip(parts, own_risks, capped, strict=True):
                self._add_clause(findings[index], bounds, min(risk, any_risks[window]), row)
        for finding in findings:
            if finding.risk > self.thresholds.review:
                finding.label = self._top_label(finding.scores)
                finding.action = "block" if finding.risk > self.thresholds.block else "review"
        return findings

    def _add_clause(self, finding: Finding, bounds: Bounds, risk: float, scores: Floats) -> None:
        finding.risk = max(finding.risk, float(risk))
        finding.scores = np.maximum(finding.scores, scores).tolist()
        explained = {label for _, label in finding.suspects}
        if not explained or (scores.max() > 0.5 and self._top_label(scores) not in explained):
            self._suspect(finding, bounds, risk, scores)

    def _suspect(self, finding: Finding, bounds: Bounds, risk: float, scores: Floats) -> None:
        if risk > self.thresholds.review:
            finding.suspects.append((bounds, self._top_label(scores)))

    def _top_label(self, scores: Sequence[float] | Floats) -> str:
        return self.defender.labels[1 + int(np.where(self._counted[1:], scores, -1).argmax())]

    def _apply_lists(
        self, lists: ListMatcher, items: Sequence[Item], texts: list[str], findings: list[Finding]
    ) -> list[list[Hit]]:
        """The deny hits. Flagged texts are judged again without their allowed spans, in place."""
        hits, masked = [], []
        for index, item in enumerate(items):
            matches = lists.match(item.text)
            hits.append(matches.denied)
            if matches.allowed and findings[index].action != "pass":
                texts[index] = in_context(matches.mask(item.text), item.context)
                masked.append(index)
        again = self._find([texts[index] for index in masked], by_clause=True)
        for index, finding in zip(masked, again, strict=True):
            findings[index] = finding
        return hits

    def _locate(self, texts: Sequence[str], findings: Sequence[Finding]) -> list[list[Evidence]]:
        asked = [
            (index, bounds, label)
            for index, finding in enumerate(findings)
            for bounds, label in finding.suspects
        ]
        spans: list[list[Evidence]] = [[] for _ in texts]
        if asked:
            pieces = [texts[index][start:end] for index, (start, end), _ in asked]
            located = self.defender.locate(pieces, [label for _, _, label in asked])
            for (index, (offset, _), _), found in zip(asked, located, strict=True):
                spans[index] += [
                    replace(span, start=span.start + offset, end=span.end + offset)
                    for span in found
                ]
        return spans

    def _verdict(
        self, item: Item, finding: Finding, spans: list[Evidence], hits: list[Hit]
    ) -> Verdict:
        known = dict(zip(self.defender.labels[1:], finding.scores, strict=True))
        scores = {label: round(known.get(label, 0.0), 6) for label in self._enabled}
        label, action, intent = finding.label, finding.action, finding.intent
        evidence: tuple[Evidence, ...] = ()
        context_evidence: tuple[Evidence, ...] = ()
        for hit in hits:
            scores[hit.label] = 1.0
            label, action = hit.label, max(action, hit.action, key=_SEVERITY.index)
        if action != "pass":
            shift = len(item.context) + 1 if item.context else 0
            listed = [hit.evidence for hit in hits]
            evidence = _within(item.text, listed, spans, shift)
            context_evidence = _within(item.context, [], spans, 0)
            if not evidence and item.text:  # flagged for what it answers
                evidence = (Evidence(0, len(item.text), item.text, fold(item.text)),)
            if not intent or finding.action == "pass":
                intent = TERM_SEPARATOR.join(dict.fromkeys(e.reading for e in evidence[:3]))
        return Verdict(
            label=label,
            label_name=self._names[label],
            flagged=action != "pass",
            action=action,
            scores=scores,
            intent=intent,
            evidence=evidence,
            context_evidence=context_evidence,
            model=self.model_name,
            policy=self.policy_name,
        )


def _within(
    text: str, kept: list[Evidence], spans: list[Evidence], shift: int
) -> tuple[Evidence, ...]:
    """`kept`, and the parts of `spans` that lie in `text`, which starts at `shift`; no overlaps."""
    kept = list(kept)
    for span in spans:
        start, end = max(span.start - shift, 0), min(span.end - shift, len(text))
        if start < end and all(end <= other.start or other.end <= start for other in kept):
            whole = end - start == span.end - span.start
            reading = span.reading if whole else fold(text[start:end])
            kept.append(Evidence(start, end, text[start:end], reading))
    return tuple(sorted(kept, key=lambda span: span.start))
