"""Margins from plain counts: how much commoner each pattern is in a violation than in benign text.

Gradients leave a pattern near zero once its neighbours settle the label, and a disguise then hides
just those neighbours. Counts give every pattern its due.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from common.domain.balance import row_worth
from common.domain.response import Lesson
from common.models.compact.grams import SHARED_ROWS, GramTable
from common.models.compact.stretches import Indices

TRUST = 0.05
# Each label's shares of the patterns are mixed with this much of all labels' together.
SMOOTHING = 0.1
# A pattern seen this often is believed by half.
HALF_BELIEVED = 5.0


def tally(
    table: GramTable,
    labels: Sequence[str],
    batches: Iterable[tuple[Sequence[Lesson], Indices, Indices]],
) -> NDArray[np.float16]:
    """[rows, violations]. A batch is some lessons, their slots, and each position's lesson."""
    counts = np.zeros((table.size, len(labels)))
    for lessons, slots, owners in batches:
        found = np.unique(owners[:, None] * table.size + table.look_up(slots)[0])
        lesson, row = np.divmod(found, table.size)
        truth = np.array([labels.index(one.label) for one in lessons])
        worth = np.array([row_worth(one.label, one.dataset) for one in lessons])
        np.add.at(counts, (row, truth[lesson]), worth[lesson])
    counts[: 1 + SHARED_ROWS] = 0
    seen = counts.sum(axis=1, keepdims=True)
    anywhere = (seen + 1) / (seen.sum() + len(seen))
    shares = np.log(
        (1 - SMOOTHING) * counts / counts.sum(axis=0).clip(min=1) + SMOOTHING * anywhere
    )
    margins = TRUST * (shares[:, 1:] - shares[:, :1]) * seen / (seen + HALF_BELIEVED)
    # The network multiplies each row by its rarity.
    return (margins / table.rarity.clip(min=0.1)[:, None]).astype(np.float16)
