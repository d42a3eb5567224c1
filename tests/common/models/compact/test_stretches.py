import numpy as np

from common.models.compact.stretches import Gap, find_stretches


def stretches_of(sizes, gaps):
    sizes = np.array(sizes)
    firsts = (sizes + 2).cumsum() - sizes - 2
    marked = np.zeros((sizes + 2).sum(), np.int64)
    marked[list(gaps)] = list(gaps.values())
    found = find_stretches(firsts, sizes, np.zeros(len(sizes), bool), marked)
    return {(first, last) for first, last in found[:2].T.tolist()}


def test_every_sentence_is_a_stretch_of_its_own():
    assert {(0, 7), (7, 18), (18, 23), (0, 23)} <= stretches_of(
        [23], {7: Gap.SENTENCE, 18: Gap.CLAUSE}
    )


def test_no_stretch_reaches_from_one_reading_into_the_next():
    found = stretches_of([30, 0, 9], {4: Gap.CLAUSE, 38: Gap.SENTENCE})
    readings = [(0, 30), (32, 32), (34, 43)]
    assert set(readings) <= found
    assert all(any(a <= first and last <= b for a, b in readings) for first, last in found)
