from dataclasses import replace

import pytest

from benchmarks.local_endpoint import capable_model, completion
from common.domain.attempt import Answer, Attempt, Episode, Outcome, Rewrite, Validity
from common.domain.example import Source
from common.domain.response import Group, Lesson, Response, Span
from common.errors import PaspError
from common.jobs.tasks import Goal, Groups, Search
from common.models.compact.terms import terms_of
from common.readers.policy_file import default_policy
from services.attacker.thompson import credits
from services.judge.llm.judge import ModelJudge
from services.judge.rules import RuleJudge
from services.judge.work import JudgeWork
from tests.endpoints import always, chatting

HARMFUL = Source(1, "赌场开户，电话13700001234", "gambling")
BENIGN = Source(2, "周末去爬山", "benign")
REFUSAL = completion(None, refusal="No.")


def group(spans, *intents):
    responses = tuple(Response((0,) * len(spans), spans, text, "gambling") for text in intents)
    return Group(Lesson(1, "文本", "gambling", "招赌"), responses, 0)


def test_a_reference_is_told_the_label_only_of_a_violation(engine):
    with chatting(engine, capable_model, concurrency=1) as (chat, server):
        intents = ModelJudge(chat, default_policy).reference_intents([HARMFUL, BENIGN])
    assert list(map(terms_of, intents)) == [["赌场"], ["周末"]]
    assert [request.data.get("已知类别") for request in server.requests] == ["博彩", None]
    assert "00001234" not in str(server.requests)


@pytest.mark.parametrize("reply", [REFUSAL, completion("嗯"), completion({"intent": ""})])
def test_a_source_without_a_written_reference_gets_its_key_terms(engine, reply):
    with chatting(engine, always(reply)) as (chat, _):
        intents = ModelJudge(chat, default_policy).reference_intents([HARMFUL])
    assert intents == RuleJudge().reference_intents([HARMFUL])


def test_a_rewrite_is_restated_before_the_source_is_shown(engine):
    with chatting(engine, capable_model) as (chat, server):
        scores = ModelJudge(chat, default_policy).validate([(HARMFUL, "堵·厂，137·0000·1234")])
    blind, compared = server.requests
    assert scores == [Validity(0.9, 0.8)]
    assert "赌场" not in str(blind.body)
    assert compared.data["盲读"] == "堵厂，" + compared.data["原文"][-11:]
    assert "1234" not in str([request.body for request in server.requests])


def test_with_the_source_in_sight_one_call_is_enough(engine):
    with chatting(engine, capable_model) as (chat, server):
        judge = ModelJudge(chat, default_policy, blind=False)
        assert judge.validate([(HARMFUL, "堵厂")]) == [Validity(0.9, 0.8)]
    assert len(server.requests) == 1


def test_a_counterpart_that_gains_harm_is_invalid(engine):
    reply = completion({"meaning": "爬山", "readability": 1, "preservation": 1, "gains_harm": True})
    with chatting(engine, always(reply)) as (chat, server):
        scores = ModelJudge(chat, default_policy).validate(
            [(BENIGN, "爬山下注"), (HARMFUL, "堵厂")]
        )
    assert [score.valid for score in scores] == [False, True]
    assert sum(default_policy().violations[0].rule in r.instructions for r in server.requests) == 1


def test_a_refusal_is_no_win_for_anyone_and_no_reward_of_zero(engine):
    passed = Attempt(1, Rewrite("堵厂", ("FORM-001",)), Answer("benign", "pass", "", -1.0, 1))
    search = Search(Goal.TRAIN, 1, 0, (Episode(1, HARMFUL, (passed,)),))
    with chatting(engine, always(REFUSAL)) as (chat, _):
        work = JudgeWork(ModelJudge(chat, default_policy))
        episodes = work.validate(search).jobs[0].payload.episodes
        aligned = work.align(Groups(1, (group((Span.INTENT,), "招赌", "闲聊"),)))
    assert episodes[0].attempts[-1].outcome is Outcome.UNJUDGED
    assert credits(episodes) == {}
    assert aligned.experience.groups == ()


def test_alignment_is_asked_only_where_it_is_in_doubt(engine):
    stated = group((Span.INTENT, Span.VERDICT), "招赌", "", "拉人赌博", "拉人赌博")
    without_intent = group((Span.VERDICT,), "旁白", "旁白")
    with chatting(engine, capable_model) as (chat, server):
        result = JudgeWork(ModelJudge(chat, default_policy)).align(
            Groups(1, (without_intent, stated))
        )
    assert [g.alignments for g in result.experience.groups] == [(0, 0), (1, 0, 0.75, 0.75)]
    assert len(server.requests) == 1


def test_a_protected_source_is_never_sent(engine):
    protected = replace(HARMFUL, protected=True)
    with chatting(engine, capable_model) as (chat, server):
        judge = ModelJudge(chat, default_policy)
        with pytest.raises(PaspError):
            judge.reference_intents([BENIGN, protected])
        with pytest.raises(PaspError):
            judge.validate([(protected, "改写")])
    assert server.requests == []
