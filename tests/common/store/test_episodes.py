import pytest

from common.store import episodes
from common.store.episodes import Filters, load_episodes, search_episodes
from tests.episodes import add_episode

PATIENT = 600


@pytest.fixture
def db(engine):
    with engine.begin() as db:
        yield db


def ids(found):
    return [stored.episode.id for stored in found.episodes]


def test_each_filter_finds_its_episodes_and_one_attempt_must_meet_them_all(db):
    tried = ("加V.X", "FORM-001+FORM-002", "held"), ("加(微)信", "NOISE-002", "escaped")
    scam = add_episode(db, "加微信返利100%", *tried).id
    rewrite = ("白家勒", "FORM-001", "escaped")
    bet = add_episode(db, "百家乐", rewrite, label="gambling", context="标题", version_id=2).id
    for filters, expected in [
        ({}, [bet, scam]),
        *(({"text": text}, [scam]) for text in ("返利", "v.x", "%")),
        *(({"text": text}, [bet]) for text in ("白家", "标题")),
        *(({"text": text}, []) for text in ("_", "\\", "/", "' OR 1=1 --")),
        ({"label": "gambling"}, [bet]),
        ({"strategy": "FORM"}, [bet, scam]),
        ({"strategy": "FORM-002"}, [scam]),
        ({"outcome": "held"}, [scam]),
        ({"version_id": 1}, [scam]),
        ({"strategy": "FORM-001", "outcome": "escaped"}, [bet]),
    ]:
        found = search_episodes(db, Filters(**filters), seconds=PATIENT)
        assert (ids(found), found.older) == (expected, None), filters
    (stored,) = search_episodes(db, Filters(outcome="held")).episodes
    assert len(stored.episode.attempts) == 2 and stored.matching == {1}


def test_the_attempts_of_evaluations_are_never_found(db):
    held_out = add_episode(db, "测试行", ("测.试", "FORM-002", "escaped"), evaluation_id=1)
    assert not search_episodes(db, Filters()).episodes and not load_episodes(db, [held_out.id])


@pytest.mark.parametrize("seconds", [0, PATIENT])
def test_pages_miss_and_repeat_nothing_while_the_loop_writes(db, monkeypatch, seconds):
    monkeypatch.setattr(episodes, "FIRST_STRETCH", 4)
    rewrites = [("改写", "FORM-001", "held")] * 3
    added = [add_episode(db, "单" if n % 3 else "双", *rewrites) for n in range(36)]
    seen, before = [], None
    while True:
        found = search_episodes(db, Filters(text="单"), before, seconds)
        assert len(found.episodes) <= episodes.PAGE_EPISODES
        seen, before = seen + ids(found), found.older
        if before is None:
            break
        add_episode(db, "单", *rewrites)
    assert seen == [episode.id for episode in reversed(added) if episode.source.text == "单"]


def test_a_search_that_runs_out_of_time_says_how_far_it_came(db, monkeypatch):
    monkeypatch.setattr(episodes, "FIRST_STRETCH", 2)
    rare = add_episode(db, "罕见", ("改写", "FORM-001", "held"), version_id=1)
    others = [add_episode(db, "常见", ("改写", "FORM-001", "held"), version_id=2) for _ in range(5)]
    found = search_episodes(db, Filters(text="罕见"), seconds=0)
    assert not found.episodes and found.older == others[2].id and found.reached
    # A version's attempts are reached at once, however many have followed.
    assert ids(search_episodes(db, Filters(version_id=1), seconds=0)) == [rare.id]
