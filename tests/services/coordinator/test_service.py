from collections import Counter
from datetime import timedelta

import pytest
import sqlalchemy as sa

from common.domain.example import Example
from common.domain.lineage import Phase
from common.store import tables
from common.store.endpoint_limits import lock_endpoint, pause_endpoint
from common.store.importing import Batch, ImportReport, distinct_rows, import_examples
from common.store.model_files import ModelFiles
from services.coordinator import pruning
from services.coordinator.feeding import MAX_BACKLOG, MAX_PARKED
from services.coordinator.phases import MAX_TICK_SECONDS
from services.coordinator.report import build_report
from tests.deployment import GROUPS_PER_VERSION


@pytest.fixture
def playing(deployment):
    deployment.add_usual_rows()
    deployment.begin_play()
    return deployment


def rounds(deployment, count):
    for _ in range(count):
        deployment.coordinator.tick()
        deployment.work()


def test_a_head_that_is_no_worse_becomes_the_champion(playing):
    assert playing.finish() == playing.champion
    assert playing.rows(tables.jobs) == []


def test_a_worse_head_is_refused_and_the_report_measures_the_champion(playing):
    sft = playing.champion
    playing.finish(blind=True)
    report = playing.call(build_report, playing.run.id)
    assert playing.champion == sft and not report["gate"]["promoted"]
    assert (report["after"]["model"], report["after"]["macro_f1"]) == (sft.name, 1)


def test_a_real_champion_serves_until_the_next_lineage_has_been_through_its_gate(playing):
    old = playing.finish()
    playing.add("abuse")
    playing.begin_play()
    assert playing.champion == old
    playing.finish(blind=True)
    assert (playing.champion.lineage_id, playing.champion.generation) == (playing.run.lineage_id, 0)


def test_only_training_rows_are_trained_on(playing):
    rounds(playing, 2)
    trained = {group.source_id for group in playing.rows(tables.experience)}
    assert trained == {row.id for row in playing.rows(tables.examples) if row.role == "train"}


def test_no_more_searches_are_in_flight_than_allowed(playing):
    for _ in range(3):
        playing.coordinator.tick()
    assert len(playing.rows(tables.jobs)) == playing.config.coordinator.searches_in_flight


def test_searches_stop_while_the_learner_is_behind(playing):
    rounds(playing, 4)
    backlog = playing.rows(tables.experience)
    rounds(playing, 2)
    assert playing.rows(tables.experience) == backlog
    assert len(backlog) > MAX_BACKLOG * GROUPS_PER_VERSION
    playing.publish()
    playing.coordinator.tick()
    assert playing.rows(tables.jobs)


def test_the_clock_stops_during_a_pause_and_does_not_count_an_interruption(playing):
    def played_after_an_hour():
        playing.execute(sa.update(tables.runs).values(ticked_at=sa.func.now() - timedelta(hours=1)))
        playing.coordinator.tick()
        return playing.run.played_seconds

    assert played_after_an_hour() == MAX_TICK_SECONDS
    playing.call(lock_endpoint, "judge")
    playing.call(pause_endpoint, "judge", 600, "Billing failed.")
    assert played_after_an_hour() == MAX_TICK_SECONDS
    playing.execute(sa.delete(tables.endpoint_states))
    assert played_after_an_hour() == 2 * MAX_TICK_SECONDS


def test_references_are_written_once_and_only_for_rows_that_train_or_are_rewritten(deployment):
    deployment.configure({"attacked_per_category": 2}, starter_rows=False)
    deployment.add_usual_rows("starter")
    deployment.add_usual_rows()
    deployment.begin_play()
    deployment.finish()
    rows = {row.id: row for row in deployment.rows(tables.examples)}
    asked = [rows[source.id] for source in deployment.players.referenced]
    assert Counter((row.origin, row.role) for row in asked) == {
        ("train", "train"): 4 + 4,
        ("train", "gate"): 8 + 2,
        ("train", "test"): 3 + 2,
    }
    assert all(brief.source.intent for brief in deployment.players.briefs)


def test_protected_rows_are_measured_but_reach_no_rewriter_or_judge(deployment):
    for role in ("train", "gate", "test"):
        for label in ("benign", "fraud"):
            deployment.add(f"{label}>protected", role, protected=True)
    deployment.add_usual_rows()
    deployment.begin_play()
    deployment.finish()
    assert deployment.players.seen and not any(s.protected for s in deployment.players.seen)
    assert not any("protected" in str(brief.cover) for brief in deployment.players.briefs)
    assert deployment.call(build_report, deployment.run.id)["after"]["rows"] == 2 + 6


@pytest.mark.parametrize("label", ["fraud", "benign"])
@pytest.mark.parametrize("endless", [False, True])
def test_a_lineage_with_nothing_to_rewrite_serves_its_sft(deployment, label, endless, caplog):
    deployment.add_usual_rows()
    own = tables.examples.c.label == label
    deployment.execute(sa.update(tables.examples).where(own).values(protected=True))
    deployment.begin_play(minutes=600, endless=endless)
    rounds(deployment, 2)
    deployment.go_to(Phase.PLAY if endless else Phase.DONE)
    assert deployment.champion.generation == 0 and "no self-play" in caplog.text


def test_relabelling_in_mid_run_drops_the_old_lessons_and_the_run_ends(playing):
    rounds(playing, 2)
    gone = [row for row in playing.rows(tables.examples) if row.label == "fraud"]
    for row in gone:  # as if it had been imported
        stored = Batch("train", "train", [Example(row.text, row.label)])
        (digest,) = distinct_rows([stored], ImportReport())
        playing.execute(sa.update(tables.examples).filter_by(id=row.id).values(digest=digest))
    batch = Batch("fixed", "train", [Example(row.text, "benign") for row in gone])
    assert playing.call(import_examples, [batch], relabel=True).relabelled == len(gone)
    waiting = {group.source_id for group in playing.rows(tables.experience)}
    assert waiting and not waiting & {row.id for row in gone}
    rounds(playing, 3)
    playing.finish()
    report = playing.call(build_report, playing.run.id)
    assert report["before"]["macro_f1"] is None and "fraud" in report["too_small_to_measure"]


def test_rows_imported_in_mid_run_join_it(playing):
    rounds(playing, 1)
    playing.add("fraud>benign", count=20)
    for _ in range(3):
        playing.publish()
        rounds(playing, 1)
    assert any(brief.source.text.startswith("fraud>benign") for brief in playing.players.briefs)


def park_all(deployment):
    deployment.execute(sa.update(tables.jobs).values(parked=True, error="The disk is full"))


def test_a_parked_evaluation_job_fails_the_run_and_the_next_run_starts_clean(deployment):
    deployment.add_usual_rows()
    deployment.start()
    deployment.publish()
    deployment.go_to(Phase.BEFORE)
    deployment.coordinator.tick()
    park_all(deployment)
    deployment.go_to(Phase.FAILED)
    assert "The disk is full" in deployment.run.note
    deployment.begin_play()


def test_play_survives_a_few_parked_jobs_and_fails_with_many(playing):
    for _ in range(MAX_PARKED // playing.config.coordinator.searches_in_flight):
        playing.coordinator.tick()
        assert playing.run.phase is Phase.PLAY
        park_all(playing)
    playing.coordinator.tick()
    assert playing.run.phase is Phase.FAILED and "The disk is full" in playing.run.note


def test_endless_play_gates_each_round_and_starts_the_next(deployment):
    deployment.add_usual_rows()
    deployment.begin_play(endless=True)
    assert deployment.finish(hardened=True) == deployment.champion
    done = deployment.run
    deployment.configure({"endless": True})
    deployment.coordinator.tick()
    assert (deployment.run.id, deployment.run.lineage_id) == (done.id + 1, done.lineage_id)


def test_pruning_keeps_sft_the_champion_and_the_newest_heads(playing, home):
    sft, promoted = playing.champion, playing.finish()
    playing.start()
    later = [playing.publish() for _ in range(pruning.KEPT_HEADS + 2)]
    for version in (sft, promoted, *later):
        (home / "models" / version.folder).mkdir(parents=True)
    pruning.prune_versions(playing.engine, ModelFiles(playing.config))
    kept = {version.folder for version in (sft, promoted, *later[2:])}
    assert {path.name for path in (home / "models").iterdir()} == kept
    assert {row.folder for row in playing.rows(tables.versions) if not row.pruned} == kept
