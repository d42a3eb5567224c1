import html
import json
import re

import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

from common.domain.example import Example
from common.store import episodes, tables
from common.store.handover import handed_post
from common.store.judge_marks import marked_agreement
from pasp.cli import app
from tests.episodes import add_episode

HOSTILE = '"><script>alert(1)</script>\u202e'
REWRITES = [
    ("加.微.信", "FORM-002", "held"),
    ("乱码", "FORM-001", "invalid"),
    ("加薇信", "FORM-001+NOISE-001", "escaped"),
]


@pytest.fixture
def episode(engine):
    with engine.begin() as db:
        return add_episode(db, "加微信返利", *REWRITES, context="标题")


def mark(client, episode, number, word):
    return client.post(f"/attacks/{episode.id}/{number}/mark", data={"judge": word})


def figures(engine):
    with engine.connect() as db:
        return marked_agreement(db)


def test_an_empty_page_says_why(viewer):
    assert "There is no episode yet" in viewer.get("/attacks").text
    assert "No episode matches" in viewer.get("/attacks?text=x").text


def test_an_episode_shows_its_source_rewrites_readings_and_scores(viewer, episode):
    blank_form = "text=&label=&strategy=&outcome=&version="
    filled = "text=薇&label=fraud&strategy=NOISE&outcome=escaped&version=1"
    for url in (f"/attacks?{blank_form}", f"/attacks?{filled}", f"/attacks/{episode.id}"):
        page = viewer.get(url).text
        for shown in ("加微信返利", "标题", "加.微.信", "NOISE-001", "读法3", "same meaning 0.20"):
            assert shown in page
        assert 'name="judge"' not in page and "/fix?from" not in page


def test_hostile_text_is_shown_as_text(viewer, engine):
    with engine.begin() as db:
        add_episode(db, HOSTILE, (HOSTILE, HOSTILE[:-1], "escaped"), context=HOSTILE)
    page = viewer.get("/attacks", params={"text": HOSTILE[:-1]}).text
    assert "<script>alert" not in page and "\u202e" not in page and page.count("U+202E") == 3


def test_a_search_that_stops_early_says_so_and_goes_on(viewer, engine, episode, monkeypatch):
    monkeypatch.setattr(episodes, "FIRST_STRETCH", 3)
    monkeypatch.setattr(episodes.search_episodes, "__defaults__", (None, 0))
    with engine.begin() as db:
        for _ in range(2):
            add_episode(db, "别的", *REWRITES)
    page = viewer.get("/attacks?text=返利&outcome=escaped").text
    assert "Older ones have not been searched" in page and "No episode matches" not in page
    older = viewer.get(html.unescape(re.search(r'id="older".*?href="(.*?)"', page)[1])).text
    assert "加微信<mark>返利</mark>" in older and "to the oldest that is kept" in older


def test_a_malformed_search_is_refused(viewer):
    too_big = 2**63
    for query in ("text=%00", f"text={'长' * 101}", "strategy=%25", "outcome=won", "version=x"):
        assert viewer.get(f"/attacks?{query}").is_client_error, query
    for path in (f"?before={too_big}", f"?version={too_big}", f"/{too_big}", "/7"):
        assert viewer.get(f"/attacks{path}").is_client_error, path


def test_held_out_rows_can_be_neither_seen_nor_marked_nor_fixed(reviewer, engine):
    with engine.begin() as db:
        held_out = add_episode(db, "测试行", *REWRITES, evaluation_id=1)
        assert handed_post(db, f"episode-{held_out.id}-3", "reviewer") is None
    assert "测试行" not in reviewer.get("/attacks").text
    assert reviewer.get(f"/attacks/{held_out.id}").status_code == 404
    assert mark(reviewer, held_out, 3, "right").status_code == 400


def test_an_escape_is_handed_to_the_fix_page_by_reference(reviewer, engine, episode):
    (given,) = re.findall(r'href="/fix\?from=(.*?)"', reviewer.get("/attacks").text)
    with engine.connect() as db:
        assert handed_post(db, given, "reviewer") == Example("加薇信", "fraud", "标题")
        for other in ("", "episode-1", "episode-1-9", f"episode-{'9' * 30}-1", "try-1"):
            assert handed_post(db, other, "reviewer") is None


def test_a_rewrite_counts_once_by_its_newest_mark(viewer, reviewer, admin, engine, episode):
    assert mark(viewer, episode, 3, "right").status_code == 403
    assert mark(reviewer, episode, 1, "right").status_code == 400, "the judge never saw it"
    mark(reviewer, episode, 3, "wrong")
    mark(admin, episode, 3, "right")
    assert "<strong>50%</strong>" in mark(reviewer, episode, 2, "wrong").text
    (judge,) = json.loads(CliRunner().invoke(app, ["agreement", "marks", "--json"]).stdout)[
        "judges"
    ]
    assert (judge["judge"], judge["marks"], judge["agreement"]) == ("rules", 2, 0.5)
    assert judge["accepted"]["confirmed"] == judge["rejected"]["confirmed"] == 1
    assert "not blind" in CliRunner().invoke(app, ["agreement", "marks"]).stdout
    mark(reviewer, episode, 2, "none")
    assert [(one["marks"], one["agreement"]) for one in figures(engine)] == [(1, 1)]


def test_taking_back_a_mark_that_is_not_there_changes_nothing(reviewer, episode, changes):
    assert mark(reviewer, episode, 3, "none").is_success and changes() == []


def test_each_mark_counts_for_the_judge_of_its_own_run(reviewer, engine, deployment):
    deployment.add_usual_rows()
    made = []
    for judge in ({}, {"endpoint": {"url": "http://127.0.0.1/v1", "model": "a-model"}}):
        deployment.configure(judge=judge)
        deployment.start()
        made.append(deployment.call(add_episode, "加微信", *REWRITES))
    for episode, word in zip(made, ("right", "wrong"), strict=True):
        mark(reviewer, episode, 3, word)
    found = {one["judge"]: one["agreement"] for one in figures(engine)}
    assert found == {"rules": 1, "a-model": 0}


def test_a_mark_outlives_its_attempt_but_not_its_forgotten_source(reviewer, engine, episode):
    mark(reviewer, episode, 3, "right")
    with engine.begin() as db:
        db.execute(sa.delete(tables.attempts))
    assert figures(engine)[0]["marks"] == 1
    CliRunner().invoke(app, ["forget", "加微信返利"], catch_exceptions=False)
    assert not figures(engine)
