import random

import pytest

from common.decision.lists import MAX_HITS, ListMatcher
from common.domain.word_lists import WordLists
from tests.moderation import POLICY, judge


def hits(text, *denied, allow=()):
    matcher = ListMatcher(WordLists(allow, dict.fromkeys(denied, "bets")), ["bets"])
    return [(hit.evidence.text, hit.action) for hit in matcher.match(text).denied]


@pytest.mark.parametrize(
    ("phrase", "disguise", "action"),
    [
        ("时时彩", "时时彩", "block"),
        ("时时彩", "時時彩", "block"),
        ("時時彩", "时时彩", "block"),
        ("时时彩", "时*时 彩", "block"),
        ("时时彩", "时\u200b时\u200b彩", "block"),
        ("casino", "ＣａＳｉｎｏ", "block"),
        ("时时彩", "时，时，彩", "review"),
        ("时时彩", "shi shi cai", "review"),
        ("时时彩", "时时cai", "review"),
        ("百家乐", "白家勒", "review"),
    ],
)
def test_a_denied_phrase_is_found_through_the_views(phrase, disguise, action):
    assert hits(f"😀来玩{disguise}吧", phrase) == [(disguise, action)]


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("赌博", "我打赌博士不会来"),
        ("口交", "他在路口交警那里问路"),
        ("天上", "今天上班迟到了"),
        ("ass", "a first class ticket"),
        ("888", "订单号20888123"),
        ("赌博", "她在读博"),
    ],
)
def test_nothing_is_found_inside_or_across_other_words(phrase, text):
    assert hits(text, phrase) == []


def test_an_allow_entry_clears_a_hit_inside_it_and_no_other():
    assert hits("反对赌博，欢迎赌博", "赌博", allow=("反对赌博",)) == [("赌博", "block")]
    assert hits("反对賭博", "赌博", allow=("反对赌博",)) == []
    assert hits("网上赌博", "网上赌博", allow=("网上",)) == [("网上赌博", "block")]


def test_an_allow_entry_clears_its_own_span_from_the_model_and_no_other():
    lists = WordLists(allow=("百家乐超市",))
    assert not judge("去百家乐超市买菜", lists=lists).flagged
    assert not judge("几点关门", "百家乐超市", lists=lists).flagged
    verdict = judge("百家乐超市楼上可以玩百家乐", lists=lists)
    assert [(span.start, span.end) for span in verdict.evidence] == [(10, 13)]


def test_an_allow_entry_does_not_cut_into_other_words():
    assert judge("这个蠢货运气真好", lists=WordLists(allow=("货运",))).label == "insults"


def test_a_hit_in_the_context_is_shown_there():
    verdict = judge("有货", "出售筹码", lists=WordLists(deny={"筹码": "bets"}))
    assert [(span.start, span.text) for span in verdict.context_evidence] == [(2, "筹码")]


def test_the_surest_flag_names_the_verdict_and_the_severest_acts():
    lists = WordLists(deny={"时时彩": "bets", "笨蛋": "insults"})
    for text in ("笨蛋才玩shishicai", "蠢货才玩shishicai"):
        verdict = judge(text, lists=lists)
        assert (verdict.label, verdict.action, verdict.scores["bets"]) == ("insults", "block", 0.5)
    assert verdict.policy == f"{POLICY.version}+{lists.version}"


def test_doubtful_hits_cannot_crowd_out_a_sure_one():
    found = hits("时，时彩 shishicai " * 500 + "时时彩", "时时彩")
    assert len(found) == MAX_HITS and ("时时彩", "block") in found


def test_sixty_thousand_entries_load_and_match_in_the_longest_text():
    draw, chars = random.Random(0), list(map(chr, range(0x4E00, 0x9FA5)))
    phrases = ["".join(draw.choices(chars, k=4)) for _ in range(60_000)]
    text = "今天天气不错，我们去公园散步。" * 3300 + phrases[-1]
    assert hits(text, *phrases) == [(phrases[-1], "block")]
