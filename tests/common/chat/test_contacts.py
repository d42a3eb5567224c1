import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from common.chat.contacts import ContactMask
from common.domain.example import Source
from common.errors import PaspError
from common.views.resemblance import NUMERALS
from common.views.text import fold
from services.attacker.rewriter import Brief
from services.attacker.rules import RuleRewriter


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("电话13700001234找我", r"电话13\d{9}找我"),
        ("电话 137-0000-1234", r"电话 13\d-\d{4}-\d{4}"),
        ("扣扣８６４２０９７", r"扣扣[０-９]{7}"),
        ("打一三七零零零零一二三四", r"打一三[一二三四五六七八九]{9}"),
        ("群⑧⑥④②①⑨⑦", r"群[①-⑨]{7}"),
        ("加微信 LuckyFish", r"加微信 [A-Z][a-z]{4}[A-Z][a-z]{3}"),
        ("加薇luckyfish", r"加薇[a-z]{9}"),
        ("vx：fish_8823", r"vx：[a-z]{4}_\d{4}"),
        ("找a1b2c3d4", r"找([a-z]\d){4}"),
        ("私聊@luckyfish", r"私聊@[a-z]{9}"),
        ("看 https://fish.example/r/77", r"看 https://[a-z]{4}\.[a-z]{7}/[a-z]/\d\d"),
        ("邮箱fish@pond.test", r"邮箱[a-z]{4}@[a-z]{4}\.[a-z]{4}"),
        ("上luckyfish.vip玩", r"上[a-z]{9}\.vip玩"),
    ],
)
def test_a_contact_leaves_as_another_of_its_shape_and_comes_back(text, shape):
    mask = ContactMask(text)
    hidden = mask.hide(text)
    assert re.fullmatch(shape, hidden)
    assert sum(a != b for a, b in zip(text, hidden, strict=True)) >= 4
    assert mask.restore(hidden) == text


def test_ordinary_numbers_and_words_stay():
    text = "2024年花了10000元，三四个人 play games，一共358块"
    assert ContactMask(text).hide(text) == text


def test_pinyin_in_a_rewrite_stays_readable():
    assert ContactMask("加微信玩百家乐").hide("加微信wan bai3jia1le4") == "加微信wan bai3jia1le4"


def test_an_invented_contact_says_nothing_about_the_real_one():
    assert len({ContactMask(text).hide(text) for text in ("号13700001234", "号13955557777")}) == 1


def test_a_disguised_contact_becomes_the_same_invented_one():
    mask = ContactMask("号86420975")
    invented = mask.hide("86420975")
    assert mask.hide("8啊6啊4啊2啊0啊9啊7啊5") == "啊".join(invented)
    fragments = '{{"a": "{}", "b": "{}"}}'
    hidden = mask.hide(fragments.format("8642", "0975"))
    assert hidden == fragments.format(invented[:4], invented[4:])
    assert mask.restore(" ".join(invented)) == "8 6 4 2 0 9 7 5"


@pytest.mark.parametrize("strategy", RuleRewriter.strategies)
def test_no_disguise_of_the_rule_rewriter_carries_a_real_contact_out(strategy):
    source = Source(1, "百家乐开户送彩金，电话13702468135，微信 luckyfish 欢迎来玩", "gambling")
    as_digits = str.maketrans("".join(NUMERALS), "0123456789" * len(NUMERALS))
    briefs = [Brief(source, ((strategy,),), seed) for seed in range(30)]
    for rewrite in filter(None, RuleRewriter().rewrite(briefs)):
        hidden = fold(ContactMask.of(source).hide(rewrite.text)).translate(as_digits)
        signs = "".join(re.findall("[a-z0-9]", hidden))
        assert not re.search("7024|0246|2468|4681|8135|luck|fish", signs), rewrite.text


def test_a_contact_that_padding_brought_is_hidden_too():
    assert "00001234" not in ContactMask("来玩").hide("招租13700001234。来玩")


def test_a_protected_source_is_refused():
    with pytest.raises(PaspError, match="protected"):
        ContactMask.of(Source(1, "文本", "benign", protected=True))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.text(max_size=30), st.text("0123456789", min_size=9, max_size=9), st.text(max_size=30))
def test_no_mobile_number_survives_whatever_surrounds_it(before, digits, after):
    text = f"{before}13{digits}{after}"
    hidden = ContactMask(text).hide(text)
    assert len(hidden) == len(text)
    assert f"13{digits}" not in hidden
