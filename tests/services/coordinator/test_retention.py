import json
import os
from datetime import timedelta

import pytest
import sqlalchemy as sa

from common.config import Config
from common.domain.decision import Ruling
from common.domain.lineage import Phase
from common.store import tables
from common.store.chat_answers import keep_answer
from common.store.database import lock
from common.store.heads import reset_head
from common.store.locks import BACKUP_LOCK
from common.store.model_files import ModelFiles, StoreAway
from common.store.shadows import start_shadow
from common.store.usage import add_usage
from common.store.versions import record_decision, record_ruling, update_version, version_by_id
from pasp.local.processes import wait_until
from services.coordinator import expiry, retention
from services.coordinator.evaluation import Stage
from services.coordinator.pruning import KEPT_HEADS
from services.coordinator.report import build_report
from services.coordinator.retention import Retention, retaining
from tests.upkeeping import contents, give_files, write_folder

LONG_AGO = sa.func.now() - timedelta(days=400)


@pytest.fixture
def playing(deployment):
    deployment.add_usual_rows()
    deployment.begin_play(endless=True)
    return deployment


def sweep(deployment, **limits):
    assert Retention(Config(retention=limits), deployment.engine).sweep()


def folders(deployment):
    return set(ModelFiles(deployment.config).folder_ages())


def with_files(deployment):
    return {row.id: row.folder for row in deployment.rows(tables.versions) if not row.pruned}


def test_every_table_has_a_rule_or_a_reason_to_need_none():
    ruled = {rule.table.name for rule in expiry.rules(Config())}
    assert ruled | expiry.NEEDS_NO_RULE.keys() == set(tables.metadata.tables)
    assert not ruled & expiry.NEEDS_NO_RULE.keys()


def test_a_young_deployment_loses_only_the_arms_of_finished_evaluations(playing):
    playing.finish(hardened=True)
    before = contents(playing.engine)
    sweep(playing)
    kept_arms = [arm for arm in before["arms"] if arm["scope"].startswith("lineage")]
    assert 0 < len(kept_arms) < len(before["arms"])
    assert contents(playing.engine) == before | {"arms": kept_arms}


def test_endless_play_stops_growing_and_keeps_imported_rows_and_the_last_report(
    deployment, monkeypatch
):
    for module in (expiry, retention):
        monkeypatch.setattr(module, "BATCH_ROWS", 50)
    deployment.add_usual_rows()
    deployment.begin_play()
    deployment.finish()
    reported, imported = deployment.run.id, deployment.rows(tables.examples)
    report = deployment.call(build_report, reported)
    deployment.configure(gate={"tries_per_day": 1000})
    sizes = []
    for _ in range(4):
        deployment.begin_play(endless=True)
        deployment.finish()
        sweep(deployment, episodes=1, evaluated_runs=1)
        sizes.append([len(deployment.rows(t)) for t in (tables.attempts, tables.evaluations)])
    assert sizes[-1] == sizes[-2]
    assert {row.run_id for row in deployment.rows(tables.evaluations)} == {reported, reported + 4}
    attempted = {row.evaluation_id for row in deployment.rows(tables.attempts)}
    assert attempted == {row.id for row in deployment.rows(tables.evaluations)}
    again = deployment.call(build_report, reported)
    assert (again["before"], again["after"]) == (report["before"], report["after"])
    assert [row.text for row in deployment.rows(tables.examples)] == [r.text for r in imported]


def test_training_attempts_are_kept_for_the_newest_episodes(playing):
    for _ in range(2):
        playing.coordinator.tick()
        playing.work()
        playing.publish()
    episodes = sorted({row.episode_id for row in playing.rows(tables.attempts)})
    sweep(playing, episodes=3)
    assert len(episodes) > 3
    assert {row.episode_id for row in playing.rows(tables.attempts)} == set(episodes[-3:])


def test_a_gate_under_way_loses_nothing(playing):
    playing.publish()
    playing.execute(sa.update(tables.runs).values(played_seconds=60))
    while not any(arm.scope.startswith("evaluation") for arm in playing.rows(tables.arms)):
        assert playing.run.phase is not Phase.DONE
        playing.coordinator.tick()
        playing.work()
    kept = (tables.arms, tables.evaluations, tables.gates, tables.runs)
    before = list(map(playing.rows, kept))
    sweep(playing, episodes=1, evaluated_runs=1, runs=1, versions=1)
    assert list(map(playing.rows, kept)) == before


def test_files_stay_for_every_version_that_somebody_may_want(playing):
    sft = playing.champion
    best, dropped, *recent = (playing.publish() for _ in range(12))
    for version in (best, dropped, *recent):
        playing.call(record_decision, version.id, True, [], None)
    pinned, awaiting, shadowed, spare = (playing.publish() for _ in range(4))
    heads = [playing.publish() for _ in range(KEPT_HEADS)]
    playing.call(update_version, best.id, record=True)
    playing.call(update_version, pinned.id, pinned=True)
    playing.call(record_ruling, awaiting.id, Ruling.AWAITING, [])
    playing.call(start_shadow, shadowed.id, "ann")
    give_files(playing.engine, playing.config)
    sweep(playing, versions=1)
    wanted = (sft, best, *recent, pinned, awaiting, shadowed, *heads)
    assert set(with_files(playing)) == {version.id for version in wanted}
    assert folders(playing) == set(with_files(playing).values())
    assert playing.call(version_by_id, dropped.id).pruned
    assert playing.call(version_by_id, spare.id) is None


def test_a_folder_stays_while_a_reset_head_shares_it(playing):
    base, *_ = (playing.publish() for _ in range(KEPT_HEADS + 1))
    give_files(playing.engine, playing.config)
    head = playing.call(reset_head, playing.call(version_by_id, base.id))
    sweep(playing, versions=1)
    assert playing.call(version_by_id, base.id).pruned and head.folder in folders(playing)


def test_no_files_go_while_a_backup_is_taken(playing):
    for _ in range(KEPT_HEADS + 1):
        playing.publish()
    give_files(playing.engine, playing.config)
    before = folders(playing)
    with playing.engine.begin() as db:
        lock(db, BACKUP_LOCK)
        sweep(playing)
    assert folders(playing) == before
    sweep(playing)
    assert len(folders(playing)) == len(before) - 1


def test_a_store_that_is_away_stops_no_other_step_and_its_files_go_later(playing, monkeypatch):
    for _ in range(KEPT_HEADS + 1):
        playing.publish()
    give_files(playing.engine, playing.config)
    playing.call(keep_answer, b"key", "{}", timedelta(days=-1))

    def refuse(*_):
        raise StoreAway("away")

    with monkeypatch.context() as patch:
        patch.setattr(ModelFiles, "remove", refuse)
        assert not Retention(playing.config, playing.engine).sweep()
    assert not playing.rows(tables.chat_answers)
    assert folders(playing) > set(with_files(playing).values())
    sweep(playing)
    assert folders(playing) == set(with_files(playing).values())


def test_abandoned_folders_go_after_their_grace_but_never_another_databases(playing, home):
    give_files(playing.engine, playing.config)

    def folder(*, old, **provenance):
        extra = {"provenance.json": json.dumps(provenance)} if provenance else {}
        name, _ = write_folder(playing.config, weights="", **extra)
        for path in (home / "models" / name, *(home / "models" / name).iterdir()):
            os.utime(path, (0, 0) if old else None)
        return name

    ours = playing.champion.name
    gone = {folder(old=True), folder(old=True, parent=ours)}
    folder(old=False), folder(old=False, parent=ours)
    folder(old=True, parent="v1-0badc0de"), folder(old=True, parent=None)
    before = folders(playing)
    sweep(playing)
    assert before - folders(playing) == gone


def test_old_history_goes_but_for_what_a_version_with_files_needs(playing):
    refused = playing.finish(blind=True)
    for _ in range(3):
        playing.execute(sa.update(tables.runs).values(phase=Phase.DONE))
        playing.start(endless=True)
    for _ in range(KEPT_HEADS):
        playing.publish()
    playing.execute(sa.delete(tables.evaluations))
    sweep(playing, runs=1, versions=1)
    assert [run.id for run in playing.rows(tables.runs)] == [1, 4]
    assert playing.call(version_by_id, refused.id).pruned
    playing.execute(sa.update(tables.decisions).values(created_at=LONG_AGO))
    sweep(playing, runs=1, versions=1)
    assert [run.id for run in playing.rows(tables.runs)] == [4]
    assert playing.call(version_by_id, refused.id) is None
    assert playing.champion.generation == 0


def test_what_commands_and_endpoints_leave_goes_with_age(playing):
    def leave_rows(name):
        playing.add("fraud", "excluded", origin="measured")
        playing.call(add_usage, "judge", name)
        killed = {"name": name, "version_id": 1, "stage": Stage.STATIC}
        [(key,)] = playing.execute(
            sa.insert(tables.evaluations).values(killed).returning(tables.evaluations.c.id)
        )
        for job in ({"evaluation_id": key}, {"parked": True}):
            playing.execute(sa.insert(tables.jobs).values(task="a.b", payload=b"", **job))

    aging = (tables.examples, tables.evaluations, tables.jobs)
    before = [len(playing.rows(table)) for table in (*aging, tables.chat_usage)]
    leave_rows("old")
    for table in aging:
        playing.execute(sa.update(table).values(created_at=LONG_AGO))
    playing.execute(sa.update(tables.chat_usage).values(day=LONG_AGO))
    leave_rows("new")
    sweep(playing)
    assert len(playing.rows(tables.evaluations)) == 2, "a command may have taken the old one up"
    playing.execute(sa.update(tables.evaluations).values(stage=Stage.DONE))
    sweep(playing)
    after = [len(playing.rows(table)) for table in (*aging, tables.chat_usage)]
    assert [new - old for old, new in zip(before, after, strict=True)] == [1, 1, 2, 1]
    assert [row.name for row in playing.rows(tables.evaluations)] == ["new"]


def test_the_coordinator_sweeps_by_default(deployment):
    deployment.call(keep_answer, b"key", "{}", timedelta(days=-1))
    with retaining(Config(retention={"sweep_seconds": 0.05}), deployment.engine):
        assert wait_until(lambda: not deployment.rows(tables.chat_answers), 60)


def test_the_busy_tables_are_vacuumed_early_with_their_toast(engine):
    options = sa.text(
        "SELECT own.reloptions, toast.reloptions FROM pg_class own "
        "JOIN pg_class toast ON toast.oid = own.reltoastrelid WHERE own.relname = :name"
    )
    with engine.connect() as db:
        for name in ("jobs", "experience", "attempts"):
            for own in db.execute(options, {"name": name}).one():
                assert "autovacuum_vacuum_threshold=200" in own
