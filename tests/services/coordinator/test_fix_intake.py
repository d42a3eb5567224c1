from datetime import timedelta

import pytest
import sqlalchemy as sa

from common.domain.fix import FixState, Note
from common.domain.lineage import Phase
from common.store import tables
from common.store.fixes import approve_fix
from common.store.runs import newest_lineage
from common.store.word_lists import add_phrases
from tests.fixing import BLOCKED, MISSED, Fixing

WORDS = "今晚八点老地方开局稳赚不赔想来的私聊我领取入场资格"


@pytest.fixture
def fixing(deployment):
    return Fixing(deployment)


def role_of(deployment, dataset):
    return [row.role for row in deployment.rows(tables.examples) if row.dataset == dataset]


def test_feedback_is_not_trained_on_before_it_is_approved(fixing, deployment):
    fix = fixing.give(approved=False, channel="api")
    fixing.step(3)
    assert fixing.lessons() and fixing.now(fix).state is FixState.WAITING
    assert all(source.text != fix.text for source in fixing.players.seen)
    deployment.call(approve_fix, fix.id, "me")
    fixing.until(fix, FixState.TRAINING)


def test_a_label_that_the_lineage_lacks_fails_and_starts_no_lineage(fixing, deployment):
    lineage = deployment.call(newest_lineage)
    fix = fixing.until(fixing.give(label="abuse"), FixState.FAILED)
    fixing.next_round()
    assert (fix.notes, deployment.call(newest_lineage)) == ((Note.UNTRAINED_LABEL,), lineage)


def test_a_post_that_the_deny_list_flags_fails_at_once(fixing, deployment):
    deployment.call(add_phrases, "deny", ["稳赚不赔"], "fraud")
    fix = fixing.until(fixing.give(BLOCKED, "benign", words=WORDS), FixState.FAILED)
    assert (fix.notes, fix.clean_version_id) == ((Note.DENY_LIST,), None)


def test_held_out_copies_stop_measuring_whether_they_came_before_or_after(fixing, deployment):
    deployment.add("fraud", "gate", text=f"{MISSED} {WORDS}！", dataset="before")
    fix = fixing.until(fixing.give(words=WORDS), FixState.TRAINING)
    assert (fix.notes, role_of(deployment, "before")) == ((Note.WAS_HELD_OUT,), ["excluded"])
    deployment.add("fraud", "test", text=fix.text, dataset="after")
    deployment.add("fraud", "test", dataset="unlike")
    fixing.step()
    assert role_of(deployment, "after") + role_of(deployment, "unlike") == ["excluded", "test"]


def test_a_training_row_with_another_label_is_set_aside_until_the_fix_is_undone(deployment):
    deployment.add("benign", text=f"{MISSED} post", dataset="wrong")
    fixing = Fixing(deployment)
    row = next(row for row in deployment.rows(tables.examples) if row.dataset == "wrong")

    def is_trained():
        fixing.publish()
        fixing.step(3)
        return any(lesson.source_id == row.id for lesson in fixing.lessons())

    fix = fixing.until(fixing.give(), FixState.TRAINING)
    assert Note.OVERRULES_ROW in fix.notes and not is_trained()
    fixing.undo(fix)
    assert any(is_trained() for _ in range(3))


def test_a_fix_neither_ends_the_demo_nor_shapes_the_real_lineage_unasked(deployment):
    fixing = Fixing(deployment, "starter")
    fix = fixing.ship(fixing.give(), {MISSED: "fraud"})
    fixing.step(2)
    assert deployment.call(newest_lineage).demo
    deployment.add_usual_rows()
    fixing.next_round()
    fixing.step(3)
    assert (fixing.now(fix).state, fixing.now(fix).notes) == (FixState.WAITING, (Note.FROM_DEMO,))
    assert all(lesson.source_id != fix.source_id for lesson in fixing.lessons())
    deployment.call(approve_fix, fix.id, "me")
    assert fixing.until(fix, FixState.TRAINING).clean_version_id == deployment.champion.id


def test_a_shipped_fix_joins_a_later_lineage_without_hurrying_its_gate(fixing, deployment):
    fix = fixing.ship(fixing.give(), {MISSED: "fraud"})
    deployment.add("abuse", count=2)
    fixing.next_round()
    assert fixing.until(fix, FixState.TRAINING).lineage_id == deployment.run.lineage_id
    fixing.publish({MISSED: "fraud"})
    fixing.until(fix, FixState.GATING)
    fixing.step(3)
    assert deployment.run.phase is Phase.PLAY


def test_a_reviewer_has_a_minute_to_take_an_answer_back(fixing, deployment):
    fix = fixing.give(channel="review")
    fixing.step(2)
    assert fixing.now(fix).state is FixState.QUEUED
    earlier = sa.func.now() - timedelta(seconds=61)
    deployment.execute(sa.update(tables.fixes).values(changed_at=earlier))
    fixing.until(fix, FixState.TRAINING)
