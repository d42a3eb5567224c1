import asyncio
import threading

import pytest

from common.domain.verdict import Item
from common.errors import ModelAway
from common.settings.api import ApiConfig
from services.defender.api.batching import BATCH_CHARS, Batcher
from tests.moderation import KeywordDefender, keyword_moderator


def outcomes(requests, moderators=None, **limits):
    """Each request's labels, or the status of its refusal, when all arrive at once."""

    async def gather():
        batcher = Batcher(ApiConfig(**limits))
        own = moderators or [keyword_moderator()] * len(requests)
        calls = [
            batcher.moderate(list(map(Item, r)), m) for r, m in zip(requests, own, strict=True)
        ]
        results = await asyncio.gather(*calls, return_exceptions=True)
        # Whatever happened, the next request is served.
        assert await batcher.moderate([Item("好" * BATCH_CHARS)], keyword_moderator())
        return [[v.label for v in r] if isinstance(r, list) else r.status_code for r in results]

    return asyncio.run(gather())


def test_concurrent_requests_share_one_pass_and_get_their_own_verdicts():
    moderator = keyword_moderator()
    found = outcomes([["蠢货"], ["你好", "下注"], []], [moderator] * 3)
    assert found == [["insults"], ["benign", "bets"], []]
    assert moderator.defender.batches == [["蠢货", "你好", "下注"]]


def test_a_small_request_passes_between_the_slices_of_a_large_one():
    moderator = keyword_moderator()
    large, _ = outcomes([["好" * 100, "蠢货"] * 200, ["插队"]], [moderator] * 2)
    assert large == ["benign", "insults"] * 200
    assert "插队" in moderator.defender.batches[1] and len(moderator.defender.batches) > 3


def test_requests_for_two_versions_never_share_a_batch():
    old, new = keyword_moderator(), keyword_moderator()
    outcomes([["一"], ["二"]], [old, new])
    assert (old.defender.batches, new.defender.batches) == ([["一"]], [["二"]])


def test_only_the_request_that_breaks_the_model_fails():
    assert outcomes([["你好"], ["蠢货", "故障"], ["下注"]]) == [["benign"], 503, ["bets"]]


def test_a_model_that_is_away_is_not_asked_again_for_each_request():
    class Away(KeywordDefender):
        def read(self, texts):
            super().read(texts)
            raise ModelAway("down")

    moderator = keyword_moderator(defender=Away())
    assert outcomes([["一"], ["二"]], [moderator] * 2) == [503, 503]
    assert len(moderator.defender.batches) == 1


def test_requests_past_the_queue_are_shed():
    assert outcomes([["好"]] * 3, max_queued_requests=2) == [["benign"], ["benign"], 429]


def test_large_requests_are_shed_before_small_ones():
    large = ["好" * BATCH_CHARS]
    assert outcomes([large, large, ["好"]], max_queued_chars=100) == [["benign"], 429, ["benign"]]


@pytest.mark.parametrize("text", ["你好", "故障"])
def test_a_cancelled_request_does_not_disturb_the_others(text):
    release = threading.Event()

    class Slow(KeywordDefender):
        def read(self, texts):
            assert release.wait(30)
            return super().read(texts)

    async def scenario():
        batcher, moderator = Batcher(ApiConfig()), keyword_moderator(defender=Slow())
        gone, kept = (
            asyncio.create_task(batcher.moderate([Item(t)], moderator)) for t in (text, "蠢货")
        )
        await asyncio.sleep(0)
        gone.cancel()
        release.set()
        return await kept

    assert asyncio.run(scenario())[0].label == "insults"
