"""Gates, approvals, rollbacks and pauses, through the coordinator and scripted players."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

from common.domain.decision import Ruling
from common.domain.lineage import Phase
from common.errors import PaspError
from common.store import releases, tables
from common.store.gate_rows import rows_wanted
from common.store.heads import descends_from, reset_head
from common.store.history import measured_decisions
from common.store.model_files import ModelFiles
from common.store.runs import ask_for_gate, pause_play, resume_play
from common.store.versions import (
    awaiting_approval,
    best_champion_of,
    head_of,
    protected_versions,
    update_version,
)
from pasp.cli import app
from services.coordinator import gating


@pytest.fixture
def playing(deployment):
    deployment.add_usual_rows()
    deployment.begin_play(endless=True)
    return deployment


def play_round(deployment, **head):
    version = deployment.finish(**head)
    deployment.begin_play(endless=True)
    return version


def enter_gate(deployment, hardened=True):
    version = deployment.publish()
    deployment.players.hardened |= {version.id} if hardened else set()
    assert deployment.call(ask_for_gate)
    deployment.go_to(Phase.GATE)
    for _ in range(3):
        deployment.coordinator.tick()
    assert deployment.rows(tables.gates) and not deployment.call(ask_for_gate)
    return version


def operate(deployment, step, *arguments, **options):
    return deployment.call(step, ModelFiles(deployment.config), "ann", *arguments, **options)


def force(deployment):
    return operate(deployment, releases.promote, deployment.publish().id, force=True)


def head(deployment):
    return deployment.call(head_of, deployment.run.lineage_id)


def rulings(deployment):
    return [decision.ruling for decision in deployment.call(measured_decisions)]


def codes(deployment):
    return [ground.code for ground in deployment.call(measured_decisions)[-1].grounds]


def test_a_routine_gate_wants_a_gain_and_stores_its_figures(playing):
    sft = playing.champion
    play_round(playing)
    assert playing.champion == sft
    assert play_round(playing, hardened=True) == playing.champion
    held, promoted = playing.call(measured_decisions)
    assert (held.ruling, promoted.ruling) == (Ruling.HELD, Ruling.PROMOTED)
    escapes = {name: own["escape_rate"] for name, own in promoted.figures.items()}
    assert escapes == {"head": 0, "champion": 1, "best": 1, "sft": 1}
    assert promoted.explained(chinese=True)[0] == "优于线上版本：攻击绕过 8 → 0（共 8 条）。"
    assert len(playing.rows(tables.evaluations)) == 2 * 2  # one version is all three rivals


def test_each_gate_attacks_with_fresh_seeds(playing):
    gate_rows = {row.id for row in playing.rows(tables.examples) if row.role == "gate"}
    seeds = []
    for _ in range(2):
        playing.players.briefs.clear()
        play_round(playing)
        seeds.append({b.seed for b in playing.players.briefs if b.source.id in gate_rows})
    assert seeds[0] and not seeds[0] & seeds[1]


def test_a_refusal_does_not_use_up_the_patience_of_equal_heads(playing):
    playing.configure(gate={"patience": 2})
    for blind in (False, True, False, False):
        play_round(playing, blind=blind)
    assert rulings(playing) == ["held", "refused", "held", "promoted"]


def test_a_head_that_fails_as_written_is_not_attacked_nor_tried_twice(playing):
    play_round(playing, blind=True)
    assert not [row for row in playing.rows(tables.attempts) if row.evaluation_id and row.number]
    playing.execute(sa.update(tables.runs).values(played_seconds=60))
    playing.go_to(Phase.DONE)
    assert rulings(playing) == ["refused"]


def test_a_head_must_hold_up_against_the_best_past_champion(playing):
    best = play_round(playing, hardened=True)
    force(playing)
    play_round(playing)
    (reason,) = [
        g
        for g in playing.call(measured_decisions)[-1].grounds
        if not g.category and g.code == "worse"
    ]
    assert (reason.rival, reason.measure) == ("best", "escapes")
    assert best.id in playing.call(protected_versions, champions=1)


def test_a_head_that_keeps_failing_restarts_from_the_champion(playing):
    playing.configure(gate={"restart_after": 2})
    serving = play_round(playing, hardened=True)
    assert play_round(playing, blind=True) == head(playing)
    failed = play_round(playing, blind=True)
    assert (head(playing).folder, head(playing).restored_from) == (serving.folder, serving.id)
    child = play_round(playing, blind=True)
    assert child == head(playing) and playing.champion == serving
    assert [playing.call(descends_from, child, v) for v in (serving, failed)] == [True, False]


def test_pinned_cases_promote_and_refuse(playing, monkeypatch):
    playing.add("benign>pinned", role="excluded", label="fraud")
    monkeypatch.setattr(gating, "PINNED", tables.examples.c.role == "excluded")
    assert play_round(playing, quirks={"benign>pinned": "fraud"}) == playing.champion
    assert codes(playing)[0] == "pinned_gained"
    assert play_round(playing, hardened=True) != playing.champion
    assert codes(playing)[0] == "pinned_lost"


def test_under_approval_a_pass_serves_only_once_approved(playing):
    playing.configure(gate={"promotion": "approval"})
    sft, refused = playing.champion, play_round(playing, blind=True)
    passed = play_round(playing, hardened=True)
    assert playing.champion == sft and passed.id in playing.call(protected_versions)
    with pytest.raises(PaspError, match="does not await approval"):
        operate(playing, releases.promote, refused.id)
    assert operate(playing, releases.promote) == passed == playing.champion
    with pytest.raises(PaspError, match="No version awaits"):
        operate(playing, releases.promote)


@pytest.mark.parametrize(("endless", "ruling"), [(False, "promoted"), (True, "awaiting")])
def test_without_gate_rows_only_an_attended_run_promotes(deployment, endless, ruling):
    deployment.add_usual_rows()
    deployment.execute(sa.delete(tables.examples).where(tables.examples.c.role == "gate"))
    deployment.begin_play(endless=endless)
    deployment.finish()
    assert rulings(deployment) == [ruling] and "no_rows" in codes(deployment)


def test_rows_rotate_then_rest_and_serve_again_the_next_day(playing):
    playing.configure(gate={"tries_per_day": 1, "benign_rows": 4, "rows_per_category": 4})
    for _ in range(3):
        play_round(playing)
    assert len(rulings(playing)) == 2
    assert [row.uses for row in playing.rows(tables.gate_uses)] == [1] * 16
    assert playing.call(rows_wanted, playing.config.gate).code == "resting"
    assert enter_gate(playing, hardened=False)
    playing.go_to(Phase.DONE)
    assert rulings(playing)[2:] == ["promoted"]  # a fix does not wait, and needs no gain
    rested_at = tables.gate_uses.c.rested_at
    playing.execute(sa.update(tables.gate_uses).values(rested_at=rested_at - timedelta(days=1)))
    playing.begin_play(endless=True)
    play_round(playing)
    assert len(rulings(playing)) == 4


def test_a_rollback_resets_the_head_its_experience_and_its_jobs(playing):
    sft, bad = playing.champion, play_round(playing, hardened=True)
    playing.coordinator.tick()
    playing.work()
    playing.execute(sa.delete(tables.experience).where(tables.experience.c.id % 4 > 0))
    playing.coordinator.tick()
    assert playing.rows(tables.jobs) and playing.rows(tables.experience)
    assert operate(playing, releases.roll_back) == sft == playing.champion
    assert playing.rows(tables.jobs) == playing.rows(tables.experience) == []
    assert head(playing).folder == sft.folder
    assert playing.call(best_champion_of, sft.lineage_id) == sft
    (entry,) = [row for row in playing.rows(tables.audit_log) if row.action == "rollback"]
    assert (entry.actor, entry.details["replaced"]) == ("ann", bad.id)
    playing.execute(sa.update(tables.runs).values(played_seconds=60))
    playing.go_to(Phase.DONE)
    assert playing.champion == sft


def test_a_job_that_ends_during_a_rollback_leaves_nothing_behind(playing):
    force(playing)
    playing.coordinator.tick()
    waiting = sa.text(
        "SELECT count(*) FROM pg_stat_activity "
        "WHERE wait_event_type = 'Lock' AND datname = current_database()"
    )
    with ThreadPoolExecutor(1) as thread, playing.engine.begin() as worker:
        ended = worker.execute(sa.delete(tables.jobs).returning(*tables.jobs.c["task", "payload"]))
        worker.execute(sa.insert(tables.jobs), [dict(job) for job in ended.mappings()])
        rollback = thread.submit(operate, playing, releases.roll_back)
        while not (playing.execute(waiting)[0][0] or rollback.done()):
            pass
    assert rollback.result() and playing.rows(tables.jobs) == []


def test_neither_a_gate_in_flight_nor_a_pending_approval_undoes_a_rollback(playing):
    playing.configure(gate={"promotion": "approval"})
    sft = playing.champion
    force(playing)
    play_round(playing, hardened=True)
    assert playing.call(awaiting_approval)
    playing.configure()
    enter_gate(playing)
    operate(playing, releases.roll_back)
    playing.go_to(Phase.DONE)
    assert playing.champion == sft and not playing.call(awaiting_approval)
    assert rulings(playing) == ["awaiting"] and not playing.rows(tables.gates)


def test_a_head_that_is_abandoned_at_the_gate_is_not_promoted(playing):
    sft = playing.champion
    enter_gate(playing)
    playing.call(reset_head, sft)
    playing.go_to(Phase.DONE)
    assert playing.champion == sft


def test_each_rollback_goes_further_back_and_skips_nothing_silently(playing):
    sft, first, second, third, fourth = playing.champion, *(force(playing) for _ in range(4))
    assert operate(playing, releases.roll_back, second.id) == second
    for named, refusal in ((third, "rolled back from"), (playing.publish(), "never been")):
        with pytest.raises(PaspError, match=refusal):
            operate(playing, releases.roll_back, named.id)
    playing.call(update_version, first.id, pruned=True)
    with pytest.raises(PaspError, match=f"deleted the files of version {first.id}"):
        operate(playing, releases.roll_back)
    assert operate(playing, releases.roll_back, sft.id) == sft
    with pytest.raises(PaspError, match="no earlier champion"):
        operate(playing, releases.roll_back)
    operate(playing, releases.promote, fourth.id, force=True)
    assert playing.champion == fourth


def test_a_rollback_to_damaged_files_changes_nothing(playing):
    sft, serving = playing.champion, force(playing)
    playing.call(update_version, sft.id, checksums={"weights": "0"})
    with pytest.raises(PaspError, match="checksum"):
        operate(playing, releases.roll_back)
    assert playing.champion == serving == head(playing)


def test_in_endless_play_a_new_lineage_must_hold_up_against_the_old_champion(playing):
    playing.configure(gate={"restart_after": 1})
    old = play_round(playing, hardened=True)
    playing.add("abuse")
    playing.begin_play(endless=True)
    assert play_round(playing) == head(playing) and playing.champion == old
    assert play_round(playing, hardened=True) == playing.champion


@pytest.mark.parametrize("origin", ["train", "starter"])
def test_after_a_rollback_across_lineages_the_newer_one_needs_approval(deployment, origin):
    deployment.add_usual_rows(origin)
    deployment.begin_play(endless=True)
    old = deployment.champion
    deployment.add_usual_rows()
    deployment.add("abuse")
    deployment.begin_play(endless=True)
    sft = head(deployment)
    assert play_round(deployment, hardened=True) == deployment.champion
    operate(deployment, releases.roll_back, old.id)
    assert head(deployment).restored_from == sft.id
    deployment.call(ask_for_gate)
    deployment.go_to(Phase.DONE)
    deployment.begin_play(endless=True)
    play_round(deployment, hardened=True)
    assert deployment.champion == old and codes(deployment)[0] == "left_lineage"


@pytest.mark.parametrize(("rival", "ruling"), [("sft", "promoted"), ("champion", "awaiting")])
def test_a_rival_with_damaged_files_is_left_out(playing, rival, ruling):
    damaged = {"sft": playing.champion, "champion": force(playing)}[rival]
    playing.call(update_version, damaged.id, checksums={"weights": "0"})
    enter_gate(playing)
    playing.work()
    for _ in range(2):
        playing.coordinator.tick()
    own = sa.select(tables.evaluations.c.id).where(tables.evaluations.c.version_id == damaged.id)
    waits = sa.update(tables.jobs).where(tables.jobs.c.evaluation_id.in_(own))
    assert playing.execute(waits.values(error=damaged.folder).returning(tables.jobs.c.id))
    playing.go_to(Phase.DONE)
    assert rulings(playing) == [ruling] and codes(playing)[-1] == "damaged"


def test_a_pause_outlasts_a_restart_and_stops_the_clock_the_work_and_the_gate(playing):
    assert [playing.call(pause_play, "ann") for _ in range(2)] == [True, False]
    playing.configure()
    playing.execute(sa.update(tables.runs).values(ticked_at=sa.func.now() - timedelta(hours=1)))
    playing.coordinator.tick()
    assert playing.run.played_seconds == 0 and not playing.rows(tables.jobs)
    playing.call(resume_play, "ann")
    passing = enter_gate(playing)
    playing.call(pause_play, "ann")
    for _ in range(12):
        playing.work()
        playing.coordinator.tick()
    assert playing.run.phase is Phase.GATE
    playing.call(resume_play, "ann")
    playing.go_to(Phase.DONE)
    assert playing.champion == passing


def test_an_import_does_not_put_the_gate_off(playing):
    playing.execute(sa.update(tables.runs).values(played_seconds=50))
    earlier = playing.run
    playing.add("fraud")
    later = playing.start(endless=True)
    assert (later.id, later.played_seconds) == (earlier.id + 1, 50)


def test_the_commands_list_approve_pin_roll_back_and_pause(playing, configured):
    def pasp(*words):
        return CliRunner().invoke(app, words, catch_exceptions=False).stdout

    def states():
        listed = map(json.loads, pasp("versions", "--json").splitlines())
        return [(own["id"], own["state"], own["pinned"]) for own in listed]

    playing.configure(gate={"promotion": "approval"})
    passed = play_round(playing, hardened=True)
    assert states() == [(2, "awaiting", False), (1, "champion", False)]
    assert "Better than the champion: attacks that escaped 8 → 0 of 8." in pasp("versions")
    assert passed.name in pasp("promote") and pasp("pin", passed.name) and pasp("rollback")
    assert states() == [(3, "ungated", False), (2, "rejected", True), (1, "champion", False)]
    for words in (["pin", "2", "--remove"], ["pause"], ["pause"], ["resume"]):
        pasp(*words)
    done = [row.action for row in playing.rows(tables.audit_log) if row.actor.startswith("cli:")]
    assert done == ["promote", "pin", "rollback", "unpin", "pause", "resume"]
