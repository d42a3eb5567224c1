import re

import pytest

from common.domain.verdict import Evidence
from services.console.posts import post_html


def inside(*arguments):
    return re.fullmatch("<bdi [^>]*>(.*)</bdi>", post_html(*arguments), re.DOTALL)[1]


def test_markup_stays_text_even_when_a_span_cuts_it():
    shown = inside('<b x="&">', [Evidence(0, 2, "", "")])
    assert shown == "<mark>&lt;b</mark> x=&#34;&amp;&#34;&gt;"


@pytest.mark.parametrize(
    "char", "\u202e\u2067\u200b\u200d\ufeff\u3164\u2028\x1b\ud800\U000e0041", ids=ascii
)
def test_a_character_that_draws_nothing_is_shown_by_its_code(char):
    shown = inside(f"加{char}我")
    assert char not in shown and f">U+{ord(char):04X}<" in shown


def test_emoji_and_line_breaks_stay_whole():
    assert inside("👨‍👩‍👧❤️\r\n好") == "👨‍👩‍👧❤️\n好"


def test_a_joiner_outside_an_emoji_is_shown_though_another_is_inside_one():
    assert inside("👨‍👩‍👧加\u200d我").count("U+200D") == 1


def test_spans_count_code_points_and_may_overlap_or_overrun():
    spans = [Evidence(2, 4, "", ""), Evidence(3, 5, "", ""), Evidence(6, 10**9, "", "")]
    assert inside("😀𠮷白家勒开户", spans) == "😀𠮷<mark>白家勒</mark>开<mark>户</mark>"


def test_a_cut_text_says_that_it_goes_on():
    assert (inside("一二三", (), 2), inside("一二", (), 2)) == ("一二…", "一二")
