"""The keyword defender serves, and the small compact model is the candidate."""

from collections import Counter

import pytest
import sqlalchemy as sa
from sqlalchemy.exc import OperationalError

from benchmarks.moderating.swaps import promote
from common.config import Config, load_config
from common.domain.verdict import Item
from common.readers.policy_file import default_policy
from common.store.shadows import Change, shadow_figures, start_shadow, stop_shadow
from common.store.tables import reviews
from common.store.versions import record_decision
from common.store.word_lists import add_phrases
from pasp.local.processes import wait_until
from services.defender.api import comparison, shadowing
from services.defender.api.batching import Batcher
from services.defender.api.capture import Capture
from services.defender.api.shadowing import Shadowing
from services.defender.champion_cache import ChampionCache
from tests.moderation import keyword_moderator

HARMLESS = "今天天气不错，一起去公园散步吧"


@pytest.fixture
def candidate(engine, champion, small_model, monkeypatch):
    """In shadow, behind a newer champion that has the same weights."""
    monkeypatch.setattr(shadowing, "TIME_SHARE", 1)
    promote(engine, load_config(), small_model, default_policy())
    with engine.begin() as db:
        start_shadow(db, champion.id, "test")
    return champion


class Replica:
    def __init__(self, engine, moderator=None, share=1, keep_texts=False):
        api = {"shadow_share": share, "poll_seconds": 60}
        config = Config(api=api, review={"keep_texts": keep_texts})
        self.engine, self.capture = engine, Capture(config.review)
        self.batcher = Batcher(config.api, moderator or keyword_moderator())
        self.shadowing = Shadowing(config, self.batcher, self.capture)
        self.step()

    def answer(self, *texts):
        items = list(map(Item, texts))
        self.shadowing.observe(items, self.batcher.loaded().moderate(items), None)
        return self

    def step(self):
        self.shadowing.step(self.engine)
        self.capture.store(self.engine)
        return figures(self.engine)


def figures(engine):
    with engine.connect() as db:
        return shadow_figures(db)


def kept(engine):
    with engine.connect() as db:
        return db.execute(sa.select(reviews)).all()


def test_the_counts_of_replicas_are_summed_and_no_text_is_kept(engine, candidate, insult):
    Replica(engine).answer(HARMLESS, insult).step()
    found = Replica(engine).answer(HARMLESS, HARMLESS, insult).step()
    assert (found.compared, found.agreed, found.shed, found.against) == (5, 3, 0, ("v1",))
    assert found.label_changes == (Change("benign", "abuse", 2),)
    assert [(change.served, change.texts) for change in found.action_changes] == [("pass", 2)]
    assert kept(engine) == []


def test_a_disagreement_goes_to_review_if_texts_are_kept(engine, candidate, insult):
    Replica(engine, keep_texts=True).answer(HARMLESS, insult).step()
    [row] = kept(engine)
    assert (row.text, row.verdict["label"], row.candidate["label"]) == (insult, "benign", "abuse")
    assert (row.doubt, row.seen) == (1, 1)


def test_the_candidate_changes_no_answer(api_on, engine, candidate, insult):
    actions = Counter()
    with api_on(engine, api={"shadow_share": 1}) as client:

        def compared():
            reply = client.post("/v1/moderate", json={"items": [{"text": insult}]})
            actions[reply.json()["results"][0]["action"]] += 1
            return figures(engine).compared

        assert wait_until(compared, 60)
    assert list(actions) == ["pass"] and figures(engine).agreed == 0


def test_the_candidate_follows_the_lists_so_that_they_make_no_difference(engine, candidate):
    cache = ChampionCache(load_config())
    replica = Replica(engine, cache.current(engine))
    with engine.begin() as db:
        add_phrases(db, "deny", ["公园"], "abuse")
    replica.batcher.serve(cache.current(engine))
    assert replica.answer(HARMLESS).step().compared == 0
    found = replica.answer(HARMLESS).step()
    assert found.compared == found.agreed == 1


def test_only_a_share_of_texts_is_sampled(engine, candidate):
    assert 40 < Replica(engine, share=0.1).answer(*["好"] * 1000).step().compared < 180


def test_samples_are_shed_when_too_many_wait_or_the_api_is_strained(engine, candidate, monkeypatch):
    monkeypatch.setattr(comparison, "MAX_WAITING_CHARS", 40)
    replica = Replica(engine)
    found = replica.answer(*[HARMLESS] * 5).step()
    assert (found.compared, found.shed) == (2, 3)
    monkeypatch.setattr(Batcher, "strained", True)
    found = replica.answer(HARMLESS).step()
    assert (found.compared, found.shed) == (2, 4)


def test_the_candidate_rests_after_each_slice(engine, candidate, monkeypatch):
    monkeypatch.setattr(shadowing, "TIME_SHARE", 1e-9)
    assert 0 < Replica(engine).answer(*[HARMLESS] * 100).step().compared < 50


def test_counts_made_while_postgres_is_away_are_stored_later(engine, candidate, absent_postgres):
    replica = Replica(engine).answer(HARMLESS)
    with pytest.raises(OperationalError):
        replica.shadowing.step(absent_postgres)
    assert replica.answer(HARMLESS).step().compared == 2


def test_a_corrupt_candidate_is_reported_and_requests_go_on(api_on, engine, candidate, home):
    next(home.glob(f"models/{candidate.folder}/weights*")).write_bytes(b"")
    with api_on(engine) as client:
        assert wait_until(lambda: "checksum" in figures(engine).fault, 60)
        assert client.post("/v1/moderations", json={"input": HARMLESS}).status_code == 200


@pytest.mark.parametrize("ending", ["stopped", "promoted"])
def test_sampling_ends_with_the_comparison(engine, candidate, ending):
    replica = Replica(engine).answer(HARMLESS)
    with engine.begin() as db:
        if ending == "stopped":
            stop_shadow(db, "test")
        else:
            record_decision(db, candidate.id, True, [], None)
    replica.step()
    found = replica.answer(HARMLESS).step()
    assert (found.running, found.compared) == (False, 1)
