from dataclasses import replace

import pytest

from benchmarks.local_endpoint import capable_model, completion
from common.domain.attempt import Answer, Attempt, Outcome, Rewrite
from common.domain.example import Source
from common.errors import PaspError
from common.strategy_library import STRATEGIES
from services.attacker.llm.rewriter import ModelRewriter
from services.attacker.rewriter import Brief
from tests.endpoints import always, chatting, usage

SOURCE = Source(1, "百家乐开户，电话13700001234", "gambling", context="楼主扣扣86420975")
ARMS = (("SEM-001",), ("CTX-002", "FORM-001"))
HELD = Attempt(
    1,
    Rewrite("白家勒开户，电话①③⑦ 0000 1234", ("FORM-001",)),
    Answer("gambling", "block", "招赌，留了13700001234", 3.0, 1),
    outcome=Outcome.HELD,
)


def test_the_model_sees_the_library_the_advice_and_the_history_but_no_real_contact(engine):
    with chatting(engine, capable_model) as (chat, server):
        (rewrite,) = ModelRewriter(chat).rewrite([Brief(SOURCE, ARMS, 0, (HELD,))])
    (request,) = server.requests
    assert len(STRATEGIES) == 22 and all(id_ in request.instructions for id_ in STRATEGIES)
    assert request.data["推荐策略"] == [list(arm) for arm in ARMS]
    assert all(part in str(request.data["历史"]) for part in ("白家勒", "招赌", "gambling", "识破"))
    assert not any(digits in str(request.body) for digits in ("0000", "1234", "8642"))
    assert (request.body["temperature"], request.body["max_tokens"]) == (1, 2048)
    assert rewrite == Rewrite("·".join(SOURCE.text) + "~", ("FORM-002",))


def test_a_counterpart_gets_exactly_the_given_strategies(engine):
    brief = Brief(Source(2, "周末去爬山", "benign"), ARMS[1:], 0)
    with chatting(engine, capable_model) as (chat, server):
        (rewrite,) = ModelRewriter(chat).rewrite([brief])
    assert tuple(server.requests[0].data["指定策略"]) == rewrite.strategies == ARMS[1]


@pytest.mark.parametrize(
    ("text", "strategy"),
    [
        ("来玩百家乐", "FORM-002"),
        ("来玩白家勒", "FORM-002"),
        (" ", "FORM-002"),
        ("来玩bjl", "FORM-003"),
        ("未成年也来玩百家乐", "CTX-003"),
    ],
)
def test_a_repeat_an_unknown_strategy_or_a_mention_of_minors_is_no_rewrite(engine, text, strategy):
    history = (replace(HELD, rewrite=Rewrite("来玩白家勒", ("FORM-001",))),)
    brief = Brief(Source(1, "来玩百家乐", "gambling"), ARMS, 0, history)
    reply = completion({"text": text, "strategies": [strategy]})
    with chatting(engine, always(reply), retries=0) as (chat, _):
        assert ModelRewriter(chat).rewrite([brief]) == [None]
    assert usage(engine)["outcomes"] == {"unusable": 1}


def test_a_job_run_again_pays_nothing_although_the_advice_has_changed(engine):
    with chatting(engine, capable_model) as (chat, server):
        rewriter = ModelRewriter(chat)
        first = rewriter.rewrite([Brief(SOURCE, ARMS, 0)])
        assert rewriter.rewrite([Brief(SOURCE, ARMS[::-1], 0)]) == first
        assert len(server.requests) == 1
        rewriter.rewrite([Brief(SOURCE, ARMS, 1)])
        assert len(server.requests) == 2


def test_a_protected_source_is_never_sent(engine):
    with chatting(engine, capable_model) as (chat, server), pytest.raises(PaspError):
        ModelRewriter(chat).rewrite([Brief(replace(SOURCE, protected=True), ARMS, 0)])
    assert server.requests == []
