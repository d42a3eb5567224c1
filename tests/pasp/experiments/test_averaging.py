import math

import numpy as np
import pytest

from common.rates import wilson_interval
from pasp.experiments.averaging import mean_figures, mean_interval, with_cuts


def figures(rate, count=400, valid=True):
    interval = wilson_interval(rate, count)
    return {"asr": rate, "escape_rate": rate, "valid": valid} | {
        "intervals": {"asr": interval, "escape_rate": interval}
    }


def test_equal_seeds_leave_the_rows_error_and_unequal_ones_add_to_it():
    assert mean_interval([0.5] * 3, [(0.4, 0.55)] * 3) == pytest.approx((0.4, 0.55))
    seeds = 4.303 * 0.02 / math.sqrt(3)
    found = mean_interval([0.48, 0.5, 0.52], [(0.4, 0.55)] * 3)
    expected = 0.5 - math.hypot(0.1, seeds), 0.5 + math.hypot(0.05, seeds)
    assert found == pytest.approx(expected, abs=1e-4)


def test_a_seed_without_a_figure_or_with_invalid_ones_is_not_averaged_away():
    mean = mean_figures([figures(0.2), figures(None, valid=False)])
    assert (mean["asr"], mean["intervals"]["asr"], mean["valid"]) == (None, None, False)
    assert mean_figures([{"curve": [0, 1]}, {"curve": [1, 1]}]) == {"curve": [0.5, 1]}


def test_a_cuts_interval_covers_the_true_cut_95_times_in_100():
    draw, covered = np.random.default_rng(0), []
    for new, old in draw.binomial(400, (0.15, 0.6), (2000, 2)) / 400:
        low, high = with_cuts(figures(new), figures(old))["intervals"]["asr_cut"]
        covered.append(low <= 0.75 <= high)
    assert 0.93 < np.mean(covered) < 0.97


def test_there_is_no_cut_from_zero_or_from_invalid_figures():
    assert with_cuts(figures(0.1), figures(0.0))["asr_cut"] is None
    assert with_cuts(figures(0.1, valid=False), figures(0.5))["asr_cut"] is None
    whole = with_cuts(figures(0.0), figures(1.0))
    assert whole["asr_cut"] == whole["intervals"]["asr_cut"][1] == 1
