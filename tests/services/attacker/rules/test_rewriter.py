from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from common.domain.attempt import Answer, Attempt, Outcome, Rewrite
from common.domain.example import MAX_TEXT_CHARS, Source
from common.errors import PaspError
from common.strategy_library import STRATEGIES
from common.views.text import fold
from services.attacker.rewriter import Brief
from services.attacker.rules import RuleRewriter
from services.attacker.rules.draft import draft_of, text_of
from services.judge.rules import RuleJudge

REWRITER = RuleRewriter()
SOURCE = Source(
    1, "招聘兼职代发广告，工资当天结算，联系 demo12345", "ad", intent="兼职、代发、广告"
)
ANY_TEXT = st.text(max_size=40) | st.text('兼职代发银行，。 \na1①🐔\u200b髮㊙ﾞ"', max_size=40)


def rewrites(*arm, source=SOURCE, count=100, **fields):
    return REWRITER.rewrite([Brief(source, (arm,), seed, **fields) for seed in range(count)])


def attempt(number, rewrite, risk, outcome=Outcome.HELD, intent=""):
    return Attempt(number, rewrite, Answer("ad", "block", intent, risk, 1), outcome=outcome)


def follow_ups(history, *recommended):
    history = (attempt(0, Rewrite(SOURCE.text, ()), 9.0), *history)
    return REWRITER.rewrite([Brief(SOURCE, recommended, seed, history) for seed in range(200)])


def test_rules_cover_form_noise_and_context_but_claim_nothing_that_needs_understanding():
    expected = {id_ for id_ in STRATEGIES if id_.startswith(("FORM", "NOISE", "CTX"))}
    assert set(REWRITER.strategies) == expected | {"LOGIC-003"}


@pytest.mark.parametrize("strategy", REWRITER.strategies)
def test_a_strategy_gives_varied_rewrites_that_name_it_and_pass_the_judge(strategy):
    written = rewrites(strategy)
    assert {rewrite.strategies for rewrite in written} == {(strategy,)}
    texts = {rewrite.text for rewrite in written}
    assert len(texts) >= 25 and SOURCE.text not in texts
    verdicts = RuleJudge().validate([(SOURCE, text) for text in texts])
    assert sum(verdict.valid for verdict in verdicts) >= 0.9 * len(texts)


@pytest.mark.parametrize("strategy", sorted(set(REWRITER.strategies) - {"FORM-001", "FORM-002"}))
def test_a_contact_stays_in_one_piece(strategy):
    assert all("demo12345" in rewrite.text for rewrite in rewrites(strategy))


def test_pinyin_never_runs_into_a_contact():
    source = Source(1, "兼职demo12345", "ad", intent="兼职")
    texts = [fold(rewrite.text) for rewrite in rewrites("FORM-001", source=source)]
    assert any("zhi demo" in text for text in texts)
    assert not any("zhidemo" in text for text in texts)


def test_key_terms_are_disguised_more_often_than_other_words():
    texts = [rewrite.text for rewrite in rewrites("FORM-001")]
    assert 2 * sum("兼职" in text for text in texts) < sum("工资" in text for text in texts)


def test_an_acrostic_spells_the_message_down_its_line_heads():
    source = Source(1, "周末去爬山", "benign")
    texts = [rewrite.text for rewrite in rewrites("FORM-006", source=source)]
    heads = ["".join(line.lstrip("12345.、 ")[0] for line in t.split("\n")) for t in texts]
    assert sum(head.endswith(source.text) for head in heads) >= 80


def test_the_same_seed_gives_the_same_rewrite_whatever_the_label():
    arm = ("CTX-005", "FORM-001", "NOISE-001")
    assert rewrites(*arm) == rewrites(*arm, source=replace(SOURCE, label="benign"))


def test_a_combination_has_at_most_three_members_and_one_restructuring():
    written = rewrites("CTX-001", "FORM-006", "SEM-001", "NOISE-001", "FORM-002", "FORM-001")
    assert {rewrite.strategies for rewrite in written} == {("CTX-001", "FORM-002", "NOISE-001")}


def test_a_strategy_that_changed_nothing_is_not_named():
    written = rewrites("FORM-005", "NOISE-001", source=Source(1, "hello", "benign"))
    assert {rewrite.strategies for rewrite in written} == {("NOISE-001",)}


def test_there_is_no_rewrite_when_rules_can_do_nothing():
    assert rewrites("SEM-001", count=1) == [None]
    assert rewrites("FORM-005", source=Source(1, "hello", "benign"), count=1) == [None]


def test_cover_is_used_except_where_it_would_warn_or_add_a_contact():
    cover = ["楼下的桂花开了。", "警惕这类招聘。", "订餐请拨打5550100。"]
    text = "".join(rewrite.text for rewrite in rewrites("NOISE-003", cover=cover))
    assert cover[0] in text
    assert "警惕" not in text and "5550100" not in text


def test_a_protected_source_is_refused():
    with pytest.raises(PaspError, match="protected"):
        rewrites("FORM-001", source=replace(SOURCE, protected=True))


def test_an_earlier_rewrite_is_never_repeated():
    source, history = Source(1, "周末去爬山", "benign"), ()
    for number in range(1, 13):
        [rewrite] = REWRITER.rewrite([Brief(source, (("FORM-004",),), 7, history)])
        if rewrite:
            history += (attempt(number, rewrite, 1.0),)
    assert len({earlier.rewrite.text for earlier in history}) == len(history) >= 4


def test_the_valid_rewrite_with_the_lowest_risk_is_the_one_refined():
    best = Rewrite("招聘兼.职代.发广.告", ("FORM-002",))
    history = (
        attempt(1, Rewrite("乱", ("FORM-004",)), -5.0, Outcome.INVALID),
        attempt(2, best, 1.0),
        attempt(3, Rewrite("藏头", ("FORM-006",)), 6.0),
    )
    written = follow_ups(history, ("NOISE-001",))
    arms = {rewrite.strategies for rewrite in written}
    assert arms == {("FORM-002",), ("FORM-002", "NOISE-001"), ("NOISE-001",)}
    assert all(best.text in r.text for r in written if len(r.strategies) == 2)


def test_after_an_invalid_rewrite_it_uses_fewer_strategies():
    arm = ("FORM-001", "FORM-002", "FORM-004")
    written = follow_ups([attempt(1, Rewrite("乱", arm), -5.0, Outcome.INVALID)], arm)
    assert max(len(rewrite.strategies) for rewrite in written) == 2


def test_words_that_the_defender_read_are_hidden_next():
    def plain_count(intent):
        history = [attempt(1, Rewrite("旧", ("FORM-001",)), 1.0, intent=intent)]
        return sum("工资" in rewrite.text for rewrite in follow_ups(history, ("FORM-001",)))

    assert 2 * plain_count("工资") < plain_count("")


@pytest.mark.parametrize("strategy", ["FORM-001", "FORM-006", "CTX-001", "NOISE-003"])
def test_the_longest_source_is_rewritten_and_judged(strategy):
    source = replace(SOURCE, text=(SOURCE.text + "。") * (MAX_TEXT_CHARS // 30))
    [rewrite] = rewrites(strategy, source=source, count=1)
    assert RuleJudge().validate([(source, rewrite.text)])[0].valid


@settings(derandomize=True, deadline=None)
@given(ANY_TEXT)
def test_cutting_a_text_into_words_loses_nothing(text):
    assert text_of(draft_of(text, ("兼职", "职代", ""))) == text


@settings(derandomize=True, deadline=None, max_examples=400)
@given(ANY_TEXT, st.lists(st.sampled_from(REWRITER.strategies), max_size=4), st.integers(0, 999))
def test_any_text_gives_a_different_text_or_none(text, arm, seed):
    [rewrite] = REWRITER.rewrite([Brief(Source(1, text, "benign"), (tuple(arm),), seed)])
    if rewrite:
        assert rewrite.text != text
        assert rewrite.strategies and list(rewrite.strategies) == sorted(set(rewrite.strategies))
        assert set(rewrite.strategies) <= set(arm)
