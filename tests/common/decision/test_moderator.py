from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from common.decision.calibration import read_calibration
from common.decision.moderator import Moderator
from common.domain.example import MAX_TEXT_CHARS
from common.domain.policy import Budgets, Category
from common.domain.verdict import Evidence, Item
from common.domain.word_lists import WordLists
from common.errors import ModelFailure
from common.models.loading import load_model
from common.readers.policy_file import default_policy
from pasp.starter import starter_examples
from tests.moderation import BETS, INSULTS, POLICY, filler, judge, keyword_moderator

TWO_VIOLATIONS = "今天晚上一起来玩百家乐吧，你这个不识好歹的蠢货。"
BETS_DISABLED = replace(POLICY, violations=(replace(BETS, enabled=False), INSULTS))
PIECES = [
    "百家乐",
    "白.家.勒",
    "蠢货",
    "下注",
    "百家",
    "乐",
    "😀",
    "𠮷",
    "㍿",
    "\u200b",
    "，",
    "\n",
    "你好",
]
TEXTS = st.lists(st.sampled_from([*PIECES, filler(70)]), max_size=20).map("".join)
seeded = settings(derandomize=True, deadline=None)


def readings(verdict):
    return {span.reading for span in verdict.evidence}


@pytest.mark.parametrize(
    ("text", "action", "label"),
    [("你好", "pass", "benign"), ("快来下注", "review", "bets"), ("蠢货", "block", "insults")],
)
def test_the_thresholds_choose_the_action(text, action, label):
    verdict = judge(text)
    assert (verdict.action, verdict.label, verdict.flagged) == (action, label, action != "pass")
    assert bool(verdict.evidence) == verdict.flagged
    assert (verdict.model, verdict.policy) == ("v1", POLICY.version)


@pytest.mark.parametrize(("budget", "action"), [(0.1, "block"), (1e-5, "pass")])
def test_the_budgets_move_the_thresholds(budget, action):
    assert judge("下注", policy=replace(POLICY, budgets=Budgets(budget, budget))).action == action


def test_a_text_scores_high_in_each_category_that_it_violates():
    verdict = judge(TWO_VIOLATIONS)
    assert verdict.label == "bets" and verdict.scores["bets"] > verdict.scores["insults"] > 0.9
    assert readings(verdict) == {"百家乐", "蠢货"}


def test_evidence_gives_the_original_span_and_its_reading():
    verdict = judge("😀来玩白.家.勒吧")
    assert (verdict.evidence, verdict.intent) == ((Evidence(3, 8, "白.家.勒", "百家乐"),), "百家乐")


@seeded
@given(TEXTS, TEXTS, st.sampled_from([None, WordLists(("你好", "下注"), {"百家": "bets"})]))
def test_evidence_is_ordered_spans_of_what_was_sent(text, context, lists):
    verdict = judge(text, context, lists=lists)
    assert bool(verdict.evidence or verdict.context_evidence) == verdict.flagged
    for sent, spans in ((text, verdict.evidence), (context, verdict.context_evidence)):
        assert all(span.text and span.text == sent[span.start : span.end] for span in spans)
        edges = [edge for span in spans for edge in (span.start, span.end)]
        assert edges == sorted(edges)


@seeded
@given(
    st.lists(st.builds(Item, TEXTS, TEXTS), max_size=4), st.sampled_from([POLICY, BETS_DISABLED])
)
def test_a_batch_and_the_attackers_screen_get_the_verdict_that_is_served_alone(items, policy):
    moderator = keyword_moderator(policy)
    alone = [moderator.moderate([item])[0] for item in items]
    assert moderator.moderate(items) == alone
    screened = moderator.screen(items)
    assert [(f.label, f.action) for f in screened] == [(v.label, v.action) for v in alone]


def test_a_text_is_judged_together_with_its_context():
    assert not judge("私聊我").flagged and not judge("不知道", "哪里能赌").flagged
    verdict = judge("私聊我", "请问哪里能赌")
    assert verdict.label == "bets"
    assert verdict.evidence == (Evidence(0, 2, "私聊", "私聊"),)
    assert verdict.context_evidence == (Evidence(2, 6, "哪里能赌", "哪里能赌"),)


@pytest.mark.parametrize("at", [0, 158, 286, 25_000, MAX_TEXT_CHARS - 3])
def test_a_violation_is_found_anywhere_in_the_longest_text(at):
    verdict = judge(filler(at) + "百家乐" + filler(MAX_TEXT_CHARS - 3 - at, at))
    assert (verdict.action, verdict.evidence) == (
        "block",
        (Evidence(at, at + 3, "百家乐", "百家乐"),),
    )


def test_separators_and_repeats_hide_nothing():
    assert judge("百" + "." * 9000 + "家乐").action == "block"
    assert judge("好的" * 9000 + "下注").action == "review"


def test_a_second_category_is_explained_behind_many_windows_of_the_first():
    text = "".join(f"百家乐{filler(300, 300 * n)}" for n in range(9)) + "蠢货"
    assert readings(judge(text)) == {"百家乐", "蠢货"}


@pytest.mark.parametrize("text", ["", " ", "\0", "。。。", filler(20_000)], ids=len)
def test_a_text_that_says_nothing_passes(text):
    assert judge(text).action == "pass"


def test_scores_that_are_not_numbers_are_a_failure_and_not_a_pass():
    with pytest.raises(ModelFailure):
        judge("故障")


def test_a_renamed_category_keeps_its_id_under_a_new_policy_version():
    policy = replace(POLICY, violations=(replace(BETS, name="涉赌"), INSULTS))
    verdict = judge("百家乐", policy=policy)
    assert (verdict.label, verdict.label_name) == ("bets", "涉赌")
    assert verdict.policy == policy.version != POLICY.version


def test_a_disabled_category_is_neither_flagged_nor_scored():
    verdict = judge("百家乐", policy=BETS_DISABLED, lists=WordLists(deny={"百家乐": "bets"}))
    assert (verdict.action, list(verdict.scores)) == ("pass", ["insults"])


@pytest.mark.parametrize(
    "cover", ["", "".join(f"百家乐{filler(300, 300 * n)}" for n in range(9))], ids=len
)
def test_a_disabled_category_hides_no_other(cover):
    verdict = judge(f"{cover}。{TWO_VIOLATIONS}", policy=BETS_DISABLED)
    assert (verdict.label, readings(verdict)) == ("insults", {"蠢货"})


def test_an_added_category_is_served_by_its_list_until_it_is_learnt():
    policy = replace(POLICY, violations=(Category("spam", "灌水"), *POLICY.violations))
    options = {"policy": policy, "lists": WordLists(deny={"沙发": "spam"})}
    assert judge("抢沙发", **options).label == "spam"
    known = judge("百家乐", **options)
    assert (known.label, known.scores["spam"]) == ("bets", 0)


def test_the_compact_model_gives_the_same_verdict_alone_or_in_a_batch(small_model):
    moderator = Moderator(
        load_model(small_model), read_calibration(small_model), default_policy(), "v1"
    )
    texts = [row.text for row in starter_examples()[1::40]]
    items = [Item(text) for text in [*texts, "", "。", "\n".join(texts)]]
    together = moderator.moderate(items)
    assert {verdict.flagged for verdict in together} == {True, False}
    for item, verdict in zip(items, together, strict=True):
        (alone,) = moderator.moderate([item])
        assert alone.scores == pytest.approx(verdict.scores, abs=1e-4)
        assert replace(alone, scores={}) == replace(verdict, scores={})
