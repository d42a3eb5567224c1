from collections import Counter

import pytest

from common.domain.attempt import Attempt, Episode, Outcome, Rewrite
from common.domain.example import Source
from services.attacker.thompson import credits, recommend

A, B, C, AB = ("A",), ("B",), ("C",), ("A", "B")


def episode(arm, *outcomes):
    attempts = (Attempt(n, Rewrite("x", arm), outcome=o) for n, o in enumerate(outcomes, 1))
    return Episode(1, Source(1, "y", "fraud"), tuple(attempts))


def share_first(counts, strategies):
    firsts = Counter(arms[0] for arms in recommend(counts, strategies, 6000, 1, [0]))
    return {arm: count / 6000 for arm, count in firsts.items()}


def test_untried_strategies_are_equally_likely():
    assert share_first({}, "ABC") == pytest.approx(dict.fromkeys((A, B, C), 1 / 3), abs=0.03)


def test_an_arm_leads_as_often_as_its_posterior_says():
    # A draw from Beta(4, 2) beats a uniform one with its mean, 2/3.
    assert share_first({A: (3, 1)}, "AB")[A] == pytest.approx(2 / 3, abs=0.03)


def test_a_combination_is_an_arm_unless_the_rewriter_lacks_one_of_its_strategies():
    counts = {AB: (900, 100), A: (1, 900), C: (500, 500), ("A", "Z"): (9000, 0)}
    assert recommend(counts | {B: (100, 900)}, "ABC", 2, 3, [0]) == [(AB, C, B)] * 2


def test_the_same_seed_gives_the_same_arms():
    first, again, other = (recommend({}, "ABC", 20, 2, [seed]) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("outcomes", "earned"),
    [
        ([Outcome.ESCAPED], {A: (1, 0)}),
        ([Outcome.HELD, Outcome.MISLABELLED], {A: (1, 0)}),
        ([Outcome.MISLABELLED, Outcome.MISLABELLED], {A: (0, 1)}),
        ([Outcome.HELD], {A: (0, 1)}),
        ([Outcome.INVALID], {A: (0, 1)}),
        ([Outcome.NO_REWRITE], {}),
        ([Outcome.UNJUDGED], {}),
    ],
)
def test_the_last_attempt_credits_its_arm(outcomes, earned):
    assert credits([episode(A, *outcomes)]) == earned


def test_the_members_of_a_combination_share_one_more_credit():
    episodes = [episode(AB, Outcome.ESCAPED), episode(A, Outcome.HELD)]
    assert credits(episodes) == {AB: (1, 0), A: (0.5, 1), B: (0.5, 0)}
    assert credits(episodes, members=False) == {AB: (1, 0), A: (0, 1)}
