"""Scores into verdicts. Live traffic, files, evaluation and the attacker all come through here."""

from collections.abc import Sequence

from common.decision.calibration import Calibration
from common.decision.evidence import locate_suspects, spans_within, whole_text
from common.decision.findings import Finder, Finding
from common.decision.lists import Hit, Matches, matcher_for
from common.domain.example import TERM_SEPARATOR, in_context
from common.domain.policy import Policy
from common.domain.verdict import Action, Evidence, Item, Verdict
from common.domain.word_lists import WordLists
from common.models.protocols import Defender

_SEVERITY: tuple[Action, ...] = ("pass", "review", "block")
# The least score that a deny hit gives its category.
_HIT_SCORES: dict[Action, float] = {"review": 0.5, "block": 1.0}
_INTENT_TERMS = 3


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
        self._names = {category.id: category.name for category in policy.categories}
        self._enabled = [category.id for category in policy.violations if category.enabled]
        self._finder = Finder(defender, calibration, self.thresholds, self._enabled)
        self._lists = matcher_for(lists, tuple(self._enabled)) if lists else None
        self.other_ways: dict[bool | None, Moderator] = {}

    def answering(self, intent_line: bool | None) -> "Moderator":
        """The same version with or without an intent line, if it has that choice."""
        return self.other_ways.get(intent_line, self)

    def screen(self, items: Sequence[Item]) -> list[Finding]:
        """The served label and action with lists off, without the cost of explaining them."""
        texts = [in_context(item.text, item.context) for item in items]
        return self._finder.find(texts, explain=False)

    def moderate(self, items: Sequence[Item]) -> list[Verdict]:
        texts = [in_context(item.text, item.context) for item in items]
        findings = self._finder.find(texts, explain=True)
        hits: list[list[Hit]] = [[] for _ in items]
        if self._lists:
            matches = list(map(self._lists.match, texts))
            hits = [found.denied for found in matches]
            self._clear_allowed(texts, findings, matches)
        spans = locate_suspects(self.defender, texts, findings)
        return list(map(self._verdict, items, findings, spans, hits))

    def _clear_allowed(
        self, texts: list[str], findings: list[Finding], matches: list[Matches]
    ) -> None:
        """Flagged texts are judged again without their allowed spans, in place."""
        doubted = [
            at for at, f in enumerate(findings) if f.action != "pass" and matches[at].allowed
        ]
        masked = [matches[at].mask(texts[at]) for at in doubted]
        again = self._finder.find(masked, explain=True)
        for at, text, finding in zip(doubted, masked, again, strict=True):
            texts[at], findings[at] = text, finding

    def _verdict(
        self, item: Item, finding: Finding, spans: list[Evidence], hits: list[Hit]
    ) -> Verdict:
        known = dict(zip(self.defender.labels[1:], finding.scores, strict=True))
        scores = {label: round(known.get(label, 0.0), 6) for label in self._enabled}
        label, action, intent = finding.label, finding.action, finding.intent
        if hits:
            label, action = _with_hits(finding, hits, scores)
        evidence: tuple[Evidence, ...] = ()
        context_evidence: tuple[Evidence, ...] = ()
        if action != "pass":
            spans = [hit.evidence for hit in hits] + spans
            text_offset = len(in_context("", item.context))
            context_evidence = spans_within(item.context, 0, spans)
            # Without a span of its own, a text is flagged for what it answers.
            evidence = spans_within(item.text, text_offset, spans) or whole_text(item.text)
            if not intent or finding.action == "pass":
                readings = dict.fromkeys(span.reading for span in spans[:_INTENT_TERMS])
                intent = TERM_SEPARATOR.join(readings)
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


def _with_hits(finding: Finding, hits: list[Hit], scores: dict[str, float]) -> tuple[str, Action]:
    """The top label and the severest action of the lists and the model. Raises `scores`."""
    for hit in hits:
        scores[hit.label] = max(scores[hit.label], _HIT_SCORES[hit.action])
    flags: list[Hit | Finding] = [*hits] if finding.action == "pass" else [*hits, finding]
    label = max((flag.label for flag in flags), key=scores.__getitem__)
    return label, max((flag.action for flag in flags), key=_SEVERITY.index)
