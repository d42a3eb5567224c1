"""A second opinion on each reading as it stands, punctuation included.

It is a linear SVM, fitted once on a lineage's first rows. Self-play cannot wear it down, and its
mistakes are seldom the network's, so the two together label plain text better than either.
"""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from common.domain.balance import stratum_weight
from common.domain.response import Lesson
from common.models.compact.codes import plain_codes
from common.models.compact.grams import SHARED_ROWS, SLOTS, GramTable, choose_grams
from common.models.compact.stretches import Indices

Floats = NDArray[np.float32]

COST = 0.7
# Keeps one or two rare characters from counting as much as a whole sentence.
LEAST_ENERGY = 0.5
# These bound the time and memory of fitting.
MAX_ROWS_OF_LABEL = 30_000
MAX_ROW_CHARS = 300


@dataclass(frozen=True)
class WrittenReader:
    """`weights` has a row for patterns not `known`, one for each known one, then the intercept."""

    known: NDArray[np.int32]
    rarity: Floats
    weights: Floats

    def margins(self, texts: Sequence[str], starts: Indices, ends: Indices) -> Floats:
        """[spans, violations]. Offsets count through the texts, with a blank after each."""
        rows, values = _features(self._table, _slots(texts))
        terms = np.einsum("pk,pkv->pv", values, self.weights.take(rows, axis=0))
        running = np.column_stack([terms, (values**2).sum(axis=1)]).cumsum(axis=0, dtype=float)
        running = np.pad(running, ((1, 0), (0, 0)))
        sums = (running.take(ends, axis=0) - running.take(starts, axis=0)).astype(np.float32)
        return sums[:, :-1] / np.sqrt(sums[:, -1:] + LEAST_ENERGY) + self.weights[-1]

    @cached_property
    def _table(self) -> GramTable:
        return GramTable(self.known, self.rarity)

    @classmethod
    def fit(cls, labels: Sequence[str], lessons: Sequence[Lesson]) -> "WrittenReader":
        from scipy.sparse import csr_array
        from sklearn.svm import LinearSVC

        lessons = at_most(MAX_ROWS_OF_LABEL, lessons)
        texts = [lesson.text[:MAX_ROW_CHARS] for lesson in lessons]
        truth = np.array([labels.index(lesson.label) for lesson in lessons])
        owners = np.arange(len(texts), dtype=np.int32).repeat([len(text) + 1 for text in texts])
        slots = _slots(texts)
        known, rarity = choose_grams([(slots, truth[owners] > 0)], len(texts))
        rows, values = _features(GramTable(known, rarity), slots)
        energy = np.bincount(owners, (values**2).sum(axis=1))
        values = values / np.sqrt(energy + LEAST_ENERGY)[owners, None]
        cells = values.ravel(), (owners.repeat(2), rows.ravel())
        features = csr_array(cells, shape=(len(texts), 1 + len(known)))
        row_weights = _row_weights(lessons, truth > 0)
        weights = np.zeros((2 + len(known), len(labels)), np.float32)
        for label in range(len(labels)):
            if 0 < np.mean(truth == label) < 1:
                svm = LinearSVC(C=COST, tol=0.01, dual=True, random_state=0)
                svm.fit(features, truth == label, row_weights)
                weights[:, label] = np.append(svm.coef_, svm.intercept_)
        return cls(known, rarity, weights[:, 1:] - weights[:, :1])


def _slots(texts: Sequence[str]) -> Indices:
    """Hashes of each character alone and with the next. A blank follows each text."""
    codes = plain_codes("".join(text + "\0" for text in texts))
    codes[np.cumsum([len(text) + 1 for text in texts], dtype=np.int64) - 1] = 0
    following = np.roll(codes, -1)
    keys = np.column_stack([codes, (codes * 1_114_117 + following) % (2**31 - 1)])
    hashed = keys * 2_654_435_761 % (SLOTS - 1) + 1
    return hashed * np.column_stack([codes > 0, codes * following > 0])


def _features(table: GramTable, slots: Indices) -> tuple[NDArray[np.int32], Floats]:
    rows, values = table.look_up(slots)
    return (rows - SHARED_ROWS).clip(min=0), values * (rows > SHARED_ROWS)


def at_most(count: int, lessons: Sequence[Lesson]) -> list[Lesson]:
    seen: Counter[str] = Counter()
    kept = []
    for lesson in random.Random(0).sample(lessons, len(lessons)):
        seen[lesson.label] += 1
        if seen[lesson.label] <= count:
            kept.append(lesson)
    return kept


def _row_weights(lessons: Sequence[Lesson], harmful: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The shares with which SFT draws its rows."""
    strata = [(lesson.label, lesson.dataset) for lesson in lessons]
    each = {key: stratum_weight(*key, rows) / rows for key, rows in Counter(strata).items()}
    weights = np.array([each[stratum] for stratum in strata])
    for side in (harmful, ~harmful):
        weights[side] /= weights[side].sum()
    return weights * max(harmful.sum(), 1)
