import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from common.models.vision.evidence import MAX_CLAUSES, by_occlusion, by_sound, locate
from common.views.pinyin import content_of


def logits_of(texts):
    return np.array([[0, 5 * ("下注" in text)] for text in texts], np.float32)


def test_intent_words_are_found_by_sound_in_any_order():
    found = by_sound("送cai jin，快来玩白.家.勒", "作者推广百家乐、彩金")
    assert [(e.text, e.reading) for e in found] == [("白.家.勒", "百家乐"), ("cai jin", "彩金")]


def test_one_syllable_or_two_digits_are_no_match():
    assert by_sound("他家有12个", "回家、12") == []


def test_occlusion_finds_the_clause_that_the_label_needs():
    (found,) = by_occlusion("你好，今晚 下注吧！再见", 1, logits_of)
    assert (found.text, found.reading) == ("今晚 下注吧", "今晚下注吧")


def test_occlusion_reads_a_text_a_bounded_number_of_times():
    read = []
    by_occlusion("你好，" * 60, 1, lambda texts: read.extend(texts) or logits_of(texts))
    assert len(read) == MAX_CLAUSES + 1


@settings(derandomize=True, deadline=None)
@given(
    text=st.text("白家勒下注，\n .a㈱🐔\u200b①", max_size=30),
    intent=st.text("百家乐、株a1", max_size=8),
)
def test_a_text_with_content_always_has_evidence_at_true_offsets(text, intent):
    (found,) = locate([text], [intent], [1], logits_of)
    assert bool(found) == bool(content_of(text)[0])
    assert all(e.reading and e.text and text[e.start : e.end] == e.text for e in found)
