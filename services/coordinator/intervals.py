"""95% confidence intervals."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from common.rates import Interval

RESAMPLES = 2_000


def f1_intervals(answers: Iterable[tuple[str, str]]) -> tuple[dict[str, Interval], Interval | None]:
    """Of each true label's F1 and of their mean, from (true, given) pairs.

    A percentile bootstrap. Each label's rows are resampled apart, so no label ever goes missing.
    """
    cells = Counter(answers)
    labels = sorted({truth for truth, _ in cells})
    if not labels:
        return {}, None
    columns = labels + sorted({given for _, given in cells} - set(labels))
    counts = np.array([[cells[truth, given] for given in columns] for truth in labels])
    rows, own = counts.sum(1), np.arange(len(labels))
    shares = counts / rows[:, None]
    drawn = np.random.default_rng(0).multinomial(rows, shares, (RESAMPLES, len(labels)))
    f1 = 2 * drawn[:, own, own] / (rows + drawn.sum(1)[:, own])
    return dict(zip(labels, map(_middle, f1.T), strict=True)), _middle(f1.mean(1))


def _middle(samples: np.ndarray) -> Interval:
    low, high = np.quantile(samples, [0.025, 0.975])
    return float(low), float(high)
