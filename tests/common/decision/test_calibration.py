import numpy as np
import pytest

from common.decision.calibration import (
    LOWEST_THRESHOLD,
    SHORT_CHARS,
    Calibration,
    fit,
    log_odds,
    tail_scale,
)

VIOLATIONS = np.array([False, True, True])


def scored(random, *counts):
    """An overconfident model's logits and risks, and the truth, for so many rows of each label."""
    truth = np.repeat(np.arange(3), counts)
    logits = 3 * (random.normal(size=(len(truth), 3)) + 2.5 * np.eye(3)[truth])
    return logits, log_odds(logits, VIOLATIONS), truth


def fitted_on_benign(risks):
    logits = np.column_stack([np.zeros_like(risks), risks])
    start = Calibration(tail_scale=tail_scale(risks))
    return fit(logits, risks, np.zeros(len(risks), np.intp), {0: len(risks)}, start)


@pytest.mark.parametrize(("rows", "budget"), [(999, 0.01), (2999, 0.001), (150, 0.05)])
def test_new_benign_texts_exceed_a_threshold_at_about_its_budget(rows, budget):
    random = np.random.default_rng(0)
    thresholds = [
        fitted_on_benign(random.exponential(size=rows)).threshold(budget) for _ in range(60)
    ]
    assert 0.7 * budget < np.exp(-np.array(thresholds)).mean() < 1.2 * budget


def test_a_budget_too_small_for_the_rows_follows_their_tail():
    random = np.random.default_rng(0)
    thresholds = [
        fitted_on_benign(random.exponential(size=300)).threshold(0.001) for _ in range(99)
    ]
    assert 0.0005 < np.exp(-np.array(thresholds)).mean() < 0.0015


@pytest.mark.parametrize("calibration", [Calibration(), fitted_on_benign(np.linspace(0, 9, 500))])
def test_a_smaller_budget_has_a_higher_threshold(calibration):
    thresholds = [calibration.threshold(budget) for budget in (0.5, 0.1, 0.01, 0.001, 1e-6, 0)]
    assert np.isfinite(thresholds).all() and (np.diff(thresholds) > 0).all()


def test_easy_benign_rows_do_not_get_safe_texts_flagged():
    assert fitted_on_benign(np.linspace(-90, -80, 500)).threshold(0.01) == LOWEST_THRESHOLD


def test_scores_are_probabilities_at_the_prevalence_of_all_the_data():
    random, real = np.random.default_rng(0), (90_000, 8_000, 2_000)
    calibration = fit(*scored(random, 2000, 1000, 1000), dict(enumerate(real)), Calibration())
    logits, risks, truth = scored(random, *real)
    scores = calibration.probabilities(logits, risks)
    assert scores.mean(axis=0) == pytest.approx([0.08, 0.02], abs=0.01)
    for low, high in ((0, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 1)):
        alike = (low < scores[:, 0]) & (scores[:, 0] <= high)
        assert (truth[alike] == 1).mean() == pytest.approx(scores[alike, 0].mean(), abs=0.1)


@pytest.mark.parametrize("counts", [(1, 0, 0), (0, 3, 0), (2, 1, 1)])
def test_a_handful_of_rows_gives_a_usable_calibration(counts):
    logits, risks, truth = scored(np.random.default_rng(0), *counts)
    start = Calibration(tail_scale=tail_scale(risks[truth == 0]))
    calibration = fit(logits, risks, truth, {}, start)
    scores = calibration.probabilities(logits, risks)
    assert ((scores >= 0) & (scores <= 1)).all()
    assert calibration.threshold(0.01) <= calibration.threshold(0.001) < np.inf


def test_length_alone_does_not_raise_false_positives():
    random = np.random.default_rng(0)
    calibration = fitted_on_benign(random.exponential(2, size=20_000))
    riskiest = random.exponential(2, size=(5000, 100)).max(axis=1)
    threshold, (allowance,) = (
        calibration.threshold(0.01),
        calibration.length_allowance([100 * SHORT_CHARS]),
    )
    assert (riskiest - allowance > threshold).mean() < 0.02 < 0.5 < (riskiest > threshold).mean()


def test_a_preview_counts_what_a_threshold_would_flag():
    logits, risks, truth = scored(np.random.default_rng(0), 999, 300, 100)
    calibration = fit(logits, risks, truth, {0: 999, 1: 300, 2: 100}, Calibration())
    threshold = calibration.threshold(0.02)
    assert calibration.benign_over(threshold) == (risks[truth == 0] > threshold).sum() == 19
    caught = (risks[truth > 0] > threshold).mean()
    assert calibration.recall(threshold) == pytest.approx(caught, abs=0.002)
    assert Calibration().recall(threshold) is None
