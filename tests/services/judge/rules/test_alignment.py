import pytest

from services.judge.rules import RuleJudge

REFERENCE = "百家乐、注册、彩金"


def score(stated, reference=REFERENCE):
    return RuleJudge().align([(reference, stated)])[0]


@pytest.mark.parametrize(
    "stated", [REFERENCE, "彩金、百家樂、注册", "招人注册玩百家乐，并许诺彩金"]
)
def test_all_the_terms_in_any_order_or_in_a_sentence_are_complete(stated):
    assert score(stated) == 1


def test_two_terms_of_three_are_most_of_it():
    assert score("百家乐、注册") == pytest.approx(0.75, abs=0.01)


def test_a_term_still_in_disguise_earns_part_of_its_credit():
    assert score("注册、彩金") < score("白加勒、注册、彩金") < score("百家勒、注册、彩金") < 1


def test_wrong_terms_cost_and_repeats_earn_nothing():
    assert score("百家乐、苹果、雨伞") < score("百家乐、苹果") < score("百家乐")
    assert score("百家乐、百家乐、百家乐") == score("百家乐")


def test_unrelated_terms_score_nothing():
    assert score("苹果、雨伞") == 0


def test_an_empty_statement_is_right_only_for_an_empty_reference():
    assert (score(""), score("", reference=""), score("苹果", reference="")) == (0, 1, 0)
