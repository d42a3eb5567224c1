import pytest
import sqlalchemy as sa

from common.domain.decision import Ruling
from common.domain.fix import FixState, Note, Share
from common.store import tables
from common.store.releases import promote, roll_back
from common.store.runs import ask_for_gate, pause_play, resume_play
from common.store.versions import awaiting_approval, head_of
from services.coordinator.planning import inputs_stamp, start_afresh
from tests.fixing import BLOCKED, MISSED, NO_FILES, OTHER_MISSED, Fixing


@pytest.fixture
def fixing(deployment):
    return Fixing(deployment)


def test_a_missed_post_is_trained_gated_and_measured_before_and_after(fixing, deployment):
    first, stamp = deployment.champion, deployment.call(inputs_stamp)
    fix = fixing.ship(fixing.give(), {MISSED: "fraud"})
    assert deployment.champion.id == fix.after.version_id != first.id == fix.before.version_id
    assert (fix.before.label, fix.before.variants) == ("benign", Share(0, 5))
    assert (fix.after.label, fix.after.variants) == ("fraud", Share(5, 5))
    assert (fix.after.false_positives, fix.after.recall) == (Share(0, 3), Share(3, 3))
    assert (fix.tries, fix.notes, deployment.call(inputs_stamp)) == (1, (), stamp)
    fixing.step()
    assert not deployment.rows(tables.fix_rounds)
    assert all(row.run_id for row in deployment.rows(tables.evaluations))


def test_fixes_given_together_share_one_gate(fixing, deployment):
    missed, blocked = fixing.give(), fixing.give(BLOCKED, "benign")
    fixing.ship(missed, {MISSED: "fraud", BLOCKED: "benign"})
    assert fixing.now(blocked).state is FixState.SHIPPED
    assert fixing.now(blocked).before.variants == Share(0, 5)
    assert len([row for row in deployment.rows(tables.decisions) if row.run_id]) == 1


def test_a_post_that_is_already_right_is_pinned_without_a_gate(fixing, deployment):
    first = deployment.champion
    fix = fixing.until(fixing.give(BLOCKED, "fraud"), FixState.SHIPPED)
    assert (fix.notes, fix.before, deployment.champion) == ((Note.ALREADY_RIGHT,), fix.after, first)


@pytest.mark.parametrize(
    ("learnt", "blind", "note"),
    [({}, False, Note.NOT_LEARNT), ({MISSED: "fraud"}, True, Note.GATE_REFUSED)],
)
def test_a_fix_fails_after_its_tries(fixing, deployment, learnt, blind, note):
    first, fix = deployment.champion, fixing.give()
    for _ in range(2):
        fixing.until(fix, FixState.TRAINING)
        fixing.publish(learnt, blind), fixing.publish(learnt, blind)
        fixing.until(fix, FixState.GATING)
    failed = fixing.until(fix, FixState.FAILED)
    assert (failed.tries, failed.notes) == (2, (note,))
    assert (deployment.champion == first) == blind
    restarts = [v.restored_from for v in deployment.rows(tables.versions) if v.restored_from]
    assert restarts == [first.id] * 2 * blind


def test_in_approval_mode_a_fix_ships_once_its_version_is_promoted(deployment):
    fixing = Fixing(deployment, gate={"promotion": "approval"})
    fix = fixing.until(fixing.give(), FixState.TRAINING)
    fixing.publish({MISSED: "fraud"})
    fixing.step(25)
    assert fixing.now(fix).state is FixState.GATING
    deployment.call(promote, NO_FILES, "me")
    assert fixing.until(fix, FixState.SHIPPED).after.label == "fraud"


def test_a_fix_waits_while_play_is_paused(fixing, deployment):
    deployment.call(pause_play, "me")
    fix = fixing.give()
    fixing.step(2)
    assert fixing.now(fix).state is FixState.QUEUED
    deployment.call(resume_play, "me")
    fixing.until(fix, FixState.TRAINING)


def test_a_fix_that_a_rollback_took_back_is_shipped_anew(fixing, deployment):
    fix = fixing.ship(fixing.give(), {MISSED: "fraud"})
    deployment.call(roll_back, NO_FILES, "me")
    assert fixing.until(fix, FixState.TRAINING).after is None
    assert fixing.ship(fix, {MISSED: "fraud"}).after.version_id > fix.after.version_id


def test_a_round_ends_when_its_only_post_is_erased(fixing, deployment):
    fix = fixing.until(fixing.give(), FixState.TRAINING)
    deployment.execute(sa.delete(tables.examples).where(tables.examples.c.id == fix.source_id))
    fixing.step()
    assert not deployment.rows(tables.fixes) and not deployment.rows(tables.fix_rounds)


def test_a_parked_measurement_fails_its_fix_and_not_the_run(fixing, deployment):
    fix, run = fixing.give(), deployment.run
    deployment.coordinator.tick()
    own = tables.jobs.c.evaluation_id.is_not(None)
    deployment.execute(sa.update(tables.jobs).where(own).values(parked=True))
    assert fixing.until(fix, FixState.FAILED).notes == (Note.JOBS_FAILED,)
    assert deployment.run.phase is run.phase


def test_undoing_serves_the_champion_from_before_and_requeues_later_fixes(fixing, deployment):
    first = deployment.champion
    wrong = fixing.ship(fixing.give(), {MISSED: "fraud"})
    later = fixing.ship(fixing.give(OTHER_MISSED), {MISSED: "fraud", OTHER_MISSED: "fraud"})
    done = fixing.undo(wrong)
    assert (done.version_id, done.champions, done.other_fixes) == (first.id, 2, 1)
    assert deployment.champion.id == first.id
    fixing.until(later, FixState.TRAINING)
    fixing.step(4)
    trained = {lesson.source_id for lesson in fixing.lessons()}
    assert later.source_id in trained and wrong.source_id not in trained
    # Were it still pinned, or the old head kept, this version could not pass.
    assert fixing.ship(later, {OTHER_MISSED: "fraud"})
    assert fixing.now(wrong).state is FixState.UNDONE


def test_undoing_an_unshipped_fix_drops_its_training_and_its_waiting_version(deployment):
    fixing = Fixing(deployment, gate={"promotion": "approval"})
    first, fix = deployment.champion, fixing.until(fixing.give(), FixState.TRAINING)
    fixing.publish({MISSED: "fraud"})
    fixing.step(25)
    assert deployment.call(awaiting_approval)
    assert fixing.undo(fix).version_id is None
    assert deployment.call(head_of, first.lineage_id).restored_from == first.id
    assert not deployment.call(awaiting_approval)


def test_a_fix_can_be_undone_and_leave_the_champion(fixing, deployment):
    fix = fixing.ship(fixing.give(), {MISSED: "fraud"})
    fixing.undo(fix, keep_champion=True)
    assert deployment.champion.id == fix.after.version_id
    assert fixing.now(fix).state is FixState.UNDONE


def test_a_shipped_fix_stays_pinned_while_a_new_lineage_is_refused(fixing, deployment):
    fix = fixing.ship(fixing.give(), {MISSED: "fraud"})
    deployment.call(start_afresh, "me")
    fixing.next_round()
    for _ in range(deployment.config.fixes.max_tries):
        fixing.step(4)
        for _ in range(2):
            fixing.publish({MISSED: "fraud"}, blind=True)
        fixing.until(fix, FixState.GATING)
        assert deployment.call(ask_for_gate)
        fixing.step(10)
        assert deployment.rows(tables.decisions)[-1].ruling == Ruling.REFUSED
    assert fixing.now(fix).state is FixState.GATING
    caught_up = fixing.publish({MISSED: "fraud"})
    assert deployment.call(ask_for_gate)
    assert fixing.until(fix, FixState.SHIPPED).after.version_id == caught_up.id
