from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from common.agreement import agreement_of


@settings(deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.booleans(), st.booleans()), max_size=30))
def test_kappa_is_scikit_learns_and_needs_both_of_the_judges_answers(pairs):
    judge, people = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    both = len(set(judge)) == 2
    expected = pytest.approx(cohen_kappa_score(judge, people)) if both else None
    assert agreement_of(Counter(pairs))["kappa"] == expected


def test_a_side_without_answers_has_no_figure():
    figures = agreement_of({(True, True): 3, (True, False): 1})
    assert (figures["agreement"], figures["accepted"]["confirmed"]) == (0.75, 0.75)
    assert figures["rejected"]["confirmed"] is figures["rejected"]["intervals"]["confirmed"] is None
