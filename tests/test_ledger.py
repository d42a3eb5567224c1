import pytest
import sqlalchemy as sa

from benchmarks.faulting.ledger import balance, open_ledger
from common.domain.lineage import Phase
from common.jobs import worker
from common.store import tables
from common.store.versions import record_decision

ONE_GROUP = "SELECT kind, goal, items[1:1], xact FROM ledger WHERE kind = 'group' LIMIT 1"
LOSSES = (
    "DELETE FROM attempts WHERE evaluation_id IS NULL AND number = 2",
    "DELETE FROM attempts WHERE evaluation_id IS NOT NULL AND number = 0",
    "UPDATE arms SET losses = 0",
    "UPDATE versions SET groups = groups - 1 WHERE groups > 0",
    "DELETE FROM ledger WHERE kind = 'judge.screen'",
)
DOUBLINGS = (
    "UPDATE arms SET wins = wins + 1",
    "UPDATE versions SET groups = groups + 1",
    f"INSERT INTO ledger {ONE_GROUP}",
    "INSERT INTO ledger SELECT * FROM ledger WHERE kind = 'defender.verdict' LIMIT 1",
)


def play(deployment):
    deployment.call(open_ledger)
    deployment.add_usual_rows()
    deployment.begin_play()
    deployment.finish()
    return deployment.call(balance, 6)


def test_the_ledger_balances_only_if_nothing_is_lost_or_doubled(deployment):
    found = play(deployment)
    assert found.checked > 100 and not found.lost and not found.doubled
    for faults, side in ((LOSSES, "lost"), (DOUBLINGS, "doubled")):
        for fault in faults:
            with deployment.engine.connect() as db:
                db.execute(sa.text(fault))
                assert getattr(balance(db, 6), side), fault


def test_a_worker_that_drops_a_job_and_stores_groups_twice_is_found_out(deployment, monkeypatch):
    add_jobs, add_experience, dropped = worker.add_jobs, worker.add_experience, []

    def drop_one(db, jobs):
        if not dropped and jobs and jobs[0].task.name == "judge.align":
            dropped.extend(jobs[0].payload.groups)
            return []
        return add_jobs(db, jobs)

    monkeypatch.setattr(worker, "add_jobs", drop_one)
    monkeypatch.setattr(
        worker, "add_experience", lambda db, at, new: add_experience(db, at, new * 2)
    )
    found = play(deployment)
    assert found.lost == {"lessons sampled": len(dropped)}
    assert found.doubled.keys() == {"groups stored"}


@pytest.mark.parametrize("called_off", [True, False])
def test_a_gates_jobs_may_only_vanish_when_it_is_called_off(deployment, called_off):
    deployment.call(open_ledger)
    deployment.add_usual_rows()
    deployment.begin_play()
    deployment.coordinator.tick()
    deployment.work()
    head = deployment.publish()
    deployment.execute(sa.update(tables.runs).values(played_seconds=60))
    deployment.go_to(Phase.GATE)
    for _ in range(20):
        deployment.work()
        deployment.coordinator.tick()
        if any(job.task == "attacker.search" for job in deployment.rows(tables.jobs)):
            break
    if called_off:
        deployment.call(record_decision, head.id, True, [], None)
        deployment.coordinator.tick()
    else:
        deployment.execute(sa.delete(tables.jobs))
    deployment.go_to(Phase.DONE)
    found = deployment.call(balance, 6)
    assert (bool(found.withdrawn), bool(found.lost)) == (called_off, not called_off)
    assert not found.doubled
