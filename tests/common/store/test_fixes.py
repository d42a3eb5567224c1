import pytest
import sqlalchemy as sa

from common.domain.example import Example
from common.domain.fix import FixState, Note
from common.errors import PaspError
from common.settings.fixes import FixesConfig
from common.store import fixes
from common.store.tables import audit_log, examples

POST = "今晚开局 想来私聊"


@pytest.fixture
def db(engine):
    with engine.begin() as db:
        yield db


def give(db, text=POST, label="gambling", approved=True, context="", **settings):
    given = Example(text, label, context)
    return fixes.submit_fix(db, FixesConfig(**settings), given, "me", "api", approved=approved)


def pinned(db):
    return db.scalars(sa.select(examples.c.label).where(fixes.PINNED)).all()


def test_feedback_becomes_a_pinned_row_only_on_approval(db):
    fix = give(db, label="博彩", approved=False)
    assert (fix.state, fix.label, fix.source_id) == (FixState.WAITING, "gambling", None)
    assert fixes.approve_fix(db, fix.id, "boss").state is FixState.QUEUED
    assert pinned(db) == ["gambling"]
    (entry,) = db.execute(sa.select(audit_log))
    assert (entry.actor, entry.action) == ("boss", "fix.approve") and POST not in str(entry)


def test_a_repeat_is_counted_and_approves_what_was_waiting(db):
    first = give(db, approved=False)
    again = give(db, POST.replace(" ", "  "))
    assert (again.id, again.repeats, again.state) == (first.id, 1, FixState.QUEUED)
    assert give(db, context="另一个帖子").id != first.id


def test_only_an_approved_contradiction_replaces_a_fix(db):
    first, second = give(db), give(db, label="benign", approved=False)
    assert second.notes == fixes.existing_fix(db, first.id).notes == (Note.CONTRADICTS_FIX,)
    assert pinned(db) == ["gambling"]
    fixes.approve_fix(db, second.id, "me")
    assert (fixes.existing_fix(db, first.id).state, pinned(db)) == (FixState.REPLACED, ["benign"])


def test_rejected_feedback_stays_rejected_until_a_person_gives_it(db):
    fix = fixes.reject_fix(db, give(db, approved=False).id, "me")
    assert give(db, approved=False).state is FixState.REJECTED
    with pytest.raises(PaspError, match="is rejected"):
        fixes.approve_fix(db, fix.id, "me")
    assert give(db).state is FixState.QUEUED


def test_the_cap_stops_only_new_feedback(db):
    first = give(db, approved=False, max_waiting=1)
    with pytest.raises(fixes.TooManyWaiting):
        give(db, "另一条", approved=False, max_waiting=1)
    assert give(db, approved=False, max_waiting=1).id == first.id
    assert give(db, "另一条", max_waiting=1).state is FixState.QUEUED


def test_a_fix_can_be_withdrawn_until_training_begins(db):
    early, late = give(db), give(db, "另一条", "fraud")
    fixes.update_fixes(db, [late.id], clean_version_id=1)
    assert [fixes.withdraw_fix(db, fix.id, "me") for fix in (early, late)] == [True, False]
    assert pinned(db) == ["fraud"]


@pytest.mark.parametrize(
    ("text", "label", "cause"),
    [(" \0", "fraud", "empty"), ("长" * 2001, "fraud", "2,000"), (POST, "spam", "gambling")],
    ids=["empty", "long", "label"],
)
def test_bad_input_is_explained(db, text, label, cause):
    with pytest.raises(PaspError, match=cause):
        give(db, text, label)
    assert fixes.count_fixes(db) == {}
