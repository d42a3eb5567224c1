"""The model's part of a verdict: windows and clauses, scored and held to the thresholds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from common.decision.calibration import Calibration, Floats, Thresholds, log_odds
from common.decision.passages import Passages, checked_read, read_passages
from common.decision.windows import Bounds, clauses
from common.domain.policy import BENIGN
from common.domain.verdict import Action
from common.models.protocols import Defender

# Past this many of a text's windows, only one that brings a new label gives evidence.
EXPLAINED_WINDOWS = 4
# A clause gives evidence of a further category from this score on.
EXPLAINED_FROM = 0.5
# A clause stays just below its window, whose label had the context.
_CLAUSE_CEILING = 0.99


@dataclass(slots=True)
class Finding:
    """`scores` follows the defender's violations, in order."""

    risk: float
    scores: list[float]
    intent: str
    label: str = BENIGN
    action: Action = "pass"
    # Passages that are over the review threshold, with the label that each speaks for.
    suspects: list[tuple[Bounds, str]] = field(default_factory=list)

    def explains(self, label: str) -> bool:
        return any(label == explained for _, explained in self.suspects)


@dataclass(frozen=True, slots=True)
class _Scored:
    """One row a passage. `risks` counts the enabled violations, and `any_risks` all of them."""

    allowances: Floats
    risks: Floats
    any_risks: Floats
    scores: Floats


@dataclass(frozen=True, slots=True)
class _Passage:
    """A window or a clause of text number `owner`; `row` is that of the window."""

    owner: int
    row: int
    bounds: Bounds
    risk: float
    scores: Floats


class Finder:
    def __init__(
        self,
        defender: Defender,
        calibration: Calibration,
        thresholds: Thresholds,
        enabled: Collection[str],
    ) -> None:
        self._defender, self._calibration, self._thresholds = defender, calibration, thresholds
        self._violations = np.arange(len(defender.labels)) > 0
        self._enabled = np.array([label in enabled for label in defender.labels])
        # Then a window's one reading may name a disabled category and hide an enabled one.
        self._some_disabled = not self._enabled[1:].all()

    def find(self, texts: Sequence[str], *, explain: bool) -> list[Finding]:
        """`explain` adds suspects and further categories. It changes no label and no action."""
        if not texts:
            return []
        passages = read_passages(self._defender, texts)
        allowances = self._calibration.length_allowance(passages.text_chars)
        windows = self._score(passages.logits, allowances)
        findings = _highest_of_each_text(passages, windows)
        if explain or self._some_disabled:
            alarming = self._alarming(passages, windows)
            suspected = [w for w in alarming if self._add_window(findings[w.owner], w)]
            # One reading names one category, so a second violation shows only in its own clause.
            doubtful = alarming if self._some_disabled else suspected
            for clause in self._read_clauses(texts, doubtful, windows):
                self._add_clause(findings[clause.owner], clause)
        for finding in findings:
            self._decide(finding)
        return findings

    def _score(self, logits: Floats, allowances: Floats) -> _Scored:
        any_risks = log_odds(logits, self._violations) - allowances
        risks = log_odds(logits, self._enabled) - allowances if self._some_disabled else any_risks
        scores = self._calibration.probabilities(logits, any_risks)
        return _Scored(allowances, risks, any_risks, scores)

    def _alarming(self, passages: Passages, windows: _Scored) -> list[_Passage]:
        """The windows in which any violation is over the review threshold, the riskiest first."""
        rows = np.flatnonzero(windows.any_risks > self._thresholds.review)
        rows = rows[np.argsort(-windows.risks[rows], kind="stable")]
        return [
            _Passage(owner, row, passages.bounds[row], windows.risks[row], windows.scores[row])
            for row, owner in zip(rows.tolist(), passages.owners[rows].tolist(), strict=True)
        ]

    def _read_clauses(
        self, texts: Sequence[str], doubtful: list[_Passage], windows: _Scored
    ) -> list[_Passage]:
        parts = [
            (window, bounds)
            for window in doubtful
            if len(found := clauses(texts[window.owner], window.bounds)) > 1
            for bounds in found
        ]
        if not parts:
            return []
        rows = [window.row for window, _ in parts]
        pieces = [texts[window.owner][start:end] for window, (start, end) in parts]
        logits = checked_read(self._defender, pieces).logits.astype(np.float64)
        alone = self._score(logits, windows.allowances[rows])
        risks = np.minimum(alone.risks, windows.any_risks[rows])
        scores = _held_below(alone.scores, windows.scores[rows])
        return [
            _Passage(window.owner, window.row, bounds, risk, own)
            for (window, bounds), risk, own in zip(parts, risks.tolist(), scores, strict=True)
        ]

    def _add_window(self, finding: Finding, window: _Passage) -> bool:
        """Whether it became a suspect."""
        if window.risk <= self._thresholds.review:
            return False
        label = self._top_label(window.scores)
        if len(finding.suspects) >= EXPLAINED_WINDOWS and finding.explains(label):
            return False
        finding.suspects.append((window.bounds, label))
        return True

    def _add_clause(self, finding: Finding, clause: _Passage) -> None:
        finding.risk = max(finding.risk, clause.risk)
        finding.scores = np.maximum(finding.scores, clause.scores).tolist()
        if clause.risk > self._thresholds.review:
            label = self._top_label(clause.scores)
            further = clause.scores.max() > EXPLAINED_FROM and not finding.explains(label)
            if further or not finding.suspects:
                finding.suspects.append((clause.bounds, label))

    def _decide(self, finding: Finding) -> None:
        if finding.risk > self._thresholds.review:
            finding.label = self._top_label(finding.scores)
            finding.action = "block" if finding.risk > self._thresholds.block else "review"

    def _top_label(self, scores: Sequence[float] | Floats) -> str:
        return self._defender.labels[1 + int(np.where(self._enabled[1:], scores, -1).argmax())]


def _highest_of_each_text(passages: Passages, windows: _Scored) -> list[Finding]:
    rows = passages.highest(windows.risks)
    scores = np.maximum.reduceat(windows.scores, passages.firsts).tolist()
    return [
        Finding(risk, own, passages.intents[row])
        for row, risk, own in zip(rows.tolist(), windows.risks[rows].tolist(), scores, strict=True)
    ]


def _held_below(clause_scores: Floats, window_scores: Floats) -> Floats:
    """Squared, since a clause out of context counts only if it is clear by itself."""
    violation = window_scores.sum(axis=1, keepdims=True)
    top = window_scores.max(axis=1, keepdims=True)
    return _CLAUSE_CEILING * np.minimum(clause_scores**2 * violation, top)
