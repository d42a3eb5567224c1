import pytest

from common.domain.example import TERM_SEPARATOR, Source
from services.judge.rules import RuleJudge


def terms(text):
    return RuleJudge().reference_intents([Source(1, text, "benign")])[0].split(TERM_SEPARATOR)


def test_terms_are_whole_folded_words_with_the_most_telling_first():
    assert terms("我們今天一起玩百家樂")[0] == "百家乐"


def test_stop_words_numbers_contacts_and_stickers_are_no_terms():
    assert set(terms("需要兼职代发的可以来，300 demo12345 [玫瑰]")) == {"兼职", "代发"}


def test_there_are_at_most_three():
    assert len(terms("苹果、香蕉、葡萄、西瓜和菠萝都很新鲜")) == 3


def test_a_word_that_the_dictionary_lacks_is_kept_whole():
    assert "抖音" in terms("我在抖音上")


@pytest.mark.parametrize("text", ["是的", "hello", "12345", "🐔", "[图片]"])
def test_any_content_gives_a_term(text):
    assert terms(text) != [""]


def test_punctuation_gives_none():
    assert terms("？！ ") == [""]
