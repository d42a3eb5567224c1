"""Thresholds and probabilities for one version, fitted on held-out rows.

A text's risk is the model's log-odds of any violation, less an allowance for its length.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

CALIBRATION_FILE = "calibration.json"
MAX_BUDGET = 0.5
# However easy the held-out benign rows are, a text that the model finds this safe passes.
LOWEST_THRESHOLD = -3.0
# The allowance starts at this length, that of a long post, unless the defender names another.
SHORT_CHARS = 128
_TAIL_SHARE = 0.03
_MIN_TAIL_ROWS = 10
_QUANTILES = (np.arange(500) + 0.5) / 500


@dataclass(frozen=True, slots=True)
class Thresholds:
    review: float
    block: float


@dataclass(frozen=True, slots=True)
class Calibration:
    benign_rows: int = 0
    # The highest risks among them, in descending order.
    benign_risks: tuple[float, ...] = ()
    # Benign risks become e times rarer with each such step up.
    tail_scale: float = 1.0
    slope: float = 1.0
    intercept: float = 0.0
    sharpness: float = 1.0
    log_prevalence: tuple[float, ...] = ()
    # Evenly spaced quantiles of the held-out violations' risks. They only serve previews.
    violation_risks: tuple[float, ...] = ()
    short_chars: int = SHORT_CHARS

    def threshold(self, budget: float) -> float:
        """The risk that, in expectation, at most `budget` of new benign texts exceed."""
        if not self.benign_risks:
            return self.tail_scale * math.log(MAX_BUDGET / max(budget, 1e-9))
        allowed = max(min(budget, MAX_BUDGET), 1e-9) * (self.benign_rows + 1)
        if allowed < 1:  # too few rows to see so rare an event: follow the tail outwards
            found = self.benign_risks[0] - self.tail_scale * math.log(allowed)
        else:
            found = self.benign_risks[min(int(allowed), len(self.benign_risks)) - 1]
        return max(found, LOWEST_THRESHOLD)

    def thresholds(self, review_budget: float, block_budget: float) -> Thresholds:
        return Thresholds(self.threshold(review_budget), self.threshold(block_budget))

    def benign_over(self, threshold: float) -> int:
        """How many of the held-out benign rows exceed one of this version's thresholds."""
        return sum(risk > threshold for risk in self.benign_risks)

    def recall(self, threshold: float) -> float | None:
        """The share of held-out violations that exceed it, if this version recorded theirs."""
        risks = self.violation_risks
        return sum(risk > threshold for risk in risks) / len(risks) if risks else None

    def length_allowance(self, chars: Sequence[int]) -> Floats:
        """A text n times as long has n times the chances to look bad by accident."""
        return self.tail_scale * np.log(np.maximum(1, np.asarray(chars) / self.short_chars))

    def probabilities(self, logits: Floats, risks: Floats) -> Floats:
        """[texts, violations], at the prevalence of the imported data."""
        violation = _sigmoid(self.slope * risks + self.intercept)
        return violation[:, None] * _shares(logits, self.sharpness, self.log_prevalence)


def read_calibration(folder: Path, name: str = CALIBRATION_FILE) -> Calibration:
    return msgspec.json.decode((folder / name).read_bytes(), type=Calibration)


def log_odds(logits: Floats, counted: NDArray[np.bool_]) -> Floats:
    """Of the `counted` labels against the others."""
    if not counted.any():
        return np.full(len(logits), -np.inf)
    total = np.logaddexp.reduce
    return total(logits[:, counted], axis=1) - total(logits[:, ~counted], axis=1)


def tail_scale(benign_risks: Floats) -> float:
    """The mean excess of the highest risks, which is an exponential tail's scale."""
    count = max(_MIN_TAIL_ROWS, round(_TAIL_SHARE * len(benign_risks)))
    tail = np.sort(benign_risks)[-count - 1 :]
    return max(float((tail[1:] - tail[0]).mean()), 0.1) if len(tail) > 1 else 1.0


def fit(
    logits: Floats,
    risks: Floats,
    truth: NDArray[np.intp],
    rows: Mapping[int, int],
    start: Calibration,
) -> Calibration:
    """`truth` indexes the labels, 0 being benign. `rows` counts each label in all the data.

    `start` gave the risks their allowance for length, which is kept.
    """
    held_out = np.bincount(truth, minlength=logits.shape[1])
    counts = np.array([max(rows.get(label, 0), 1) for label in range(logits.shape[1])])
    # Small labels give a larger share of their rows to calibration; this undoes that.
    weights = (counts / np.maximum(held_out, 1))[truth] * len(truth) / counts.sum()
    harmful = truth > 0
    prior = math.log(counts[1:].sum() / counts[0])
    slope, intercept = _logistic(risks, harmful, weights, prior)
    # Training draws a category by the root of its size, so half the prior is already learnt.
    log_prevalence = tuple((np.log(counts[1:] / counts[1:].sum()) / 2).tolist())

    def surprise(sharpness: float) -> float:
        shares = _shares(logits[harmful], sharpness, log_prevalence)
        right = shares[np.arange(len(shares)), truth[harmful] - 1]
        return float(-np.log(right + 1e-9).sum() + math.log(sharpness) ** 2)

    benign = np.sort(risks[~harmful])[::-1]
    return replace(
        start,
        benign_rows=len(benign),
        benign_risks=tuple(benign[: math.ceil(MAX_BUDGET * (len(benign) + 1))].tolist()),
        slope=slope,
        intercept=intercept,
        sharpness=min(np.geomspace(0.1, 4, 41).tolist(), key=surprise),
        log_prevalence=log_prevalence,
        violation_risks=_quantiles(risks[harmful], weights[harmful]),
    )


def _quantiles(risks: Floats, weights: Floats) -> tuple[float, ...]:
    if not len(risks):
        return ()
    return tuple(np.quantile(risks, _QUANTILES, weights=weights, method="inverted_cdf").tolist())


def _logistic(
    risks: Floats, harmful: NDArray[np.bool_], weights: Floats, prior: float
) -> tuple[float, float]:
    """Platt scaling, pulled gently toward the model's own odds so that few rows suffice."""
    inputs = np.column_stack([risks, np.ones_like(risks)])
    start, pull = np.array([1.0, prior]), 0.5 * np.eye(2)
    fitted = np.array([0.0, prior])
    for _ in range(50):
        chance = _sigmoid(inputs @ fitted)
        gradient = inputs.T @ (weights * (chance - harmful)) + pull @ (fitted - start)
        curvature = inputs.T @ (inputs * (weights * chance * (1 - chance))[:, None]) + pull
        fitted -= np.clip(np.linalg.solve(curvature, gradient), -0.5, 0.5)
    return max(float(fitted[0]), 0.01), float(fitted[1])


def _shares(logits: Floats, sharpness: float, log_prevalence: tuple[float, ...]) -> Floats:
    scaled = sharpness * logits[:, 1:] + np.asarray(log_prevalence or 0.0)
    return np.exp(scaled - np.logaddexp.reduce(scaled, axis=1, keepdims=True))


def _sigmoid(values: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -values))
