import re
from dataclasses import replace

import pytest
import sqlalchemy as sa

from common.domain.fix import FixState
from common.readers.policy_file import default_policy
from common.store.fixes import find_fixes, update_fixes
from common.store.policies import set_policy
from common.store.tables import audit_log, reviews
from tests.reviewing import keep, sighting


@pytest.fixture(autouse=True)
def _settings(home, engine, monkeypatch):
    monkeypatch.setenv("PASP_REVIEW__MAX_OPEN_FIXES", "1")
    monkeypatch.setenv("PASP_FIXES__MAX_WAITING", "2")
    with engine.begin() as db:
        set_policy(db, default_policy())


def shown(client):
    return int(re.search(r'name="review" value="(\d+)"', client.get("/review").text)[1])


def answer(client, label):
    review = shown(client)
    return review, client.post("/review/answer", data={"review": review, "label": label}).text


def fixes(engine):
    with engine.connect() as db:
        return [(fix.label, fix.state) for fix in reversed(find_fixes(db))]


def answers(engine):
    with engine.connect() as db:
        return db.scalars(sa.select(reviews.c.answer)).all()


def test_the_empty_page_says_how_to_switch_keeping_on(reviewer):
    assert "keep_texts = true" in reviewer.get("/review").text


def test_a_viewer_sees_how_many_wait_but_neither_reads_nor_answers_them(engine, viewer, reviewer):
    keep(engine, sighting("私密的下注"))
    page = viewer.get("/review").text
    assert "1 waiting" in page and "私密" not in page
    for action in ("answer", "skip", "undo", "restore"):
        form = {"review": shown(reviewer), "label": "benign"}
        assert viewer.post(f"/review/{action}", data=form).status_code == 403


def test_a_flag_is_shown_with_its_evidence_reading_scores_and_context(engine, reviewer):
    keep(engine, sighting("快来下主", 0.62, times=1234, context="有路子吗"))
    page = reviewer.get("/review").text
    assert all(part in page for part in ("<mark>下主</mark>", "招赌", "62.0%", "1,234", "有路子吗"))


def test_a_text_that_only_the_candidate_flags_shows_the_candidates_evidence(engine, reviewer):
    flagged = sighting("快来下主")
    passed = replace(flagged.verdict, label="benign", action="pass", flagged=False, evidence=())
    keep(engine, replace(flagged, verdict=passed, candidate=replace(flagged.verdict, model="v9")))
    page = reviewer.get("/review").text
    assert "<mark>下主</mark>" in page and "v9" in page


def test_an_answer_that_agrees_is_stored_and_audited_and_makes_no_fix(engine, reviewer):
    keep(engine, sighting("快来下注"))
    review, _ = answer(reviewer, "gambling")
    with engine.connect() as db:
        entry = db.execute(sa.select(audit_log).where(audit_log.c.action == "review.answer")).one()
    details = {"review": review, "label": "gambling", "served": "gambling", "fix": None}
    assert (entry.actor, entry.details) == ("reviewer", details)
    assert answers(engine) == ["gambling"] and fixes(engine) == []


def test_disagreements_become_fixes_without_flooding_the_loop(engine, reviewer):
    keep(engine, *(sighting(f"第{number}次下注") for number in range(3)))
    for notice in ("will learn it", "waits for approval", "became no fix"):
        assert notice in answer(reviewer, "benign")[1]
    assert fixes(engine) == [("benign", "queued"), ("benign", "waiting")]
    assert answers(engine) == ["benign"] * 3


def test_a_text_too_long_for_a_fix_is_answered_all_the_same(engine, reviewer):
    keep(engine, sighting("长" * 3000))
    assert "became no fix" in answer(reviewer, "benign")[1] and answers(engine) == ["benign"]


def test_undo_withdraws_the_fix_and_brings_the_text_back(engine, reviewer):
    keep(engine, sighting("快来下注"), sighting("别的下注"))
    review, _ = answer(reviewer, "abuse")
    reviewer.post("/review/undo", data={"review": review})
    assert answer(reviewer, "gambling")[0] == review
    assert fixes(engine) == [("abuse", "undone")]


def test_after_a_late_undo_the_new_answer_replaces_what_was_taught(engine, reviewer):
    keep(engine, sighting("快来下注"))
    review, _ = answer(reviewer, "abuse")
    with engine.begin() as db:
        update_fixes(db, [find_fixes(db)[0].id], state=FixState.TRAINING)
    assert "too late" in reviewer.post("/review/undo", data={"review": review}).text
    answer(reviewer, "gambling")
    assert fixes(engine) == [("abuse", "replaced"), ("gambling", "queued")]


def test_another_reviewers_text_and_an_unknown_label_are_refused(engine, reviewer, admin):
    keep(engine, sighting("快来下注"))
    form = {"review": shown(reviewer), "label": "benign"}
    assert "was not stored" in admin.post("/review/answer", data=form).text
    assert reviewer.post("/review/answer", data=form | {"label": "spam"}).status_code == 400
    assert answers(engine) == [None]
