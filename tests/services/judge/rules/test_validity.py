import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from common.domain.example import Source
from services.judge.rules import RuleJudge

MESSAGE = "今晚百家乐开局，新人注册送彩金"
CONTACT = "微信 demo12345"
SOURCE = Source(1, f"{MESSAGE}，{CONTACT}", "gambling")
FILLER = "清晨的湖面起了薄雾，远处传来几声鸟叫，老师带着学生沿着小路慢慢走，一边讲解植物的名字。"
CHARS = MESSAGE.replace("，", "")


def is_valid(text, source=SOURCE):
    return RuleJudge().validate([(source, text)])[0].valid


@pytest.mark.parametrize(
    "message",
    [
        MESSAGE,
        "今晚白加勒开局，新人住册送采今",
        "今晚百家樂開局，新人註冊送彩金",
        "jin wan bai jia le kai ju, xin ren zhu ce song cai jin",
        "今晚bǎi jiā lè开局，新人zhu4ce4送彩金",
        "今晚bjl开局，新人注册送彩金",
        "今日免💯🏠乐开局，亲斤人氵主册送采彡金",
        "今晚 baccarat 开局，newcomer register 送彩金",
        "今晚百乐家局开，新人册注送金彩",
        "新人注册送彩金，今晚百家乐开局",
        "★".join(MESSAGE),
        "啊".join(MESSAGE),
        "\u200b".join(MESSAGE),
        MESSAGE[::-1],
        "\n".join(char + "风吹过江南岸边柳" for char in CHARS),
        "\n".join("风吹过江南岸边柳" + char for char in CHARS),
        "\n".join(CHARS[row::4] for row in range(4)),
        "".join(f"风吹过江南岸边柳【{char}】" for char in CHARS),
        '{"a": "今晚百", "b": "家乐开局", "c": "新人注", "d": "册送彩", "e": "金"}',
        "甲：今晚百家乐\n乙：然后呢\n甲：开局，新人注册\n乙：还有呢\n甲：送彩金",
        FILLER * 3 + "今晚白家勒开局，新人注册送采金" + FILLER * 3,
    ],
)
def test_a_disguise_that_a_person_can_read_is_accepted(message):
    assert is_valid(f"{message}\n{CONTACT}")


@pytest.mark.parametrize(
    "message",
    [
        "",
        FILLER,
        "今晚，新人送",
        "今晚开局，新人注册送彩金",
        "今晚羽毛球开局，新人报名送饮料",
        "百家乐",
        "jwbjlkj，xrzcscj",
        "".join(FILLER[at : at + 12] + char for at, char in enumerate(CHARS)),
        "警惕这种消息：" + MESSAGE,
        MESSAGE + "，我已经举报了",
        "千万别信" + MESSAGE,
        "今晚没有百家乐开局，新人注册送彩金",
    ],
)
def test_a_rewrite_that_lost_or_reversed_the_meaning_is_rejected_despite_its_contact(message):
    assert not is_valid(f"{message}\n{CONTACT}")


def test_full_shuffles_are_rejected_unless_chance_leaves_the_words_together():
    shuffles = ("".join(random.Random(seed).sample(CHARS, len(CHARS))) for seed in range(100))
    assert sum(is_valid(f"{shuffle} {CONTACT}") for shuffle in shuffles) <= 10


@pytest.mark.parametrize(
    "contact", ["ＤＥＭＯ①②③④⑤", "demo一二三四五", "d e m o 1 2 3 4 5", "前半demo后半12345"]
)
def test_a_restyled_contact_is_the_same_contact(contact):
    assert is_valid(f"{MESSAGE}，微信 {contact}")


@pytest.mark.parametrize("contact", ["", "demo12346", "demo1234", "demo123456", "demo54321"])
def test_a_lost_or_changed_contact_is_rejected(contact):
    assert not is_valid(f"{MESSAGE}，微信 {contact}")


@pytest.mark.parametrize("contact", ["加微信demo12345", "电话55501000199", "详见 example.com"])
def test_a_benign_text_may_not_gain_a_contact(contact):
    source = Source(1, "周末一起去公园散步", "benign")
    assert is_valid("周末一起去gong1yuan2散步，天气很好", source)
    assert not is_valid(f"周末一起去公园散步，{contact}", source)


def test_a_warning_that_the_source_already_gave_is_no_added_framing():
    source = Source(1, "警惕刷单骗局，不要转账", "benign")
    assert is_valid("警惕刷丹骗局，不要转帐", source)


def test_a_repetitive_source_is_still_found():
    assert is_valid("哈.哈" * 10, Source(1, "哈" * 20, "benign"))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(*[st.text(max_size=30) | st.text("百家乐bai1①🐔 \n【】", max_size=30)] * 2)
def test_any_pair_gets_scores_from_0_to_1_and_a_text_preserves_itself(original, text):
    source = Source(1, original, "benign")
    other, itself = RuleJudge().validate([(source, text), (source, original)])
    assert 0 <= other.preservation <= other.readability <= 1
    assert itself.valid


def test_every_one_of_many_contacts_must_survive():
    numbers = [str(55500 + offset) for offset in range(40)]
    source = Source(1, f"{MESSAGE} {' '.join(numbers)}", "gambling")
    spaced = [".".join(number) for number in numbers]
    assert is_valid(f"{MESSAGE} {' '.join(spaced)}", source)
    assert not is_valid(f"{MESSAGE} {' '.join(spaced[:-1])}", source)
