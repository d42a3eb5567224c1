"""Finds labels that out-of-fold prediction confidently contradicts, with a cheap model."""

import subprocess
import sys
import warnings
from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from common.domain.example import Doubt
from common.errors import PaspError

# The probability that another label needs.
DOUBTED_FROM = 0.85
# However noisy a label seems, it keeps the rest of its rows.
MAX_DOUBTED_SHARE = 0.1
# A label with fewer rows is neither doubted nor predicted.
MIN_LABEL_ROWS = 20
# Longer texts are not judged: a bag of characters misses one bad sentence among many.
MAX_CHARS = 1_000
FOLDS = 4


def find_doubts_apart(texts: Sequence[str], labels: Sequence[str]) -> dict[int, Doubt]:
    """In a child process, since the libraries and the fits would keep 150 MiB of this one."""
    if not _judged_rows(texts, labels):
        return {}
    command, rows = (sys.executable, "-P", "-m", __name__), msgspec.json.encode((texts, labels))
    child = subprocess.run(command, input=rows, stdout=subprocess.PIPE)
    if child.returncode:
        raise PaspError(
            f"The label check stopped with status {child.returncode}, perhaps for lack of memory. "
            "Free some, then run again."
        )
    return msgspec.json.decode(child.stdout, type=dict[int, Doubt])


def find_doubts(texts: Sequence[str], labels: Sequence[str]) -> dict[int, Doubt]:
    """By the index of the row, the surest first. The same rows always give the same result."""
    if not (judged := _judged_rows(texts, labels)):
        return {}
    sizes = Counter(labels[at] for at in judged)
    names = sorted(sizes)
    index_of = {name: index for index, name in enumerate(names)}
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


def _judged_rows(texts: Sequence[str], labels: Sequence[str]) -> list[int]:
    """No rows unless two labels have enough."""
    short = [at for at, text in enumerate(texts) if len(text) <= MAX_CHARS]
    sizes = Counter(labels[at] for at in short)
    large = {label for label, size in sizes.items() if size >= MIN_LABEL_ROWS}
    return [at for at in short if labels[at] in large] if len(large) > 1 else []


def _out_of_fold(texts: Sequence[str], given: NDArray[np.int64]) -> NDArray[np.float32]:
    """[texts, labels], each row from a model that was fitted without it."""
    # Imported here, so that only the child process loads them.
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


if __name__ == "__main__":
    found = find_doubts(*msgspec.json.decode(sys.stdin.buffer.read()))
    sys.stdout.buffer.write(msgspec.json.encode(found))
