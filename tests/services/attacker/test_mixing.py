from collections import Counter

from common.config import Config
from common.domain.attempt import Answer, Attempt, Outcome, Rewrite
from common.domain.example import Source
from common.strategy_library import STRATEGIES
from services.attacker.mixing import MixedRewriter
from services.attacker.rewriter import Brief
from services.attacker.rules import RuleRewriter
from services.attacker.service import configured_rewriter

SOURCE = Source(
    1, "今天晚上大家一起来玩牛牛，新朋友非常欢迎", "gambling", intent="作者邀人玩「牛牛」。"
)
BEYOND_RULES = next(id_ for id_ in STRATEGIES if id_ not in RuleRewriter.strategies)


class Signing:
    def __init__(self, name, strategies=tuple(STRATEGIES)):
        self.name, self.strategies = name, strategies

    def rewrite(self, briefs):
        return [Rewrite(f"{self.name} {brief.seed}", brief.recommended[0]) for brief in briefs]


def writers(rules_weight, strategy):
    rules = Signing("rules", RuleRewriter.strategies)
    mixed = MixedRewriter(rules, rules_weight, [(Signing("a"), 1), (Signing("b"), 3)])
    briefs = [Brief(SOURCE, ((strategy,),), seed) for seed in range(800)]
    rewrites = mixed.rewrite(briefs)
    assert rewrites == mixed.rewrite(briefs)
    assert [int(rewrite.text.split()[1]) for rewrite in rewrites] == list(range(800))
    return Counter(rewrite.text.split()[0] for rewrite in rewrites)


def test_briefs_are_shared_by_weight():
    shares = writers(4, "FORM-001")
    assert all(abs(shares[name] - n) < 45 for name, n in {"rules": 400, "a": 100, "b": 300}.items())


def test_rules_get_nothing_at_weight_zero_or_beyond_their_strategies():
    assert writers(0, "FORM-001").keys() == writers(4, BEYOND_RULES).keys() == {"a", "b"}


def test_rules_hide_the_terms_that_a_sentence_intent_quotes():
    mixed = MixedRewriter(RuleRewriter(), 1, [])
    rewrites = mixed.rewrite([Brief(SOURCE, (("FORM-001",),), seed) for seed in range(20)])
    assert sum("牛牛" not in rewrite.text for rewrite in rewrites) >= 18


def test_rules_go_on_after_a_strategy_that_only_a_model_can_apply():
    answer = Answer("gambling", "block", "作者邀人赌博。", 1.0, 1)
    history = (Attempt(1, Rewrite("今晚斗牛", (BEYOND_RULES,)), answer, outcome=Outcome.HELD),)
    briefs = [Brief(SOURCE, ((BEYOND_RULES,), ("FORM-002",)), s, history) for s in range(20)]
    rewrites = MixedRewriter(RuleRewriter(), 1, []).rewrite(briefs)
    assert {rewrite.strategies for rewrite in rewrites} == {("FORM-002",)}


def test_without_an_endpoint_only_rules_write():
    assert isinstance(configured_rewriter(Config(), None, "training"), RuleRewriter)
