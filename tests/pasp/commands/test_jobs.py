import json

import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

from common.domain.lineage import Phase
from common.errors import PaspError
from common.store import tables
from common.store.runs import update_run
from pasp.cli import app
from tests.watching import add_job

pytestmark = pytest.mark.usefixtures("configured")


def pasp_jobs(*words):
    return CliRunner().invoke(app, ["jobs", *map(str, words)], catch_exceptions=False).stdout


def audited(deployment):
    rows = deployment.rows(tables.audit_log)
    return [(row.action, row.details["jobs"]) for row in rows if row.action.startswith("jobs")]


def test_a_parked_job_outlives_its_round_and_is_finished_after_a_retry(deployment):
    deployment.add_usual_rows()
    deployment.begin_play(endless=True)
    deployment.coordinator.tick()
    parked = sa.update(tables.jobs).values(parked=True, claims=5, error="ValueError at a.py:1")
    ids = sorted(row.id for row in deployment.execute(parked.returning(tables.jobs.c.id)))
    deployment.call(update_run, deployment.run.id, phase=Phase.DONE)
    deployment.start(endless=True)

    listed = [json.loads(line) for line in pasp_jobs("list", "--json").splitlines()]
    assert [job["id"] for job in listed] == ids != []
    assert "payload" not in listed[0]
    assert "attacker.search  training  5 tries: ValueError" in pasp_jobs("list")

    queued = deployment.broker.queue_length("attacker")
    pasp_jobs("retry", "--all")
    assert deployment.broker.queue_length("attacker") == queued + len(ids)
    deployment.work()
    assert deployment.rows(tables.experience) and not deployment.rows(tables.jobs)
    assert audited(deployment) == [("jobs.retry", ids)]


@pytest.mark.parametrize("command", ["retry", "drop"])
def test_one_wrong_id_changes_nothing(deployment, command):
    parked = deployment.call(add_job, "judge.align", parked=True)
    waiting = deployment.call(add_job, "judge.align")
    before = deployment.rows(tables.jobs)
    for wrong in (waiting, 10**30):
        with pytest.raises(PaspError, match=f"Job {wrong} is not parked"):
            pasp_jobs(command, parked, wrong)
    for unclear in ([], [parked, "--all"]):
        with pytest.raises(PaspError, match="either"):
            pasp_jobs(command, *unclear)
    assert deployment.rows(tables.jobs) == before and not audited(deployment)


def test_a_training_job_can_be_dropped_but_not_a_part_of_an_evaluation(deployment):
    deployment.add_usual_rows()
    deployment.start()
    fields = {"name": "before", "version_id": deployment.publish().id, "stage": "static"}
    added = sa.insert(tables.evaluations).values(fields).returning(tables.evaluations.c.id)
    [(evaluation,)] = deployment.execute(added)
    training = deployment.call(add_job, "judge.align", parked=True)
    evaluating = deployment.call(add_job, "judge.validate", parked=True, evaluation_id=evaluation)
    with pytest.raises(PaspError, match="part of an evaluation"):
        pasp_jobs("drop", training, evaluating)
    assert pasp_jobs("drop", "--all") == "Jobs dropped: 1\n"
    assert [job.id for job in deployment.rows(tables.jobs)] == [evaluating]
    assert audited(deployment) == [("jobs.drop", [training])]
