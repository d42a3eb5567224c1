import pytest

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


@pytest.mark.parametrize(("rule", "width"), [(" ", 5), ("", 3)], ids=["ruled", "narrow"])
def test_tall_columns_are_read_where_they_cannot_be_verse(rule, width):
    message = "".join(map(chr, range(0x4E50, 0x4E50 + 20 * width)))
    assert message in readings_of("\n".join(rule.join(message[row::20]) for row in range(20)))


def test_pinyin_spread_down_a_column_is_joined():
    assert "zhou末pa山" in readings_of("z末\nhp\noa\nu山")


def test_verses_of_one_length_are_lines():
    assert "周末去爬山" in readings_of("周山远水，末清风月，去小桥边，爬白云间，山色有无。")


def test_a_plain_sentence_has_no_other_reading():
    assert readings_of("周末去爬山，记得带水（两瓶）。") == []
