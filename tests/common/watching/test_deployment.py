import pytest
import sqlalchemy as sa
from prometheus_client import generate_latest

from common.domain.lineage import Phase
from common.store.runs import update_run
from common.watching.deployment import RECENT_ATTEMPTS, DeploymentMetrics, deployment_metrics
from pasp.commands.status import read_state
from tests.watching import add_job, in_seconds, samples

ADD_ATTEMPTS = """
INSERT INTO attempts (episode_id, number, lineage_id, source_id, text, strategies, outcome)
SELECT n, 1, 1, 1, '', '', :outcome FROM generate_series(CAST(:first AS int), :last) AS n
"""


def scrape(deployment):
    return samples(generate_latest(DeploymentMetrics(deployment.engine)).decode())


def test_queues_are_measured_for_a_service_with_no_replica(deployment):
    deployment.call(add_job, "judge.align", created_at=in_seconds(-100), sent_at=in_seconds(0))
    old = {"created_at": in_seconds(-9000)}
    deployment.call(add_job, "judge.validate", leased_until=in_seconds(-5), **old)
    deployment.call(add_job, "judge.validate", leased_until=in_seconds(600), **old)
    deployment.call(add_job, "judge.screen", leased_until=in_seconds(600), error="Paused", **old)
    deployment.call(add_job, "judge.screen", parked=True, **old)
    found = scrape(deployment)
    counts = {state: n for (s, state), n in found["pasp_queue_jobs"].items() if s == "judge"}
    assert counts == {"waiting": 2, "running": 1, "delayed": 1, "parked": 1}
    assert 100 <= found["pasp_queue_oldest_seconds"]["judge",] < 9000
    assert found["pasp_queue_oldest_seconds"]["attacker",] == 0
    assert found["pasp_replicas"]["judge",] == 0
    assert ("no_replica", "judge") in found["pasp_holdup"]


def test_outcomes_are_those_of_the_latest_training_attempts_also_during_a_gate(deployment):
    for outcome, first, last in (
        ("held", 1, 5000),
        ("invalid", 5001, 5500),
        ("escaped", 5501, 9000),
    ):
        deployment.execute(
            sa.text(ADD_ATTEMPTS).bindparams(outcome=outcome, first=first, last=last)
        )
    deployment.execute(sa.text("UPDATE attempts SET evaluation_id = 1 WHERE episode_id > 5500"))
    deployment.execute(sa.text("UPDATE attempts SET created_at = now() - interval '1 day'"))
    found = scrape(deployment)
    assert found["pasp_progress_age_seconds"][()] >= 23 * 3600
    outcomes = found["pasp_recent_attempts"]
    assert (outcomes["invalid",], outcomes["held",]) == (500, RECENT_ATTEMPTS - 500)


def test_a_run_that_gave_way_to_another_did_not_fail(deployment):
    deployment.add_usual_rows()
    deployment.start()
    run = deployment.start(endless=True)
    assert scrape(deployment)["pasp_failed_runs"][()] == 0
    deployment.call(update_run, run.id, phase=Phase.FAILED, note="A job kept failing.")
    assert scrape(deployment)["pasp_failed_runs"][()] == 1


@pytest.mark.parametrize("table", ["attempts", "versions"])
def test_neither_a_scrape_nor_the_status_reads_the_history(deployment, table):
    deployment.add_usual_rows()
    deployment.begin_play(endless=True)
    deployment.execute(sa.text(ADD_ATTEMPTS).bindparams(outcome="held", first=1000, last=21_000))
    more_versions = """
        INSERT INTO versions (lineage_id, generation, folder, checksums, groups, metrics)
        SELECT 1, n, '', '{}', 1, '{}' FROM generate_series(1, 20000) AS n
    """
    deployment.execute(sa.text(more_versions))
    deployment.execute(sa.text("ANALYZE"))
    read = f"""
        SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = '{table}'
    """
    with deployment.engine.connect() as db:
        before = db.scalar(sa.text(read))
        read_state(db)
        deployment_metrics(db)
        assert 0 < db.scalar(sa.text(read)) - before < 3 * RECENT_ATTEMPTS
