import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from common.views.characters import MAX_EXPANSION
from common.views.text import fold, text_view


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("銀行轉賬", "银行转账"),
        ("音楽", "音乐"),
        ("⼤⼈", "大人"),
        ("⻛⻢", "风马"),
        ("🈷入", "月入"),
        ("①⑵❸４𝟓⑩", "1(2)34510"),
        ("8\ufe0f\u20e3", "8"),
        ("ＶＸ🅠🇶ⓠ", "vxqqq"),
        ("Ьеt", "bet"),
        ("𠮷", "吉"),
        ("jiā lǜ", "jia lv"),
        ("加\u200b微\u202e信\ufeff\u3164\0\ud800", "加微信"),
        ("👍🏽", "👍"),
        ("一\u3000二\u2028三", "一 二\n三"),
        ("ﷺ", "ﷺ"),
    ],
)
def test_a_character_is_read_as_its_plain_form(written, plain):
    assert fold(written) == plain


def test_offsets_skip_what_is_dropped_and_repeat_what_expands():
    view = text_view("加\u200b㈱信")
    assert (view.text, list(view.offsets)) == ("加(株)信", [0, 2, 2, 2, 3])


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(exclude_categories=["Cn"]) | st.sampled_from("銀⑩\u200b㈱\n")))
def test_each_folded_character_comes_from_the_character_at_its_offset(text):
    view = text_view(text)
    pairs = list(zip(view.offsets, view.text, strict=True))
    assert list(view.offsets) == sorted(view.offsets)
    assert len(view.text) <= MAX_EXPANSION * len(text)
    for at, char in enumerate(text):
        assert "".join(folded for offset, folded in pairs if offset == at) == fold(char)
