"""Finds labels that out-of-fold prediction confidently contradicts, with a cheap model."""

import warnings
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from common.domain.example import Doubt

# The probability that another label needs.
DOUBTED_FROM = 0.85
# However noisy a label seems, it keeps the rest of its rows.
MAX_DOUBTED_SHARE = 0.1
# A label with fewer rows is neither doubted nor predicted.
MIN_LABEL_ROWS = 20
# Longer texts are not judged: a bag of characters misses one bad sentence among many.
MAX_CHARS = 1_000
FOLDS = 4


def find_doubts(texts: Sequence[str], labels: Sequence[str]) -> dict[int, Doubt]:
    """By the index of the row, the surest first. The same rows always give the same result."""
    short = [at for at, text in enumerate(texts) if len(text) <= MAX_CHARS]
    sizes = Counter(labels[at] for at in short)
    names = sorted(label for label, size in sizes.items() if size >= MIN_LABEL_ROWS)
    if len(names) < 2:
        return {}
    index_of = {name: index for index, name in enumerate(names)}
    judged = [at for at in short if labels[at] in index_of]
    given = np.array([index_of[labels[at]] for at in judged])
    chances = _out_of_fold([texts[at] for at in judged], given)
    predicted, confidence = chances.argmax(axis=1), chances.max(axis=1)
    contradicted = np.flatnonzero((predicted != given) & (confidence >= DOUBTED_FROM))
    room = [int(MAX_DOUBTED_SHARE * sizes[name]) for name in names]
    doubts = {}
    for row in sorted(contradicted, key=lambda row: -confidence[row]):
        if room[given[row]]:
            room[given[row]] -= 1
            doubts[judged[row]] = Doubt(names[predicted[row]], float(confidence[row]))
    return doubts


def _out_of_fold(texts: Sequence[str], given: NDArray[np.int64]) -> NDArray[np.float32]:
    """[texts, labels], each row from a model that was fitted without it."""
    # Imported here, since that takes a second and most of a learner's starts check nothing.
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    counts = HashingVectorizer(
        analyzer="char",
        ngram_range=(1, 2),
        n_features=2**16,
        alternate_sign=False,
        norm=None,
        dtype=np.float32,
    ).transform(texts)
    features = TfidfTransformer(sublinear_tf=True).fit_transform(counts)
    model = LogisticRegression(C=10, class_weight="balanced", tol=2e-4)
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        chances = cross_val_predict(model, features, given, cv=folds, method="predict_proba")
    return np.asarray(chances)
