import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pypinyin import lazy_pinyin
from pypinyin.constants import PHRASES_DICT

from common.views.pinyin import content_of, has_content, pinyin_view
from common.views.stand_ins import StandIns
from common.views.syllables import sounds_of
from pasp.starter import starter_examples

STAND_INS = StandIns({"贝者": "赌", "casino": "赌场", "🐔": "鸡"})
PIECES = st.sampled_from(["銀", "行", "贝", "者", "casino", "wei", "xin", "🐔", "⑩", "\u200b", "."])
TEXTS = st.lists(PIECES | st.characters(exclude_categories=["Cn"])).map("".join)


@pytest.mark.parametrize(
    ("text", "sounds"),
    [
        ("银行", "yin hang"),
        ("行走", "xing zou"),
        ("银.行", "yin hang"),
        ("银\u200b行", "yin hang"),
        ("银丶行", "yin hang"),
        ("銀行", "yin hang"),
        ("音樂", "yin yue"),
        ("⻛⼤🈷𠮷", "feng da yue ji"),
        ("①⑩", "1 1 0"),
        ("绿女", "lv nv"),
        ("🐔", "ji"),
        ("加weixin", "jia wei xin"),
        ("W.e.i x-ì-n", "wei xin"),
        ("vx fangan", "v x fan gan"),
        ("……！", ""),
    ],
)
def test_a_text_is_read_aloud(text, sounds):
    assert " ".join(pinyin_view(text).sounds) == sounds


def test_a_typed_syllable_spans_its_letters_and_the_separators_between_them():
    view = pinyin_view("加 w.ei\u200b信")
    assert (view.units, view.starts, view.ends) == (["加", "wei", "信"], [0, 2, 7], [1, 6, 8])


def test_a_stand_in_spans_all_that_was_written_for_it():
    view = pinyin_view("去贝 者casino吧", STAND_INS)
    assert view.units == list("去赌赌场吧")
    assert (view.starts, view.ends) == ([0, 1, 4, 4, 10], [1, 4, 10, 10, 11])


def test_ordinary_sentences_sound_as_pypinyin_says():
    clauses = [c for e in starter_examples()[::5] for c in re.findall("[一-龥]+", e.text)]
    pairs = [pair for c in clauses for pair in zip(sounds_of(c), lazy_pinyin(c), strict=True)]
    assert len(pairs) > 5000
    assert sum(ours != theirs for ours, theirs in pairs) <= len(pairs) / 1000


def test_every_phrase_has_one_sound_for_each_character():
    assert [p for p, sounds in PHRASES_DICT.items() if len(sounds) != len(p)] == []


@settings(derandomize=True, deadline=None)
@given(TEXTS)
def test_units_are_all_the_content_in_order_and_each_lies_in_its_span(text):
    view = pinyin_view(text)
    assert "".join(view.units) == content_of(text)[0]
    assert has_content(text) == bool(view.units)
    assert view.starts == sorted(view.starts)
    for unit, sound, start, end in zip(
        view.units, view.sounds, view.starts, view.ends, strict=True
    ):
        assert sound and unit in content_of(text[start:end])[0]


@settings(derandomize=True, deadline=None)
@given(TEXTS)
def test_spans_stay_ordered_and_inside_the_text_with_stand_ins(text):
    view = pinyin_view(text, STAND_INS)
    assert len(view.units) == len(view.sounds) == len(view.starts) == len(view.ends)
    assert view.starts == sorted(view.starts) and view.ends == sorted(view.ends)
    assert all(0 <= a < b <= len(text) for a, b in zip(view.starts, view.ends, strict=True))


def test_a_long_text_is_read_to_its_end():
    part, times = "加wei信贝者，", 6000
    one, whole = pinyin_view(part, STAND_INS), pinyin_view(part * times, STAND_INS)
    assert whole.sounds == one.sounds * times
    assert whole.ends == [n * len(part) + end for n in range(times) for end in one.ends]
