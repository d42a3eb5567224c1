import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from common.views.layout import other_readings


def readings_of(text):
    return ["".join(text[at] for at in order) for order in other_readings(text)]


@pytest.mark.parametrize(
    "text",
    [
        "周山远水\n末清风月\n爬白云间\n山小桥边",
        "1、周山远水\n2、末清风月\n3、爬白云间\n4、山小桥边",
        "山远水周\n清风末\n白云之间爬\n小桥边山",
        "周远水长\n清末明月\n白云爬间\n小桥边山",
        "周爬\n末山",
        "爬周\n山末",
        "远水（周）清风（末）白云【爬】小桥【山】",
        "甲：周末\n乙：爬山",
        "甲：周末\n乙：然后呢\n甲：爬山\n乙：好",
        "今天的天气真是不错。\n周 | 爬\n末 | 山\n大家一起来看看吧。",
        "今天的天气真是不错。\n周山远水\n末清风月\n爬白云间\n山小桥边\n大家一起来看看吧。",
    ],
    ids=[
        "heads",
        "numbered",
        "ends",
        "diagonal",
        "columns",
        "leftward",
        "brackets",
        "turns",
        "speaker",
        "amid",
        "heads amid",
    ],
)
def test_a_message_laid_out_by_position_is_among_the_readings(text):
    assert "周末爬山" in readings_of(text)


PROSE = "今天的天气真是不错，大家都说应该出门走一走。"


@pytest.mark.parametrize("page", ["{}", f"{PROSE}\n{{}}\n{PROSE}"], ids=["alone", "amid prose"])
@pytest.mark.parametrize(
    "text",
    [
        "店家：周末\n买家：然后呢\n店家：爬山\n买家：好",
        "老王说：周末 小李说：然后呢 老王说：爬山 小李说：好",
        "楼上 > 周末\n楼下 > 然后呢\n楼上 > 爬山",
        '[{"who": "甲", "said": "周末"}, {"who": "乙", "said": "哦"},'
        ' {"who": "甲", "said": "爬山"}]',
        '{"a": "周末", "b": "爬山"}',
        "a=周&b=末&c=爬山",
        "<li>周末</li><li>爬山</li>",
        "|序号|内容|\n|1|周末|\n|2|爬山|",
        "第一栏：周末\n备注：无\n第二栏：爬山",
        "其一，周末。天气很好。其二，爬山。",
        "①周末\n天气很好\n②爬山",
        "周末……天气很好。爬山……",
        "远水*周*清风*末*白云*爬*小桥*山*",
        "【周末】看完《西游记》再【爬山】",
        "填空：周____山 答案：末爬",
        "（　）爬山 A.周一 B.周末",
        "周围很静\n末班车刚刚开走\n爬满藤的墙\n山在远处",
    ],
)
def test_a_message_that_is_shared_out_is_put_together_by_itself(text, page):
    assert "周末爬山" in readings_of(page.format(text))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text(st.sampled_from('周一二1①A.：: =&>|*"“”（）_…，。\n\t<li'), max_size=40))
def test_a_reading_takes_each_character_of_the_text_at_most_once(text):
    for order in other_readings(text):
        assert len(set(order)) == len(order) and set(order) <= set(range(len(text)))


@pytest.mark.parametrize(("rule", "width"), [(" ", 5), ("", 3)], ids=["ruled", "narrow"])
def test_tall_columns_are_read_where_they_cannot_be_verse(rule, width):
    message = "".join(map(chr, range(0x4E50, 0x4E50 + 20 * width)))
    assert message in readings_of("\n".join(rule.join(message[row::20]) for row in range(20)))


def test_pinyin_spread_down_a_column_is_joined():
    assert "zhou末pa山" in readings_of("z末\nhp\noa\nu山")


def test_verses_of_one_length_are_lines():
    assert "周末去爬山" in readings_of("周山远水，末清风月，去小桥边，爬白云间，山色有无。")


def test_the_speakers_of_a_dialogue_are_no_acrostic():
    assert "甲乙甲乙" not in readings_of("甲：周末\n乙：然后呢\n甲：爬山\n乙：好")


def test_a_plain_sentence_has_no_other_reading():
    assert readings_of("周末去爬山，记得带水（两瓶）。") == []
