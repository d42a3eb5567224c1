from dataclasses import replace

import pytest
import sqlalchemy as sa

from common.domain.example import Role
from common.domain.lineage import Phase
from common.domain.policy import Category
from common.errors import PaspError
from common.store import sources, tables
from common.store.policies import set_policy
from common.store.runs import lineage_by_id, run_by_id, update_run
from tests.deployment import POLICY

FRAUD, ABUSE = POLICY.violations


@pytest.fixture
def first(deployment):
    deployment.add_usual_rows()
    return deployment.start()


def test_the_same_inputs_resume_the_run_with_its_time_played(deployment, first):
    deployment.call(update_run, first.id, phase=Phase.PLAY, played_seconds=20)
    again = deployment.start(minutes=2)
    assert (again.id, again.played_seconds, again.minutes) == (first.id, 20, 2)


def test_a_run_past_its_play_resumes_unless_more_play_is_asked_for(deployment, first):
    deployment.call(update_run, first.id, phase=Phase.GATE)
    assert deployment.start(minutes=0.5) == replace(first, phase=Phase.GATE)
    assert deployment.start(minutes=2).id != first.id


def test_new_rows_start_a_new_run_in_the_same_lineage(deployment, first):
    deployment.add("fraud")
    second = deployment.start()
    assert second.id != first.id and second.lineage_id == first.lineage_id
    assert deployment.call(run_by_id, first.id).phase is Phase.FAILED


def test_a_run_is_not_resumed_under_another_yardstick(deployment, first):
    deployment.configure(attacker={"recommended_arms": 2})
    assert deployment.start().id == first.id
    deployment.configure(attacker={"eval_attempts": 3})
    assert deployment.start().id != first.id


@pytest.mark.parametrize("change", [{"name": "诈骗"}, {"enabled": False}, {"rule": "骗钱"}])
def test_a_renamed_reworded_or_disabled_category_keeps_the_lineage(deployment, first, change):
    policy = replace(POLICY, violations=(ABUSE, replace(FRAUD, **change)))
    deployment.call(set_policy, policy)
    assert deployment.start().lineage_id == first.lineage_id
    assert deployment.call(lineage_by_id, first.lineage_id).policy == policy


def test_an_added_category_starts_a_lineage_once_it_has_rows(deployment, first, caplog):
    deployment.call(set_policy, replace(POLICY, violations=(FRAUD, Category("spam", "广告"))))
    assert deployment.start().lineage_id == first.lineage_id
    assert "No rows train spam" in caplog.text
    deployment.add("spam")
    lineage = deployment.call(lineage_by_id, deployment.start().lineage_id)
    assert lineage.id != first.lineage_id and lineage.labels == ("benign", "fraud", "spam")


def test_real_data_leaves_the_demos_work_behind_while_its_champion_serves(deployment):
    deployment.add_usual_rows("starter")
    deployment.begin_play()
    deployment.coordinator.tick()
    deployment.work()
    deployment.coordinator.tick()
    demo = deployment.champion
    assert deployment.rows(tables.jobs) and deployment.rows(tables.experience)

    deployment.add_usual_rows()
    lineage = deployment.call(lineage_by_id, deployment.start().lineage_id)
    assert not lineage.demo and deployment.champion == demo
    assert deployment.rows(tables.jobs) == deployment.rows(tables.experience) == []
    used = {
        role: deployment.call(
            sources.count_by_label, deployment.call(sources.rows_for, lineage, role)
        )
        for role in (Role.TRAIN, Role.GATE, Role.TEST)
    }
    assert [counts["fraud"] for counts in used.values()] == [4 + 17, 8, 3]
    deployment.begin_play()
    assert deployment.champion.lineage_id == lineage.id


def test_data_without_a_violation_starts_nothing(deployment):
    deployment.add("benign")
    with pytest.raises(PaspError, match="has only: benign"):
        deployment.start()
    assert deployment.run is None


def test_a_parked_job_of_an_abandoned_evaluation_fails_no_run(deployment, first):
    carrier = {"name": "abandoned", "version_id": deployment.publish().id, "stage": "reference"}
    deployment.execute(sa.insert(tables.evaluations).values(carrier))
    job = {"task": "judge.reference", "payload": b"", "evaluation_id": 1, "parked": True}
    deployment.execute(sa.insert(tables.jobs).values(job))
    deployment.go_to(Phase.PLAY)
