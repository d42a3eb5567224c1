import pytest

from common.models.compact.terms import terms_of


@pytest.mark.parametrize(
    ("intent", "terms"),
    [
        ("百家乐、开户", ["百家乐", "开户"]),
        ("", []),
        ("作者推广「百家樂」、「彩金」，诱导他人玩「百家乐」。", ["百家乐", "彩金"]),
    ],
)
def test_listed_and_quoted_terms_are_taken_as_they_are(intent, terms):
    assert terms_of(intent) == terms


def test_a_plain_sentence_gives_its_rarest_words():
    terms = terms_of("作者推广博彩网站，希望大家充值。")
    assert len(terms) == 3 and {"博彩", "充值"} <= set(terms)
